"""Which tables a run gets, and in what order."""

from collections.abc import Iterator

from clmatmul.records import Row
from clmatmul.results import labels, problem_table, side_by_side, sweep_table
from clmatmul.results.blocks import Block, Heading, Part, grouped, one_line
from clmatmul.results.comparison import across_devices
from clmatmul.results.model import Results
from clmatmul.results.runs import runs_of


def outline(results: Results) -> Iterator[Part]:
    legends: dict[str, None] = {}
    by_device = grouped(results.rows, lambda row: row.device)
    for index, device in enumerate(results.devices):
        yield Heading(labels.device_title(device, among_others=len(results.devices) > 1))
        blocks, needed = tables(by_device.get(index, []))
        legends |= dict.fromkeys(needed)
        yield from blocks
        yield from (one_line(f"Warning: {text}") for text in device.get("warnings", ()))
        if index not in by_device:
            yield "No rows."
    if len(by_device) > 1:
        yield from across_devices(runs_of([("", results)]))
        legends[side_by_side.LEGEND] = None
    yield from legends


def tables(rows: list[Row]) -> tuple[list[Block], list[str]]:
    """One device's blocks in the order that they ran, and the legends that they need."""
    blocks, legends = [], []
    for alike in grouped(rows, labels.setting_of).values():
        if len(set(map(labels.size, alike))) > 1:
            blocks += sweep_table.blocks(alike)
            legends.append(sweep_table.LEGEND)
            continue
        for problem in grouped(alike, labels.shape_of).values():
            blocks += problem_table.blocks(problem)
            legends += problem_table.legends(problem)
    return blocks, list(dict.fromkeys(legends))
