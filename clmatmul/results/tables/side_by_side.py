"""Tables with a column for each run, and a line for each strategy on each problem they share."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean

from clmatmul.core.records import Row
from clmatmul.core.vendor import peer_names
from clmatmul.results import figures, labels
from clmatmul.results.labels import one_line, short_name
from clmatmul.results.profiles import profiles_of
from clmatmul.results.runs import Run, fastest, grouped, key_of, problem_of
from clmatmul.results.tables.blocks import NAME_WIDTH, Block, Column, Heading, Part, split_to_fit
from clmatmul.results.tables.by_device import by_device

LEGEND = (
    "A cell has the overall GFLOP/s, then its share of that device's measured peak where that is "
    "known. Fastest is never a peer. It is auto or emulated only if no other strategy ran."
)
RUN_WIDTH = 18

Line = tuple[Row, bool]  # any run's row on the line, and whether the line names the winners


def across_devices(runs: Sequence[Run], has_overview: bool = False) -> Iterator[Part]:
    """With the table by device, if that is the only place where some device would appear."""
    if shared := list(_blocks(runs)):
        yield Heading("Side by side")
        yield from shared
    elif len(runs) > 1:
        yield "No two runs share a problem. To compare like with like, give each the same --size."
    names = grouped((run for run in runs if run.rows), lambda run: run.name)
    problems = [{each for run in own for each in run.by_problem} for own in names.values()]
    holders = Counter(each for own in problems for each in own)
    is_left_out = len(names) > 1 and any(
        all(holders[each] == 1 for each in own) for own in problems
    )
    if (is_left_out or not shared) and not has_overview:
        yield from by_device(profiles_of(runs))


def _blocks(runs: Sequence[Run]) -> Iterator[Block]:
    for table in shared_tables(runs):
        problems = {problem_of(row) for row, _ in table.lines}
        present = [run for run in runs if not problems.isdisjoint(run.by_problem)]
        yield from split_to_fit(present, table.block)


def heading(run: Run, among: Sequence[Run]) -> tuple[str, str]:
    """The device's name, or the file's if every run is of one device."""
    one_device = all(other.name == run.name for other in among)
    text = f"{run.mark} {one_line(run.file) if one_device and run.file else short_name(run.device)}"
    first, *rest = textwrap.wrap(text, RUN_WIDTH)
    if not rest:
        return "", first
    return first, rest[0] if len(rest) == 1 else rest[0][: RUN_WIDTH - 3] + "..."


def shared_tables(runs: Sequence[Run]) -> Iterator["SharedTable"]:
    run_counts = Counter(problem for run in runs for problem in run.by_problem)
    examples = {key: row for run in runs for key, row in run.by_key.items()}
    shared = [row for row in examples.values() if run_counts[problem_of(row)] > 1]
    return (SharedTable(runs, rows) for rows in grouped(shared, labels.setting_of).values())


class SharedTable:
    """The problems of one setting."""

    def __init__(self, runs: Sequence[Run], examples: list[Row]) -> None:
        self.runs = runs
        self.lines: list[Line] = []
        shapes = grouped(examples, labels.shape_of)
        for rows in shapes.values():
            self.lines += [(row, False) for row in rows]
            ours = [row for row in rows if row.strategy not in peer_names()]
            if len(ours) > 1 or any(row.picked for row in rows):
                self.lines.append((rows[0], True))
        # For each strategy or peer: over how many of the sizes, and each run's mean.
        self.means: dict[str, tuple[str, list[float | None]]] = {}
        for name, rows in grouped(examples, labels.name).items():
            if len(rows) > 1:
                self._add_mean(name, rows)
        names = ["fastest" if wins else labels.name(row) for row, wins in self.lines]
        self.names = [Column(("", "strategy"), [*names, *self.means], "left")]
        self.title = labels.problem(examples[0])
        if len(shapes) > 1:
            self.title = labels.setting(examples)
            sizes = labels.shapes([row for row, _ in self.lines])
            once = [
                size * (size != above) for above, size in zip(["", *sizes], sizes, strict=False)
            ]
            counts = [count for count, _ in self.means.values()]
            self.names.insert(0, Column(("", "size"), once + counts, "left"))

    def _add_mean(self, name: str, examples: list[Row]) -> None:
        """Over the same sizes for every run: one that skips its slow sizes gains nothing."""
        keys = list(map(key_of, examples))
        speeds = []
        for run in self.runs:
            rows = list(map(run.by_key.get, keys))
            all_ran = not any(map(figures.is_faulty, rows))
            speeds.append(list(map(figures.speed, rows)) if all_ran else [])
        timed = list(filter(any, speeds))
        common = [i for i in range(len(keys)) if all(own[i] for own in timed)]
        if timed and common:
            means = [geometric_mean(own[i] for i in common) if any(own) else None for own in speeds]
            part = "" if len(common) == len(keys) else f" of {len(common)}/{len(keys)}"
            self.means[name] = f"geometric mean{part}", means

    def block(self, shown: Sequence[Run]) -> Block:
        block = Block(self.title, list(map(replace, self.names)), footer=len(self.means))
        block.shorten(block.columns[-1], NAME_WIDTH)
        for run in shown:
            cells = [_cell(run, line, block) for line in self.lines]
            place = self.runs.index(run)
            cells += [(figures.rate(means[place]), "") for _, means in self.means.values()]
            block.columns.append(Column(heading(run, self.runs), figures.paired(cells)))
            block.shorten(block.columns[-1], NAME_WIDTH)
        return block


def _cell(run: Run, line: Line, block: Block) -> tuple[str, str]:
    example, wins = line
    if wins:
        winner = fastest(run.by_problem.get(problem_of(example), []))
        if winner and winner.picked:
            return one_line(f"{labels.name(winner)}: {winner.picked}"), ""
        return labels.name(winner) if winner else figures.ABSENT, ""
    row = run.by_key.get(key_of(example))
    if row is None:
        return figures.ABSENT, ""
    if row.status != "ok":
        return block.status(row), ""
    return figures.rate(row.gflops), figures.share(row.peak_share) if row.peak_share else ""
