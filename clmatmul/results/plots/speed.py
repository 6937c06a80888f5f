"""Plots of speed: a bar for each strategy on each device, and speed against size."""

from collections.abc import Callable, Collection, Sequence
from statistics import geometric_mean
from typing import Any

from matplotlib.axes import Axes

from clmatmul.core.records import Row
from clmatmul.results import figures, labels
from clmatmul.results.labels import clipped, one_line
from clmatmul.results.plots import style
from clmatmul.results.plots.selection import Selection, timed_shapes
from clmatmul.results.plots.style import Bar, Look, Plot
from clmatmul.results.runs import fastest, grouped, reference_peer

SHORT_NAME = 12
MAX_NAMED_SIZES = 48
MAX_CUBE_TICKS = 10


def by_device(selection: Selection) -> Plot:
    shown = {
        run: _bars(rows, len(timed_shapes(selection.rows[run])))
        for run, rows in selection.comparable.items()
    }
    most = max(len(bars) for bars, _ in shown.values())
    longest = max(len(name) for bars, _ in shown.values() for name in bars)
    title, across = f"Strategies: {selection.title}", 3 if longest <= SHORT_NAME else 2
    figure, panels = style.panels(title, list(shown), 0.9 + 0.27 * most, across)
    for axes, (run, (bars, sizes)) in zip(panels, shown.items(), strict=True):
        _draw_bars(axes, bars)
        same_kind = (own for other, (own, _) in shown.items() if other.kind == run.kind)
        top = max(bar.length for own in same_kind for bar in own.values()) or 1
        axes.set_xlim(0, 1.38 * top)  # with room for the labels
        axes.set(ylim=(most - 0.4, -0.6), xlabel=clipped(f"GFLOP/s, {sizes}", 48))
    caption = (
        "Packing is included. GPUs share one scale and CPUs another. A percentage is the share of "
        "that device's measured peak, on the units that the row uses."
    )
    return Plot(f"strategies-{selection.name}", figure, caption)


def _bars(rows: Sequence[Row], all_sizes: int) -> tuple[dict[str, Bar], str]:
    """A bar for each strategy or peer, and the sizes that they stand for, in words.

    One size of a suite could mislead, so a bar is a mean over the sizes that all bars have.
    """
    by_name = grouped(rows, labels.name)
    common = timed_shapes(rows)
    for timed in (timed_shapes(own) for own in by_name.values() if not _fault(own)):
        common = {shape: row for shape, row in common.items() if shape in timed} or common
    sizes = f"geometric mean of {len(common)} sizes"
    if len(common) == 1:
        (row,) = common.values()
        sizes = one_line(f"{labels.size(row)} {row.trans}")
    if len(common) < all_sizes:
        sizes += f" (of {all_sizes})"
    return {name: _bar(own, common) for name, own in by_name.items()}, sizes


def _bar(rows: list[Row], shapes: Collection[object]) -> Bar:
    color = style.look(rows[0].strategy).color
    timed = [row for row in rows if figures.speed(row) and labels.shape_of(row) in shapes]
    if _fault(rows) or len(timed) < len(shapes):
        return Bar(0, _fault(rows) or "skipped", color)
    gflops = geometric_mean(map(figures.speed, timed))
    # Across sizes `auto` changes units, so a mean of shares would mix their peaks.
    fraction = timed[0].peak_share if len(timed) == 1 else None
    share = f" ({figures.share(fraction)})" if fraction else ""
    return Bar(gflops, figures.rate(gflops) + share, color)


def _fault(rows: list[Row]) -> str | None:
    return next((row.status for row in rows if figures.is_faulty(row)), None)


def _draw_bars(axes: Axes, bars: dict[str, Bar]) -> None:
    places = range(len(bars))
    lengths, texts, colors = zip(*bars.values(), strict=True)
    drawn = axes.barh(places, lengths, color=colors, height=0.72)
    axes.bar_label(drawn, texts, padding=3, fontsize=8)
    axes.set_yticks(places, [clipped(name, 28) for name in bars])
    axes.tick_params(axis="y", length=0)
    axes.locator_params(axis="x", nbins=4)


