"""Plots of ceilings: the roofline, and the bandwidth staircase."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from clmatmul.core.ceilings import Key, size_label
from clmatmul.core.records import Row
from clmatmul.results import figures, labels
from clmatmul.results.bounds import ARITHMETIC, demands, peak_among
from clmatmul.results.labels import clipped, one_line
from clmatmul.results.plots import style
from clmatmul.results.plots.selection import Selection
from clmatmul.results.plots.style import INK, Plot
from clmatmul.results.runs import Run, grouped

LEVELS = {"local": "local memory", "texture": "texture", "l1": "L1 cache", "dram": "DRAM"}
ROOF_COLOR = "#555555"
PANEL_INCHES = 3.0
MAX_NAMED = 10  # marks in a panel
_LINE = 0.068  # of a panel's height, for one name
_DASHES = "solid", "dashed", "dotted"

DRAM = Key("dram")
STEPS = {Key("l1"): "L1", Key("l2"): "L2", DRAM: "DRAM"}
MAX_SIZE_TICKS = 7


class Point(NamedTuple):
    row: Row
    level: str
    roof: Key
    intensity: float  # FLOP per byte
    gflops: float


def roofline(selection: Selection) -> Plot | None:
    """A line of panels for each run, and in it a panel for each level of memory.

    With all levels in one panel, kernels that share a tile land on one spot, among roofs of others.
    """
    shown = {
        run: found
        for run, rows in selection.main_problem.items()
        if _peaks(run, rows) and _roofs(run, found := _points(run, rows))
    }
    if not shown:
        return None
    used = {each.level for own in shown.values() for each in own}
    levels = [each for each in LEVELS if each in used]
    width = min(style.PAGE_INCHES, 2.5 + 3.2 * len(levels))
    figure = style.titled(f"Roofline: {selection.title}", width, PANEL_INCHES * len(shown))
    names = style.run_names(list(shown))
    for line, (run, found) in enumerate(shown.items()):
        shape = labels.shape_of(found[0].row)
        others = _points(run, [r for r in selection.rows[run] if labels.shape_of(r) != shape])
        others = [each for each in others if each.level == "dram"]
        peaks = _peaks(run, [each.row for each in found + others])
        speeds = [*peaks.values(), *(each.gflops for each in found + others)]
        limits = min(min(speeds) / 1.6, min(peaks.values()) / 5), max(speeds) * 1.8
        by_level = grouped(found, lambda each: each.level)
        for place, level in enumerate(each for each in levels if each in by_level):
            axes = figure.add_subplot(len(shown), len(levels), line * len(levels) + place + 1)
            axes.set(xscale="log", yscale="log", ylim=limits)
            _draw(axes, run, by_level[level], others if level == "dram" else [], peaks)
            heading = clipped(names[run], 34) if place == 0 else ""
            axes.set_title(f"{heading}\n{LEVELS[level]}")
            axes.set_ylabel("" if place else f"GFLOP/s at {labels.size(found[0].row)}")
            axes.tick_params(labelleft=place == 0, labelsize=8)
    caption = (
        "Each panel has the measured roof of one level of memory, and the kernels that read it. "
        "A mark near the slope is limited by that level, and one near the flat roof by arithmetic. "
        "DRAM counts compulsory traffic over the whole time, and the other levels the bytes that "
        "work-items request over the multiply's time. A CPU's local memory is its L1 cache. "
        "Small dots are the other sizes."
    )
    return Plot(f"roofline-{selection.name}", figure, caption)


def _points(run: Run, rows: Sequence[Row]) -> list[Point]:
    return [
        Point(row, demand.part, demand.keys[0], demand.gflops / demand.rate, demand.gflops)
        for row in rows
        for demand in demands(row, run.kind)
        if demand.part != ARITHMETIC
        and row.status == "ok"
        and not row.is_emulated  # its place would be that of the narrow products, not of its speed
    ]


def _peaks(run: Run, rows: Sequence[Row]) -> dict[Key, float]:
    """Those of the units that these rows use."""
    keys = (each.keys for row in rows for each in demands(row, run.kind) if each.part == ARITHMETIC)
    found = (peak_among(run.ceilings, own) for own in dict.fromkeys(keys))
    return {peak.key: peak.measured for peak in found if peak and peak.measured}


def _roofs(run: Run, points: Sequence[Point]) -> dict[Key, float]:
    return {each.roof: run.measured[each.roof] for each in points if each.roof in run.measured}


def _draw(
    axes: Axes, run: Run, points: list[Point], others: list[Point], peaks: dict[Key, float]
) -> None:
    roofs, top = _roofs(run, points), max(peaks.values())
    across = [each.intensity for each in points + others] + [top / gbs for gbs in roofs.values()]
    left, right = min(across) / 6, max(across) * 4
    axes.set(xlim=(left, right))
    legend = []
    for index, (key, gbs) in enumerate(roofs.items()):
        dashes = _DASHES[index % len(_DASHES)]
        axes.plot([left, top / gbs], [left * gbs, top], color=ROOF_COLOR, lw=1.2, linestyle=dashes)
        kind = clipped(one_line(key.variant.removeprefix("width 4 ")), 12)
        legend.append(
            f"roof: {figures.rate(gbs)} GB/s {kind}".strip() + f", {dashes}" * (index > 0)
        )
    if any(each.roof not in roofs for each in points):
        legend.append("a roof was not measured")
    axes.set_xlabel("\n".join(["FLOP per byte", *legend]), fontsize=8)
    for key, gflops in peaks.items():
        start = gflops / max(roofs.values()) if roofs else left
        axes.plot([start, right], [gflops] * 2, color=INK, linewidth=1.2)
        name = clipped(one_line(key.kind)).replace("fma", "FMA")
        text = f"{name} {figures.rate(gflops)}"
        axes.annotate(text, (right, gflops), (0, 3), textcoords="offset points", ha="right", size=8)
    for strategy, own in grouped(others, lambda each: each.row.strategy).items():
        dots = [each.intensity for each in own], [each.gflops for each in own]
        axes.plot(*dots, ".", color=style.look(strategy).color, alpha=0.5, ms=4)
    for each in points:  # hollow, so that one cannot hide another
        color, marker, _ = style.look(each.row.strategy)
        axes.plot(each.intensity, each.gflops, marker, color=color, ms=6.5, mfc="none", mew=1.4)
    _name(axes, points)
    style.plain_log_ticks(axes.xaxis, is_short=True)
    style.plain_log_ticks(axes.yaxis)


def _name(axes: Axes, points: list[Point]) -> None:
    """In the margin, in the order of their speeds and a line apart."""
    plain = [each for each in points if not each.row.variant]
    named = sorted(points if len(points) <= MAX_NAMED else plain or points, key=lambda p: -p.gflops)
    named = named[:MAX_NAMED]
    to_fraction = axes.transScale + axes.transLimits
    height = 1.0
    for index, each in enumerate(named):
        spot = each.intensity, each.gflops
        lowest = _LINE * (len(named) - index - 0.5)
        height = max(min(to_fraction.transform(spot)[1], height - _LINE), lowest)
        color = style.look(each.row.strategy).color
        axes.annotate(
            clipped(labels.name(each.row), 20),
            spot,
            (1.04, height),
            textcoords="axes fraction",
            va="center",
            size=8,
            arrowprops=dict(arrowstyle="-", color=color, lw=0.6, relpos=(0, 0.5), shrinkB=4),
        )


def staircase(runs: Sequence[Run]) -> Plot | None:
    """The rate of reads against the size of the working set."""
    # One file of ceilings joins every run of its device, and would be drawn for each.
    alike = grouped(runs, lambda run: (run.name, *_steps(run))).values()
    shown = {run: steps for run, *_ in alike if len(steps := _steps(run)) > 1}
    if not shown:
        return None
    figure, panels = style.panels("Bandwidth staircase", list(shown), 3.1)
    for axes, (run, steps) in zip(panels, shown.items(), strict=True):
        sizes, rates = zip(*steps, strict=True)
        axes.plot(sizes, rates, color=INK, marker="o", markersize=3.5)
        axes.set(xscale="log", yscale="log", xlabel="working set", ylabel="GB/s")
        axes.set_ylim(min(rates) / 1.5, max(rates) * 1.5)
        style.plain_log_ticks(axes.yaxis)
        axes.minorticks_off()
        powers = sorted({2 ** round(math.log2(size)) for size in sizes})
        ticks = powers[:: math.ceil(len(powers) / MAX_SIZE_TICKS)]
        axes.set_xticks(ticks, [size_label(size).replace(" ", "\n") for size in ticks])
        axes.grid()
        _name_steps(axes, run)
    caption = "Reads of global memory. The rate steps down as the data outgrows each cache."
    return Plot("staircase", figure, caption)


def _name_steps(axes: Axes, run: Run) -> None:
    low, high = axes.get_ylim()
    for key, name in STEPS.items():
        if (gbs := run.measured.get(key)) and low < gbs < high:
            axes.axhline(gbs, color=ROOF_COLOR, linewidth=0.7, linestyle="dashed")
            side = 0.01 if key == DRAM else 0.99  # where the curve is far from that level
            axes.annotate(
                f"{name} {figures.rate(gbs)}",
                (side, gbs),
                (0, 3),
                xycoords=("axes fraction", "data"),
                textcoords="offset points",
                ha="left" if key == DRAM else "right",
                fontsize=8,
            )


def _steps(run: Run) -> list[tuple[float, float]]:
    return sorted(
        (each.working_set, each.measured)
        for each in run.ceilings.values()
        if each.kind == "global" and each.working_set and each.measured
    )
