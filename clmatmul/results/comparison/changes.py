"""Which runs are one device before and after, how each row changed, and what is a regression."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations
from pathlib import PurePosixPath

from clmatmul.core.records import Row
from clmatmul.results import figures, labels
from clmatmul.results.labels import one_line
from clmatmul.results.runs import RowKey, Run, grouped

# A coarse timer can give a spread of 0, and clocks drift between runs by more than within one.
LEAST_NOISE = 0.01

FASTER, SLOWER, SAME = "faster", "slower", "same"
BROKEN, MISSING, FIXED = "no longer ok", "missing", "now ok"


@dataclass(frozen=True)
class Change:
    before: Row
    after: Row | None

    @cached_property
    def ratio(self) -> float | None:
        """Of the speeds, so above 1 is faster."""
        before, after = figures.speed(self.before), figures.speed(self.after)
        return after / before if before and after else None

    @property
    def noise(self) -> float:
        spreads = (row.spread or 0 for row in (self.before, self.after) if row)
        return max(math.hypot(*spreads), LEAST_NOISE)

    @cached_property
    def verdict(self) -> str:
        """Empty if the row was ok in neither run."""
        if self.ratio:
            if max(self.ratio, 1 / self.ratio) <= 1 + self.noise:
                return SAME
            return FASTER if self.ratio > 1 else SLOWER
        if self.before.status == "ok":
            return BROKEN if self.after else MISSING
        return FIXED if figures.speed(self.after) else ""

    def loses_more_than(self, percent: float) -> bool:
        return self.ratio is not None and round(100 * (1 - self.ratio), 9) > percent


@dataclass(frozen=True)
class Pair:
    before: Run
    after: Run

    @cached_property
    def changes(self) -> dict[RowKey, Change]:
        later = self.after.by_key
        return {key: Change(row, later.get(key)) for key, row in self.before.by_key.items()}


def pairs_of(runs: Sequence[Run]) -> list[Pair]:
    """A run is a baseline, unless one from an earlier file has its device's name and some rows."""
    pairs = []
    earlier = _earlier(runs)
    for same_name in grouped(runs, lambda run: run.model).values():
        baselines: list[list[Run]] = []  # by file
        for file in grouped(same_name, lambda run: id(run.source)).values():
            fresh = []
            for place, run in enumerate(file):  # identical cards in one machine pair off in order
                candidates = (cards[min(place, len(cards) - 1)] for cards in baselines)
                found = () if run in earlier else filter(partial(_follows, run), candidates)
                if best := max(found, key=partial(_similarity, run), default=None):
                    pairs.append(Pair(best, run))
                else:
                    fresh.append(run)
            baselines += [fresh] if fresh else []
    return pairs


def _earlier(runs: Sequence[Run]) -> set[Run]:
    """The first file's runs; or its folder's, if another folder has a file of the same name."""
    paths = {run: PurePosixPath(run.path) for run in runs}
    first = next(iter(paths.values()), PurePosixPath())
    if any(path.name == first.name and path != first for path in paths.values()):
        return {run for run in runs if paths[run].parent == first.parent}
    return {run for run in runs if run.source is runs[0].source}


def _follows(run: Run, baseline: Run) -> bool:
    """A device that failed before its first row has lost all of its baseline's."""
    return not run.by_key.keys().isdisjoint(baseline.by_key) or (
        bool(baseline.rows) and not run.rows
    )


def _similarity(one: Run, other: Run) -> tuple[bool, float]:
    """The file's name comes first, as all that tells identical cards in many machines apart."""
    shared = len(one.by_key.keys() & other.by_key.keys())
    overlap = shared / (len(one.by_key) + len(other.by_key) - shared)
    return PurePosixPath(one.path).name == PurePosixPath(other.path).name, overlap


class RegressionCheck:
    """`--fail-slower`. Raises `ValueError` rather than pass with nothing to check."""

    def __init__(self, runs: Sequence[Run], percent: float) -> None:
        runs = [run for run in runs if not run.is_from_limits]
        if len({(run.model, id(run.source)) for run in runs}) == len({run.model for run in runs}):
            raise ValueError("--fail-slower needs two files with rows from a device of one name")
        self._pairs = pairs_of(runs)
        self._percent = percent
        paired = {run for pair in self._pairs for run in (pair.before, pair.after)}
        alone = [run for run in runs if run not in paired and any(map(figures.speed, run.rows))]
        earlier = _earlier(runs)
        self._lost = [run for run in alone if run in earlier]
        self.unchecked = [run for run in alone if run not in self._lost]
        changes = [change for pair in self._pairs for change in pair.changes.values()]
        self.checked = sum(change.before.status == "ok" for change in changes)
        self.too_noisy = sum(c.verdict == SAME and c.loses_more_than(percent) for c in changes)
        if not self.checked and not self._lost:
            raise ValueError("--fail-slower has nothing to check: no earlier row is ok")

    def regressions(self) -> Iterator[str]:
        for run in self._lost:
            yield f"{run.title}: its rows are missing from every later file"
        for pair in self._pairs:
            for change in pair.changes.values():
                if fault := self._fault(change):
                    row = f"{labels.name(change.before)}, {labels.problem(change.before)}"
                    yield f"{one_line(pair.after.path)}: {row}: {fault}"

    def _fault(self, change: Change) -> str | None:
        if change.verdict in (BROKEN, MISSING):
            return f"was ok, and is {change.after.status if change.after else MISSING}"
        if change.ratio and change.verdict == SLOWER and change.loses_more_than(self._percent):
            return f"{1 - change.ratio:.1%} slower"
        return None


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