def by_size(selection: Selection) -> Plot | None:
    shown = {run: rows for run, rows in selection.rows.items() if len(timed_shapes(rows)) > 1}
    if not shown:
        return None
    looks = style.looks(row for rows in shown.values() for row in rows if figures.speed(row))
    ways = {run: _plot_function(rows) for run, rows in shown.items()}
    listed = [len(timed_shapes(shown[run])) for run, draw in ways.items() if draw is _dots]
    height = max(3.2 if len(shown) > 1 else 4, 1 + 0.19 * max(listed, default=0))
    title = f"Speed against size: {selection.title}"
    figure, panels = style.panels(title, list(shown), height, 2 if listed else 3)
    for axes, (run, rows) in zip(panels, shown.items(), strict=True):
        ways[run](axes, rows, looks)
        if ways[run] is not _dots:
            same_kind = (own for other, own in shown.items() if other.kind == run.kind)
            axes.set_ylim(0, 1.05 * max(figures.speed(row) for own in same_kind for row in own))
        axes.grid()
    style.add_legend(figure, looks)
    caption = "Packing is included. Only verified rows are drawn."
    return Plot(f"sizes-{selection.name}", figure, caption)


def _plot_function(rows: list[Row]) -> Callable[[Axes, Sequence[Row], dict[str, Look]], None]:
    shapes = timed_shapes(rows).values()
    if all(row.m == row.n == row.k for row in shapes) and len({row.trans for row in shapes}) == 1:
        return _lines
    return _dots if len(shapes) <= MAX_NAMED_SIZES else _scatter


def _lines(axes: Axes, rows: Sequence[Row], looks: dict[str, Look]) -> None:
    sides = sorted({row.n for row in rows})
    for name, own in _timed_by_name(rows).items():
        speeds = {row.n: row.gflops for row in own}
        gapped = [speeds.get(side) or float("nan") for side in sides]
        axes.plot(sides, gapped, **looks[name]._asdict(), markersize=5 if len(sides) < 30 else 2)
    axes.set(xscale="log", xlabel="M = N = K", ylabel="GFLOP/s")
    style.plain_log_ticks(axes.xaxis)
    if len(sides) <= MAX_CUBE_TICKS:
        axes.set_xticks(sides)
        axes.tick_params(axis="x", labelsize=8, rotation=45)


def _dots(axes: Axes, rows: Sequence[Row], looks: dict[str, Look]) -> None:
    """Shapes have no order to draw a line along, so each gets a line of its own."""
    shapes = timed_shapes(rows)
    places = {shape: place for place, shape in enumerate(shapes)}
    for name, own in _timed_by_name(rows).items():
        heights = [places[labels.shape_of(row)] for row in own]
        axes.plot([row.gflops or 0 for row in own], heights, **_unjoined(looks[name]))
    axes.set(xscale="log", xlabel="GFLOP/s", ylim=(len(shapes) - 0.4, -0.6))
    names = labels.shapes(list(shapes.values()))
    axes.set_yticks(range(len(shapes)), list(map(clipped, names)), fontsize=8)
    style.plain_log_ticks(axes.xaxis)
    if peer := reference_peer(rows):
        by_shape = grouped(rows, labels.shape_of)
        ratios = [_ratio_to_peer(by_shape[shape], peer) for shape in places]
        margin = axes.secondary_yaxis("right", ylabel=f"fastest strategy over {peer}")
        margin.set_ticks(range(len(shapes)), ratios, fontsize=8)


def _ratio_to_peer(rows: list[Row], peer: str) -> str:
    ours = figures.speed(fastest(rows))
    theirs = max((figures.speed(row) for row in rows if row.strategy == peer), default=0)
    return figures.ratio(ours / theirs) if ours and theirs else ""


def _scatter(axes: Axes, rows: Sequence[Row], looks: dict[str, Look]) -> None:
    for name, own in _timed_by_name(rows).items():
        sides = [(row.m * row.n * row.k) ** (1 / 3) for row in own]
        axes.plot(sides, [row.gflops or 0 for row in own], **_unjoined(looks[name]), markersize=3)
    axes.set(xscale="log", xlabel="cube root of M·N·K", ylabel="GFLOP/s")
    style.plain_log_ticks(axes.xaxis)


def _unjoined(look: Look) -> dict[str, Any]:
    return look._replace(linestyle="none")._asdict()


def _timed_by_name(rows: Sequence[Row]) -> dict[str, list[Row]]:
    return grouped(filter(figures.speed, rows), labels.name)
