"""The tables of the bench's rows, in their order. Those of timed sizes have their own modules."""

from collections.abc import Iterator

from clmatmul.core.problem import Problem
from clmatmul.core.records import Row
from clmatmul.results import figures, labels
from clmatmul.results.labels import one_line
from clmatmul.results.runs import Results, grouped, runs_of
from clmatmul.results.tables import one_size, several_sizes, side_by_side
from clmatmul.results.tables.blocks import Block, Column, Heading, Part, listing
from clmatmul.results.tables.remarks import remarks

LEGEND = (
    "Times include packing. GB/s count every request, even a broadcast one. "
    "docs/results.md explains each column."
)

_SUSTAINED = {
    "gflops": ("burst", "GFLOP/s"),
    "sustained_gflops": ("sustained", "GFLOP/s"),
    "watts": ("", "watts"),
    "running_mhz": ("running", "MHz"),
    "gflops_per_watt": ("GFLOP/s", "per watt"),
}

DRY_RUN = "dry run"


def bench_tables(results: Results) -> Iterator[Part]:
    by_device = grouped(results.rows, lambda row: row.device)
    for index, device in enumerate(results.devices):
        yield Heading(labels.device_title(device, among_others=len(results.devices) > 1))
        yield from device_tables(by_device.get(index, []))
        yield from remarks(by_device.get(index, []))
        yield from (one_line(f"Warning: {text}") for text in device.get("warnings", ()))
        if index not in by_device:
            yield "No rows."
    if results.rows and not _is_dry(results.rows):
        if len(by_device) > 1:
            yield from side_by_side.across_devices(runs_of([("", results)]))
        yield LEGEND


def device_tables(rows: list[Row]) -> Iterator[Block]:
    """One device's blocks, in the order that they ran."""
    if _is_dry(rows):
        yield _dry_run(rows)
        return
    for alike in grouped(rows, labels.setting_of).values():
        if len(set(map(labels.size, alike))) > 1:
            yield from several_sizes.blocks(alike)
        else:
            for problem in grouped(alike, labels.shape_of).values():
                yield from one_size.blocks(problem)
        yield from _sustained(alike)


def _sustained(rows: list[Row]) -> list[Block]:
    """A line for each row that has a sustained run. The rows share a setting."""
    rows = [row for row in rows if figures.speed(row)]
    if not any(row.sustained_gflops for row in rows):
        return []
    has_sizes = len(grouped(rows, labels.shape_of)) > 1
    subject = labels.setting(rows) if has_sizes else labels.problem(rows[0])
    block = Block(f"Sustained: {subject} for the bursts")
    names = Column(("", "strategy"), list(map(labels.name, rows)), "left")
    block.columns = [Column(("", "size"), labels.shapes(rows), "left")] * has_sizes + [names]
    for name, heading in _SUSTAINED.items():
        block.columns.append(Column(heading, [figures.rate(getattr(row, name)) for row in rows]))
    meters = Column(("", "meter"), [one_line(row.meter or figures.ABSENT) for row in rows], "left")
    block.columns += [meters] * any(row.meter for row in rows)
    block.fit(*(column for column in reversed(block.columns) if column.align == "left"))
    return [block]


def dry_row(p: Problem, device: int, cache: str) -> Row:
    return Row.of(p, device=device, strategy="", status="skipped", reason=DRY_RUN, cache=cache)


def _is_dry(rows: list[Row]) -> bool:
    return bool(rows) and all((row.status, row.reason) == ("skipped", DRY_RUN) for row in rows)


def _dry_run(rows: list[Row]) -> Block:
    title = f"{len(rows)} problem{'s' * (len(rows) > 1)}, skipped because this is a dry run"
    headings = "MxNxK", "dtype", "trans", "order", "batch", "alpha", "beta"
    return listing(title, headings, map(_problem_cells, rows), left=4)


def _problem_cells(row: Row) -> list[str]:
    words = map(one_line, (labels.dtype(row.dtype, row.result), row.trans, row.order))
    return [labels.size(row), *words, str(row.batch), *(f"{each:.15g}" for each in row.factors)]
