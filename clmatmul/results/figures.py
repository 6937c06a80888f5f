"""Numbers for people: short, and as readable for a GPU's 750000 as for a CPU's 0.42."""

import math
from collections.abc import Sequence
from statistics import geometric_mean

from clmatmul.core.records import Row

ABSENT = "-"


def speed(row: Row | None) -> float:
    """In GFLOP/s. Only a verified row has one, and any other has 0."""
    gflops = row.gflops if row and row.status == "ok" else None
    return gflops if gflops and math.isfinite(gflops) else 0


def is_faulty(row: Row | None) -> bool:
    return row is not None and row.status in ("wrong", "failed")


def mean(values: Sequence[float]) -> float | None:
    return geometric_mean(values) if values else None


def rate(value: float | None) -> str:
    """A speed or a ratio. Zero means that the path is not used at all."""
    if not value or not math.isfinite(value):
        return ABSENT
    if not 0.001 <= value < 1e7:
        return f"{value:.1e}"
    return f"{value:#.2g}" if value < 0.1 else _three_digits(value)


def ratio(value: float | None) -> str:
    return f"{rate(value)}x" if value else ""


def share(fraction: float | None) -> str:
    if not fraction or not math.isfinite(fraction):
        return ABSENT
    if fraction < 0.00995:
        return f"{fraction:.1%}" if fraction >= 0.0005 else "<0.1%"
    return f"{fraction:.0%}" if fraction < 1000 else f"{fraction:.1e}"


def paired(cells: Sequence[tuple[str, str]]) -> list[str]:
    """Two figures to a cell, each in line with those above it. A word alone takes both places."""
    width = max(len(second) for _, second in cells)
    return [
        first if not width or first[:1].isalpha() else f"{first} {second:>{width}}"
        for first, second in cells
    ]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ABSENT
    for unit, per_second in ("us", 1e6), ("ms", 1e3):
        if seconds * per_second < 999.5:
            return f"{_three_digits(seconds * per_second)} {unit}"
    return f"{_three_digits(seconds)} s"


def error(value: float | None) -> str:
    if value is None or not math.isfinite(value):
        return ABSENT
    return f"{value:.1e}" if value else "0"


def _three_digits(value: float) -> str:
    decimals = 2 if value < 9.995 else 1 if value < 99.95 else 0
    return f"{value:.{decimals}f}"
