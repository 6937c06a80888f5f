"""What `compare` says about several runs, and in what order."""

from collections import Counter
from collections.abc import Iterator, Sequence

from clmatmul.core.records import Row
from clmatmul.results import figures, labels
from clmatmul.results.comparison import changes, provenance
from clmatmul.results.comparison.changes import Change, Pair, pairs_of
from clmatmul.results.files.csv_format import COLUMNS, as_csv, row_cells
from clmatmul.results.labels import one_line
from clmatmul.results.runs import Run, grouped, key_of, problem_of
from clmatmul.results.tables import side_by_side
from clmatmul.results.tables.blocks import (
    Block,
    Column,
    Heading,
    Part,
    columns_of,
    listing,
    split_to_fit,
)

MAX_UNMATCHED_LINES = 12  # for each run
WIDEST_CEILING = 48
CSV_COLUMNS = "run", "file", *COLUMNS, "runs_alike", "ratio", "verdict"
CHANGE_LEGEND = (
    "Change is in speed. Spread combines the two runs' interquartile ranges, and a change within "
    "it counts as the same."
)


def comparison(runs: Sequence[Run]) -> Iterator[Part]:
    yield provenance.run_table(runs)
    yield from provenance.warnings(runs)
    yield from findings(runs)


def findings(runs: Sequence[Run], has_overview: bool = False) -> Iterator[Part]:
    """`has_overview` says that the table by device is already shown."""
    benched = [run for run in runs if not run.is_from_limits]
    if differences := list(provenance.differences(benched or runs)):
        yield Heading("What differs between the runs")
        yield from differences
    elif len(benched or runs) > 1:
        yield "The runs have the same driver, versions, options and method."
    if len(benched) < len(runs):
        yield from _ceilings([run for run in runs if run.ceilings])
    pairs = pairs_of(benched)
    if benched and (len(benched) > 2 or not pairs):
        yield from side_by_side.across_devices(benched, has_overview)
    for own in grouped(pairs, lambda pair: pair.before).values():
        if len(own) == 1:
            yield from _change_blocks(own[0])
    if len(benched) > 1:
        yield from _unmatched(benched)
    if pairs:
        yield _summary_of_changes(pairs)
    if benched:
        yield side_by_side.LEGEND + f" {CHANGE_LEGEND}" * bool(pairs)


def comparison_csv(runs: Sequence[Run]) -> str:
    """Every run's rows, each with how it compares with the others."""
    return as_csv(CSV_COLUMNS, _compared_cells(runs))


def _compared_cells(runs: Sequence[Run]) -> Iterator[dict[str, object]]:
    holders = Counter(key for run in runs for key in run.by_key)
    later = {pair.after: pair.changes for pair in pairs_of(runs)}
    for run in runs:
        for key, row in run.by_key.items():
            change = later.get(run, {}).get(key)
            yield row_cells(row, run.device) | {
                "run": run.number,
                "file": run.file,
                "runs_alike": holders[key],
                "ratio": change and change.ratio,
                "verdict": change and change.verdict,
            }


def _unmatched(runs: Sequence[Run]) -> Iterator[Block]:
    holders = Counter(key for run in runs for key in run.by_key)
    lines = []
    for run in runs:
        alone = (row for row in run.rows if holders[key_of(row)] == 1)
        problems = list(grouped(alone, problem_of).values())
        for rows in problems[:MAX_UNMATCHED_LINES]:
            lines.append((run.mark, labels.problem(rows[0]), ", ".join(map(labels.name, rows))))
        if rest := problems[MAX_UNMATCHED_LINES:]:
            more = f"and {len(rest)} more, which --format csv lists"
            lines.append((run.mark, more, f"{sum(map(len, rest))} in all"))
    if lines:
        title = "Not matched: rows that only one run has"
        yield listing(title, ("run", "problem", "rows"), lines, left=3)


def _change_blocks(pair: Pair) -> Iterator[Part]:
    yield Heading(f"{pair.before.name}: from {pair.before.mark} to {pair.after.mark}")
    runs = pair.before, pair.after
    for table in side_by_side.shared_tables(runs):
        block = table.block(runs)
        found = [None if wins else pair.changes.get(key_of(row)) for row, wins in table.lines]
        cells = [_change_cells(change) for change in found]
        means = (each for _, each in table.means.values())
        cells += [(_percent_change(old and new and new / old), "", "", "") for old, new in means]
        headings = "change", "spread", "verdict", "kernel\nchanged"
        change, spread, verdict, kernel = columns_of(headings, cells, left=0)
        verdict.align = kernel.align = "left"
        block.columns += change, spread, verdict
        if any(kernel.cells):
            block.columns.append(kernel)
            block.fit(kernel)
        block.fit(*reversed(block.columns[: len(table.names)]))
        yield block


def _percent_change(ratio: float | None) -> str:
    if not ratio:
        return ""
    return f"{ratio - 1:+.1%}" if ratio < 10 else figures.ratio(ratio)


def _change_cells(change: Change | None) -> tuple[str, str, str, str]:
    if not (change and change.ratio and change.after):
        return "", "", change.verdict if change else "", ""
    noise = f"{change.noise:.1%}" if change.noise < 1 else figures.share(change.noise)
    kernel = _kernel_change(change.before, change.after)
    return _percent_change(change.ratio), noise, change.verdict, kernel


def _kernel_change(before: Row, after: Row) -> str:
    if before.picked != after.picked:
        return one_line(f"{before.picked} to {after.picked}")
    # Releases list different parameters for one kernel, so only those that both rows name count.
    old, new = before.params, after.params
    changed = (name for name in old if name in new and old[name] != new[name])
    return one_line(", ".join(f"{name} {old[name]} to {new[name]}" for name in changed))


def _summary_of_changes(pairs: Sequence[Pair]) -> Block:
    verdicts = changes.FASTER, changes.SLOWER, changes.SAME, changes.BROKEN, changes.MISSING
    lines = []
    for pair in pairs:
        counts = Counter(change.verdict for change in pair.changes.values())
        ratios = [change.ratio for change in pair.changes.values() if change.ratio]
        summary = figures.mean(ratios), min(ratios, default=None)
        names = f"{pair.before.mark} to {pair.after.mark}", one_line(pair.after.file)
        tally = (str(counts[verdict]) for verdict in verdicts)
        lines.append((*names, *tally, *map(_percent_change, summary)))
    headings = "runs", "file", *verdicts, "mean change", "worst"
    title = "Rows before and after; the geometric mean is over those that are ok in both"
    return listing(title, headings, lines, left=2)


def _ceilings(runs: Sequence[Run]) -> Iterator[Block]:
    units = {key: each.unit for run in runs for key, each in run.ceilings.items() if each.measured}
    keys = [key for key in units if key.kind != "global"]  # those need a plot

    def block(shown: Sequence[Run]) -> Block:
        names = Column(("", "ceiling"), [one_line(f"{key}, {units[key]}") for key in keys], "left")
        block = Block("Measured ceilings", [names])
        block.shorten(names, WIDEST_CEILING)
        for run in shown:
            cells = [figures.rate(run.measured.get(key)) for key in keys]
            block.columns.append(Column(side_by_side.heading(run, runs), cells))
        return block

    return split_to_fit(runs, block)
