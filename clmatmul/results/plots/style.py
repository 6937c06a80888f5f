"""What all plots share: each strategy's look, the panels and axes, and how a figure is saved."""

import io
import math
import textwrap
import warnings
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from clmatmul.core.records import Row
from clmatmul.results import labels
from clmatmul.results.figures import ABSENT
from clmatmul.results.labels import clipped, one_line, short_name
from clmatmul.results.runs import Run, grouped, is_unfinished

INK, FAINT = "#222222", "#dddddd"
PAGE_INCHES = 12
TITLE_LENGTHS = {1: 72, 2: 40, 3: 32}  # by the number of panels across

# Okabe and Ito's colours for the six paths, Paul Tol's for the rest, and greys for the peers.
# Markers repeat the distinction, for readers who see no colour at all.
_LOOKS = {
    "naive": ("#e69f00", "v"),
    "register": ("#56b4e9", "s"),
    "tiled": ("#009e73", "D"),
    "local": ("#0072b2", "o"),
    "image": ("#d55e00", "^"),
    "tensor": ("#cc79a7", "p"),
    "auto": ("#aa4499", "P"),  # to a red-blind eye its colour is near local's, so not round
    "emulated": ("#117733", "H"),
    "volkov": ("#999933", "<"),
    "chien": ("#882255", ">"),
    "cublas": ("#000000", "x"),
    "rocblas": ("#000000", "+"),
    "numpy": ("#666666", "*"),
    "clblast": ("#aaaaaa", "X"),
}
_SPARE_LOOKS = ("#ddcc77", "h"), ("#44aa99", "d"), ("#332288", "8")
_VARIANT_DASHES = "solid", "dashed", "dotted", "dashdot"
_VARIANT_MARKERS = "osD^v<>"
_METADATA: dict[str, dict[str, str | None]] = {
    "svg": dict.fromkeys(("Creator", "Date", "Format", "Type")),
    "png": {"Software": "clmatmul"},  # by which it is known as ours
}
_SETTINGS = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "svg.fonttype": "none",  # text stays text, in any script
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-5, 9),
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "figure.constrained_layout.h_pad": 0.08,
    "figure.constrained_layout.w_pad": 0.08,
    "grid.color": FAINT,
    "legend.frameon": False,
    "lines.markersize": 5,
}


@dataclass(frozen=True)
class Plot:
    name: str  # fit for a file's name
    figure: Figure
    caption: str

    def saved(self, kind: str) -> bytes:
        """As "svg" or "png". No date or random id goes in, so a command repeats its bytes."""
        file = io.BytesIO()
        with styled(), rc_context({"svg.hashsalt": self.name}):
            self.figure.savefig(file, format=kind, dpi=150, metadata=_METADATA[kind])
        return file.getvalue()


class Look(NamedTuple):
    color: str
    marker: str
    linestyle: Any = "solid"


class Bar(NamedTuple):
    length: float = 0
    label: str = ABSENT
    color: str = INK


@contextmanager
def styled() -> Iterator[None]:
    """The same whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a browser has the font
        yield


def look(strategy: str) -> Look:
    spare = _SPARE_LOOKS[zlib.crc32(one_line(strategy).encode()) % len(_SPARE_LOOKS)]
    return Look(*_LOOKS.get(strategy, spare))


def looks(rows: Iterable[Row]) -> dict[str, Look]:
    """By `labels.name`. Variants keep their strategy's colour."""
    found = {}
    for strategy, own in grouped(rows, lambda row: row.strategy).items():
        for place, name in enumerate(dict.fromkeys(map(labels.name, own))):
            color, marker, _ = look(strategy)
            markers = [marker, *_VARIANT_MARKERS.replace(marker, "")]
            dashes = _VARIANT_DASHES[place % len(_VARIANT_DASHES)]
            found[name] = Look(color, markers[place % len(markers)], dashes)
    return found


def panels(
    title: str, runs: Sequence[Run], height: float, across: int = 3
) -> tuple[Figure, list[Axes]]:
    """A panel for each run, `height` inches high."""
    down = math.ceil(len(runs) / across)
    across = math.ceil(len(runs) / down)
    width = PAGE_INCHES if across > 1 else 0.7 * PAGE_INCHES
    figure = titled(title, width, down * height)
    axes = [figure.add_subplot(down, across, place + 1) for place in range(len(runs))]
    for each, name in zip(axes, run_names(runs).values(), strict=True):
        lines = textwrap.wrap(name, TITLE_LENGTHS[across], max_lines=2, placeholder="…")
        each.set_title("\n".join(lines))
    return figure, axes


def titled(title: str, width: float, height: float) -> Figure:
    """In inches, of which the height is that of the panels alone."""
    figure = Figure(figsize=(max(width, 0.7 * PAGE_INCHES), height + 0.6), layout="constrained")
    figure.suptitle(clipped(title, 90), x=0.005, ha="left", fontweight="bold")
    return figure


def run_names(runs: Sequence[Run]) -> dict[Run, str]:
    """The device's short name, after the run's number and file if two would be the same."""
    names = {run: short_name(run.device) for run in runs}
    counts = Counter(names.values())
    return {
        run: f"{run.mark} {clipped(one_line(run.file), 30)}, " * (counts[name] > 1)
        + "unfinished: " * is_unfinished(run.device)
        + name
        for run, name in names.items()
    }


def add_legend(figure: Figure, entries: dict[str, Look]) -> None:
    handles = [Line2D([], [], **each._asdict()) for each in entries.values()]
    names = [clipped(name) for name in entries]
    columns = max(1, int(figure.get_figwidth() / (0.6 + 0.07 * max(map(len, names)))))
    figure.set_figheight(figure.get_figheight() + 0.2 * math.ceil(len(names) / columns))
    figure.legend(handles, names, loc="outside lower center", ncols=columns)


def plain_log_ticks(axis: Axis, is_short: bool = False) -> None:
    """Call once the limits are set."""
    low, high = axis.get_view_interval()
    is_wide = high > (20 if is_short else 300) * low
    steps = [1] if is_wide else [1, 2, 5] if high > 5 * low else list(range(1, 10))
    axis.set_major_locator(LogLocator(subs=steps))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.7g}"))
    axis.set_minor_locator(NullLocator())
