"""Tables with a column for each run, and a line for each strategy on each problem they share."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import geometric_mean

from clmatmul.records import PEERS, Row
from clmatmul.results import figures, labels
from clmatmul.results.blocks import Block, Column, grouped, one_line, split_to_fit
from clmatmul.results.changes import Change, Pair
from clmatmul.results.runs import Run, fastest, likeness_of, problem_of

LEGEND = (
    "A cell has the overall GFLOP/s, then its share of that device's measured peak where that is "
    "known. Peers take no part in fastest, and auto does only when it is alone."
)
RUN_WIDTH = 18
NAME_WIDTH = 28

Line = tuple[Row, bool]  # any run's row on the line, and whether the line names the winners


def blocks(runs: Sequence[Run]) -> Iterator[Block]:
    for table in _tables(runs):
        problems = {problem_of(row) for row, _ in table.lines}
        present = [run for run in runs if not problems.isdisjoint(run.by_problem)]
        yield from split_to_fit(present, table.block)


def change_blocks(pair: Pair) -> Iterator[Block]:
    runs = pair.before, pair.after
    for table in _tables(runs):
        block = table.block(runs)
        changes = [
            None if wins else pair.changes.get(likeness_of(row)) for row, wins in table.lines
        ]
        cells = [_change_cells(change) for change in changes]
        cells += [(_mean_change(*means), "", "", "") for _, means in table.means.values()]
        change, noise, verdict, kernel = map(list, zip(*cells, strict=True))
        block.columns += [
            Column(("", "change"), change),
            Column(("", "spread"), noise),
            Column(("", "verdict"), verdict, "left"),
        ]
        if any(kernel):
            block.columns.append(Column(("kernel", "changed"), kernel, "left"))
            block.fit(block.columns[-1])
        block.fit(*reversed(block.columns[: len(table.names)]))
        yield block


def heading(run: Run, among: Sequence[Run]) -> tuple[str, str]:
    """The device's name, or the file's if every run is of one device."""
    one_device = all(other.name == run.name for other in among)
    text = f"{run.mark} {one_line(run.file) if one_device and run.file else run.name}"
    first, *rest = textwrap.wrap(text, RUN_WIDTH)
    if not rest:
        return "", first
    return first, rest[0] if len(rest) == 1 else rest[0][: RUN_WIDTH - 3] + "..."


def percent_change(ratio: float | None) -> str:
    if not ratio:
        return ""
    return f"{ratio - 1:+.1%}" if ratio < 10 else figures.ratio(ratio)


def _tables(runs: Sequence[Run]) -> Iterator["_Table"]:
    sharers = Counter(problem for run in runs for problem in run.by_problem)
    examples = {key: row for run in runs for key, row in run.by_likeness.items()}
    shared = [row for row in examples.values() if sharers[problem_of(row)] > 1]
    return (_Table(runs, rows) for rows in grouped(shared, labels.setting_of).values())


class _Table:
    """The problems of one setting."""

    def __init__(self, runs: Sequence[Run], examples: list[Row]) -> None:
        self.runs = runs
        self.lines: list[Line] = []
        shapes = grouped(examples, labels.shape_of)
        for rows in shapes.values():
            self.lines += [(row, False) for row in rows]
            if sum(row.strategy not in PEERS for row in rows) > 1 or any(r.picked for r in rows):
                self.lines.append((rows[0], True))
        # For each contender: over how many of the sizes, and each run's mean.
        self.means: dict[str, tuple[str, list[float | None]]] = {}
        for name, rows in grouped(examples, labels.contender).items():
            if len(rows) > 1:
                self._add_mean(name, rows)
        names = ["fastest" if wins else labels.contender(row) for row, wins in self.lines]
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
        keys = list(map(likeness_of, examples))
        speeds: list[list[float | None]] = []
        for run in self.runs:
            rows = list(map(run.by_likeness.get, keys))
            sound = not any(row and row.status in ("wrong", "failed") for row in rows)
            speeds.append(list(map(figures.speed, rows)) if sound else [])
        entrants = list(filter(any, speeds))
        common = [i for i in range(len(keys)) if all(own[i] for own in entrants)]
        if entrants and common:
            means = [
                geometric_mean(own[i] or 0 for i in common) if any(own) else None for own in speeds
            ]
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
            block.shorten(block.columns[-1], RUN_WIDTH)
        return block


def _cell(run: Run, line: Line, block: Block) -> tuple[str, str]:
    example, wins = line
    if wins:
        winner = fastest(run.by_problem.get(problem_of(example), []))
        if winner and winner.picked:
            return one_line(f"{labels.contender(winner)}: {winner.picked}"), ""
        return labels.contender(winner) if winner else figures.ABSENT, ""
    row = run.by_likeness.get(likeness_of(example))
    if row is None:
        return figures.ABSENT, ""
    if row.status != "ok":
        return labels.status(row, block), ""
    return figures.rate(row.gflops), figures.share(row.peak_share) if row.peak_share else ""


def _change_cells(change: Change | None) -> tuple[str, str, str, str]:
    if change is None:
        return "", "", "", ""
    if not change.ratio or not change.after:
        return "", "", change.verdict, ""
    noise = f"{change.noise:.1%}" if change.noise < 1 else figures.share(change.noise)
    kernel = _kernel_change(change.before, change.after)
    return percent_change(change.ratio), noise, change.verdict, kernel


def _mean_change(before: float | None, after: float | None) -> str:
    return percent_change(before and after and after / before)


def _kernel_change(before: Row, after: Row) -> str:
    if before.picked != after.picked:
        return one_line(f"{before.picked} to {after.picked}")
    names = [
        name for name, value in before.params.items() if after.params.get(name, value) != value
    ]
    return one_line(", ".join(f"{n} {before.params[n]} to {after.params[n]}" for n in names))
