"""The bandwidth staircase: the rate of reads against the size of the working set."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes

from clmatmul.core.ceilings import Key, size_label
from clmatmul.results import figures
from clmatmul.results.plots import style
from clmatmul.results.plots.roofline import ROOF_COLOR
from clmatmul.results.plots.style import INK, Plot
from clmatmul.results.runs import Run, grouped

DRAM = Key("dram")
STEPS = {Key("l1"): "L1", Key("l2"): "L2", DRAM: "DRAM"}
MAX_SIZE_TICKS = 7


def by_working_set(runs: Sequence[Run]) -> Plot | None:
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
        if key in run.ceilings and (gbs := run.ceilings[key].measured) and low < gbs < high:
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
