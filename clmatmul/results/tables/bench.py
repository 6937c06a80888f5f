"""Which tables the bench's rows get, and in what order."""

from collections.abc import Iterator

from clmatmul.core.records import Row
from clmatmul.results import labels
from clmatmul.results.labels import one_line
from clmatmul.results.runs import Results, grouped, runs_of
from clmatmul.results.tables import dry_run, one_size, several_sizes, side_by_side, sustained
from clmatmul.results.tables.blocks import Block, Heading, Part
from clmatmul.results.tables.remarks import remarks

LEGEND = (
    "Times include packing. GB/s count every request, even a broadcast one. "
    "docs/results.md explains each column."
)


def bench_tables(results: Results) -> Iterator[Part]:
    by_device = grouped(results.rows, lambda row: row.device)
    for index, device in enumerate(results.devices):
        yield Heading(labels.device_title(device, among_others=len(results.devices) > 1))
        yield from device_tables(by_device.get(index, []))
        yield from remarks(by_device.get(index, []))
        yield from (one_line(f"Warning: {text}") for text in device.get("warnings", ()))
        if index not in by_device:
            yield "No rows."
    if results.rows and not dry_run.made(results.rows):
        if len(by_device) > 1:
            yield from side_by_side.across_devices(runs_of([("", results)]))
        yield LEGEND


def device_tables(rows: list[Row]) -> Iterator[Block]:
    """One device's blocks, in the order that they ran."""
    if dry_run.made(rows):
        yield dry_run.block(rows)
        return
    for alike in grouped(rows, labels.setting_of).values():
        if len(set(map(labels.size, alike))) > 1:
            yield from several_sizes.blocks(alike)
        else:
            for problem in grouped(alike, labels.shape_of).values():
                yield from one_size.blocks(problem)
        yield from sustained.blocks(alike)
