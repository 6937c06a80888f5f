"""What `compare` says about several runs, and in what order."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from clmatmul.results import changes, figures, labels, provenance, side_by_side
from clmatmul.results.blocks import Block, Column, Heading, Part, grouped, one_line, split_to_fit
from clmatmul.results.changes import Pair, pairs_of
from clmatmul.results.runs import Run, fastest, likeness_of, problem_of

MAX_UNMATCHED_LINES = 12  # for each run
WIDEST_CEILING = 48
CHANGE_LEGEND = (
    "Change is in speed. Spread combines the two runs' interquartile ranges, and a change within "
    "it counts as the same."
)


def comparison(runs: Sequence[Run]) -> Iterator[Part]:
    yield provenance.roster(runs)
    yield from provenance.warnings(runs)
    yield from findings(runs)


def findings(runs: Sequence[Run]) -> Iterator[Part]:
    benched = [run for run in runs if not run.is_survey]
    if differences := list(provenance.differences(benched or runs)):
        yield Heading("What differs between the runs")
        yield from differences
    elif len(benched or runs) > 1:
        yield "The runs have the same driver, versions, options and method."
    if len(benched) < len(runs):
        yield from _ceilings([run for run in runs if run.ceilings])
    pairs = pairs_of(benched)
    if benched and (len(benched) > 2 or not pairs):
        yield from across_devices(benched)
    for own in grouped(pairs, lambda pair: pair.before).values():
        if len(own) == 1:
            before, after = own[0].before, own[0].after
            yield Heading(f"{before.name}: from {before.mark} to {after.mark}")
            yield from side_by_side.change_blocks(own[0])
    if len(benched) > 1:
        yield from _unmatched(benched)
    if pairs:
        yield _tally(pairs)
    if benched:
        yield side_by_side.LEGEND + f" {CHANGE_LEGEND}" * bool(pairs)


def across_devices(runs: Sequence[Run]) -> Iterator[Part]:
    yield Heading("Side by side")
    yield from list(side_by_side.blocks(runs)) or _best_of_each(runs)


def _best_of_each(runs: Sequence[Run]) -> Iterator[Part]:
    if len(runs) > 1:
        yield "No two runs share a problem. To compare like with like, give each the same --size."
    winners = [(run, row) for run in runs if (row := fastest(run.rows))]
    if winners:
        lines = [
            (
                run.title,
                one_line(f"{labels.size(row)} {row.dtype}"),
                labels.contender(row),
                figures.rate(row.gflops),
                figures.share(row.peak_share),
            )
            for run, row in winners
        ]
        headings = "run", "problem", "strategy", "GFLOP/s", "of peak"
        yield _listing("The fastest row of each run", headings, lines, words=3)


def _unmatched(runs: Sequence[Run]) -> Iterator[Block]:
    holders = Counter(key for run in runs for key in run.by_likeness)
    lines = []
    for run in runs:
        alone = (row for row in run.rows if holders[likeness_of(row)] == 1)
        problems = list(grouped(alone, problem_of).values())
        for rows in problems[:MAX_UNMATCHED_LINES]:
            lines.append(
                (run.mark, labels.problem(rows[0]), ", ".join(map(labels.contender, rows)))
            )
        if rest := problems[MAX_UNMATCHED_LINES:]:
            more = f"and {len(rest)} more, which --format csv lists"
            lines.append((run.mark, more, f"{sum(map(len, rest))} in all"))
    if lines:
        title = "Not matched: rows that only one run has"
        yield _listing(title, ("run", "problem", "rows"), lines, words=3)


def _tally(pairs: Sequence[Pair]) -> Block:
    verdicts = changes.FASTER, changes.SLOWER, changes.SAME, changes.BROKEN, changes.MISSING
    lines = []
    for pair in pairs:
        counts = Counter(change.verdict for change in pair.changes.values())
        ratios = [change.ratio for change in pair.changes.values() if change.ratio]
        summary = (geometric_mean(ratios), min(ratios)) if ratios else (None, None)
        lines.append(
            (
                f"{pair.before.mark} to {pair.after.mark}",
                one_line(pair.after.file),
                *(str(counts[verdict]) for verdict in verdicts),
                *map(side_by_side.percent_change, summary),
            )
        )
    headings = "runs", "file", *verdicts, "mean change", "worst"
    title = "Rows before and after; the geometric mean is over those that are ok in both"
    return _listing(title, headings, lines, words=2)


def _ceilings(runs: Sequence[Run]) -> Iterator[Block]:
    units = {key: each.unit for run in runs for key, each in run.ceilings.items() if each.measured}
    keys = [key for key in units if key.kind != "global"]  # the staircase needs a plot

    def block(shown: Sequence[Run]) -> Block:
        names = Column(("", "ceiling"), [one_line(f"{key}, {units[key]}") for key in keys], "left")
        block = Block("Measured ceilings", [names])
        block.shorten(names, WIDEST_CEILING)
        for run in shown:
            found = (run.ceilings[key].measured if key in run.ceilings else None for key in keys)
            block.columns.append(
                Column(side_by_side.heading(run, runs), list(map(figures.rate, found)))
            )
        return block

    return split_to_fit(runs, block)


def _listing(
    title: str, headings: Sequence[str], lines: Sequence[Sequence[str]], words: int
) -> Block:
    """The first `words` columns hold text, and the rest figures."""
    columns = [
        Column(("", heading), list(cells), "left" if place < words else "right")
        for place, (heading, *cells) in enumerate(zip(headings, *lines, strict=True))
    ]
    block = Block(title, columns)
    block.fit(*reversed(columns[:words]))
    return block
