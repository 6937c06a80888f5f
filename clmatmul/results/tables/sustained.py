"""The table of sustained runs: a line for each row that has one."""

from clmatmul.core.records import Row
from clmatmul.results import figures, labels
from clmatmul.results.labels import one_line
from clmatmul.results.runs import grouped
from clmatmul.results.tables.blocks import Block, Column

_FIGURES = {
    "gflops": ("burst", "GFLOP/s"),
    "sustained_gflops": ("sustained", "GFLOP/s"),
    "watts": ("", "watts"),
    "running_mhz": ("running", "MHz"),
    "gflops_per_watt": ("GFLOP/s", "per watt"),
}


def blocks(rows: list[Row]) -> list[Block]:
    """The rows share a setting."""
    rows = [row for row in rows if figures.speed(row)]
    if not any(row.sustained_gflops for row in rows):
        return []
    has_sizes = len(grouped(rows, labels.shape_of)) > 1
    subject = labels.setting(rows) if has_sizes else labels.problem(rows[0])
    block = Block(f"Sustained: {subject} for the bursts")
    names = Column(("", "strategy"), list(map(labels.name, rows)), "left")
    block.columns = [Column(("", "size"), labels.shapes(rows), "left")] * has_sizes + [names]
    for name, heading in _FIGURES.items():
        block.columns.append(Column(heading, [figures.rate(getattr(row, name)) for row in rows]))
    meters = Column(("", "meter"), [one_line(row.meter or figures.ABSENT) for row in rows], "left")
    block.columns += [meters] * any(row.meter for row in rows)
    block.fit(*(column for column in reversed(block.columns) if column.align == "left"))
    return [block]
