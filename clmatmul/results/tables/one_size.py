"""The table of one problem: a strategy or peer to a line, and all its figures."""

from collections.abc import Iterator

from clmatmul.core.records import Row
from clmatmul.results import figures, labels
from clmatmul.results.labels import one_line
from clmatmul.results.runs import reference_peer
from clmatmul.results.tables.blocks import WIDTH, Block, Column, width_of

SHORT_WORDS = {
    "arithmetic": "FLOPs",
    "ratio to": "vs",
    "packing": "pack",
    "local": "LDS",
    "texture": "tex",
    "l1": "L1",
    "dram": "DRAM",
}


def blocks(rows: list[Row]) -> list[Block]:
    """One block, unless long names leave no room for the columns about ceilings."""
    block = Block(labels.problem(rows[0]))
    names, ceilings = list(_names(rows, with_tile=True)), list(_ceiling_columns(rows))
    errors = Column(("", "error"), [figures.error(row.error) for row in rows])
    block.columns = [*names, *_speed_columns(rows, block), errors]
    if width_of(block.columns + ceilings) > WIDTH:
        for column in block.columns:
            top, bottom = column.heading
            column.heading = SHORT_WORDS.get(top, top), bottom
    if width_of(block.columns + ceilings) <= WIDTH:
        block.columns += ceilings
        return [block]
    second = Block("Against the ceilings", [*_names(rows, with_tile=False), *ceilings])
    return [_fitted(block), _fitted(second)] if ceilings else [_fitted(block)]


def _fitted(block: Block) -> Block:
    texts = [column for column in reversed(block.columns) if column.align == "left"]
    # A row is known by its names, so its tile gives way first.
    block.fit(*sorted(texts, key=lambda column: column.heading[1] != "tile"))
    return block


def _names(rows: list[Row], with_tile: bool) -> Iterator[Column]:
    names = (f"{row.strategy}: {row.picked}" if row.picked else row.strategy for row in rows)
    yield Column(("", "strategy"), list(map(one_line, names)), "left")
    if with_tile:
        yield Column(("", "tile"), [labels.tile(row.params) for row in rows], "left")
    if any(row.variant for row in rows):
        yield Column(("", "variant"), [one_line(row.variant) for row in rows], "left")


def _speed_columns(rows: list[Row], block: Block) -> Iterator[Column]:
    times = [figures.duration(row.seconds) if row.status == "ok" else row.status for row in rows]
    yield Column(("", "time"), times)
    overall = _rates(("overall", "GFLOP/s"), rows, "gflops")
    for place, row in enumerate(rows):  # beside the status, whose own column has no room for it
        if row.status != "ok" and row.reason:
            overall.cells[place] = block.cite(row.reason)
    yield overall
    yield _rates(("kernel", "GFLOP/s"), rows, "kernel_gflops")
    if peer := reference_peer(rows):
        speed = max(figures.speed(row) for row in rows if row.strategy == peer)
        yield _rates(("ratio to", peer), rows, "gflops", unit=speed)
    yield _rates(("LDS", "GB/s"), rows, "local_gbs")
    yield _rates(("texture", "GB/s"), rows, "texture_gbs")
    yield _rates(("cache", "GB/s"), rows, "global_gbs")


def _ceiling_columns(rows: list[Row]) -> Iterator[Column]:
    if any(row.peak_share for row in rows):
        yield Column(("of", "peak"), [figures.share(row.peak_share) for row in rows])
    if any(row.level for row in rows):
        yield Column(("busiest", "level"), list(map(_level, rows)), "left")
    if any(row.bound for row in rows):
        yield Column(("bound", "by"), [_short(row.bound) for row in rows], "left")


def _rates(heading: tuple[str, str], rows: list[Row], name: str, unit: float = 1) -> Column:
    values = (getattr(row, name) if row.status == "ok" else None for row in rows)
    return Column(heading, [figures.rate(value and value / unit) for value in values])


def _level(row: Row) -> str:
    share = f" {figures.share(row.level_share)}" if row.level and row.level_share else ""
    return _short(row.level) + share


def _short(name: str | None) -> str:
    return one_line(SHORT_WORDS.get(name, name)) if name else figures.ABSENT
