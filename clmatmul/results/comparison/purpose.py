"""What a set of files is for, when no flag says so."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from pathlib import PurePosixPath

from clmatmul.results.comparison.changes import pairs_of
from clmatmul.results.runs import Run, grouped


def compares_only_devices(runs: Sequence[Run]) -> bool:
    """Whether the table by device says more than rows matched one by one, or before and after."""
    devices = list(grouped((run for run in runs if run.rows), lambda run: run.name).values())
    if len(devices) < 2 or any(map(_was_recorded_again, devices)):
        return False
    holders = Counter(each for own in devices for each in {p for r in own for p in r.by_problem})
    shared = sum(count > 1 for count in holders.values())
    if any(map(_holds_experiments, devices)):
        return shared < len(holders) / 2
    return not shared and not pairs_of(runs)


def _was_recorded_again(runs: Sequence[Run]) -> bool:
    """As in before/*.json after/*.json."""
    paths = {PurePosixPath(run.path) for run in runs}
    return len({path.name for path in paths}) < len(paths)


def _holds_experiments(runs: Sequence[Run]) -> bool:
    """Two runs that each have rows of their own are no repeats of one command."""
    kinds = {frozenset(run.by_key) for run in runs}
    return len(runs) > 2 and any(a - b and b - a for a, b in combinations(kinds, 2))
