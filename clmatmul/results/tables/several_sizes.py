"""The table of several sizes: a size to a line, a strategy or peer to a column, means below."""

from collections.abc import Sequence
from statistics import geometric_mean

from clmatmul.core.records import Row
from clmatmul.results import figures, labels
from clmatmul.results.labels import one_line
from clmatmul.results.runs import grouped, reference_peer
from clmatmul.results.tables.blocks import (
    COLUMN_GAP,
    NAME_WIDTH,
    WIDTH,
    Block,
    Column,
    split_to_fit,
)

Series = list[Row | None]  # one strategy or peer's row at each size


def blocks(rows: list[Row]) -> list[Block]:
    """The rows share a setting. Columns that the page cannot hold go to further blocks."""
    sweep = _Sweep(rows)
    others = [each for each in sweep.series if each is not sweep.peer]
    return list(split_to_fit(others, sweep.block)) or [sweep.block([])]


class _Sweep:
    def __init__(self, rows: list[Row]) -> None:
        sizes = {labels.shape_of(row): row for row in rows}
        self.sizes = labels.shapes(list(sizes.values()))
        self.series: list[Series] = []
        for own in grouped(rows, labels.name_of).values():
            by_size = {labels.shape_of(row): row for row in own}
            self.series.append([by_size.get(size) for size in sizes])
        name = reference_peer(rows)
        self.peer = next((each for each in self.series if _first(each).strategy == name), None)
        self.title = f"{labels.setting(rows)}: GFLOP/s" + (f" and ratio to {name}" if name else "")
        self.footer = ["geometric mean"] + ["lowest ratio"] * bool(name)
        if any(map(_has_gaps, self.series)):
            self.footer.insert(1, "sizes in the mean")

    def block(self, shown: Sequence[Series]) -> Block:
        block = Block(self.title, footer=len(self.footer))
        sizes = Column(("", "size"), self.sizes + self.footer, "left")
        block.columns = [sizes]
        for each in [*shown, self.peer] if self.peer else shown:
            block.columns.append(self._column(each, block))
        if self.peer:
            times = [row.seconds if row and row.status == "ok" else None for row in self.peer]
            heading = _first(self.peer).strategy, "time"
            self._add_if_room(block, heading, list(map(figures.duration, times)))
        for each in shown:
            if any(row and row.picked for row in each):
                heading = _heading(each, block)[-1], "picked"
                self._add_if_room(block, heading, list(map(_pick, each)), left=True)
        if len(shown) <= 1:
            block.fit(*block.columns)
        return block

    def _add_if_room(
        self, block: Block, heading: tuple[str, str], cells: list[str], left: bool = False
    ) -> None:
        column = Column(heading, cells + [""] * len(self.footer), "left" if left else "right")
        if block.width + COLUMN_GAP + column.width <= WIDTH:
            block.columns.append(column)

    def _column(self, series: Series, block: Block) -> Column:
        speeds = list(map(figures.speed, series))
        ratios: list[float | None] = [None] * len(series)
        if self.peer and series is not self.peer:
            pairs = zip(speeds, map(figures.speed, self.peer), strict=True)
            ratios = [own / peer if own and peer else None for own, peer in pairs]
        timed, matched = list(filter(None, speeds)), list(filter(None, ratios))
        cells = [
            (block.status(row) if row and row.status != "ok" else figures.rate(speed), ratio)
            for row, speed, ratio in zip(series, speeds, map(figures.ratio, ratios), strict=True)
        ]
        summary = {"geometric mean": (figures.ABSENT, ""), "lowest ratio": ("", "")}
        if any(row and row.status in ("wrong", "failed") for row in series):
            summary["sizes in the mean"] = "no mean", ""
        else:
            summary["geometric mean"] = figures.rate(_mean(timed)), figures.ratio(_mean(matched))
            summary["lowest ratio"] = "", figures.ratio(min(matched, default=None))
            fewer = f"{len(matched)}/{len(series)}" if 0 < len(matched) < len(timed) else ""
            summary["sizes in the mean"] = f"{len(timed)}/{len(series)}", fewer
        cells += [summary[line] for line in self.footer]
        return Column(_heading(series, block), figures.paired(cells))


def _first(series: Series) -> Row:
    return next(filter(None, series))


def _has_gaps(series: Series) -> bool:
    """Skipped throughout, a column has no mean that could mislead."""
    statuses = {row.status if row else "skipped" for row in series}
    return statuses not in ({"ok"}, {"skipped"})


def _heading(series: Series, block: Block) -> tuple[str, str]:
    words = map(one_line, labels.name_of(_first(series)))
    name, variant = (word if len(word) <= NAME_WIDTH else block.cite(word) for word in words)
    return (name, variant) if variant else ("", name)


def _pick(row: Row | None) -> str:
    return one_line(f"{row.picked} {labels.tile(row.params)}") if row and row.picked else ""


def _mean(values: list[float]) -> float | None:
    return geometric_mean(values) if values else None
