"""Scales what a simulator counts at small sizes to a size that it could never run.

Along each side, a kernel's loads grow by the same amount for each further block. A few sizes give
that amount. Further sizes must agree with it exactly, or nothing is claimed.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from clmatmul.core.problem import Size

SMALL_TERMS = 2**21  # Oclgrind takes some seconds over this many
_LARGE_BLOCK = 64 * 64
_FAR = 512


class Axis(NamedTuple):
    """Along it, the count is x ** power times a polynomial that is known at `nodes`."""

    nodes: tuple[int, ...]
    power: int = 0

    def weights(self, x: int) -> list[Fraction]:
        return [
            Fraction(x, node) ** self.power
            * math.prod(Fraction(x - other, node - other) for other in self.nodes if other != node)
            for node in self.nodes
        ]


@dataclass(frozen=True)
class Scheme:
    axes: tuple[Axis, ...]  # for m, n and k, or one for a cube's side
    checks: tuple[Size, ...] = ()

    @property
    def corners(self) -> list[Size]:
        points = itertools.product(*(axis.nodes for axis in self.axes))
        return [(point[0], point[len(point) // 2], point[-1]) for point in points]

    @property
    def sizes(self) -> list[Size]:
        """The smallest first."""
        return sorted(dict.fromkeys((*self.corners, *self.checks)), key=math.prod)

    def scaled(self, counts: Mapping[Size, int], real: Size) -> int | None:
        """None if the counts do not follow the rule."""

        def at(size: Size) -> Fraction | int:
            weights = itertools.product(*map(Axis.weights, self.axes, size))
            pairs = zip(weights, self.corners, strict=True)
            return sum(math.prod(each) * counts[corner] for each, corner in pairs)

        holds = all(at(size) == counts[size] for size in self.checks) and at(real) >= 0
        return round(at(real)) if holds else None


def block_side(groups: Sequence[int]) -> int:
    """From the number of work-groups as one side grows by ones. At least 16."""
    steps = [place for place in range(1, len(groups)) if groups[place] != groups[place - 1]]
    side = steps[-1] - steps[-2] if len(steps) > 1 else 1
    return side * math.ceil(16 / side)


def schemes(real: Size, block_m: int, block_n: int) -> Iterator[Scheme]:
    """The quickest first. No launch line tells how deep a slab is, so depths are tried in turn."""
    if math.prod(real) <= SMALL_TERMS:
        yield Scheme(tuple(Axis((side,)) for side in real))
        return
    usual = [block_m] * bool(block_m & (block_m - 1)) + [16, 32, 64, 48, 80, 128]
    for depth in dict.fromkeys(usual):
        yield _box(real, (block_m, block_n, depth))
        if len(set(real)) == 1:  # many kernels take nothing else
            yield _cube(real[0], math.lcm(block_m, block_n, depth))
    yield _box(real, (math.lcm(block_m, 128), math.lcm(block_n, 128), 32))


def safest_size(real: Size, block_m: int, block_n: int) -> Size:
    """For a kernel that is wrong at every size, so that no trial tells which sizes it takes."""

    def shrunk(side: int, block: int) -> int:
        period = block * math.ceil(128 / block)
        return next((each for each in _alike(side, period) if 2 * each >= period), side)

    depth = min(block_m, 128) if block_m & (block_m - 1) else 128
    return shrunk(real[0], block_m), shrunk(real[1], block_n), shrunk(real[2], depth)


def _alike(side: int, period: int) -> range:
    """The sides up to `side` whose last block is as full as its own."""
    return range((side - 1) % period + 1, side + 1, period)


def _box(real: Size, periods: Size) -> Scheme:
    choices = list(map(_alike, real, periods))
    is_costly = periods[0] * periods[1] >= _LARGE_BLOCK
    axes = tuple(
        # Whole blocks of C are all alike, so one will do. The checks see to that.
        Axis((period,), 1)
        if is_costly and sides[0] == period and name != "k"
        else Axis((*sides[:2],))
        for name, sides, period in zip("mnk", choices, periods, strict=True)
    )
    m, n, k = (sides[0] for sides in choices)
    far = []
    for sides, axis, period, share in zip(choices, axes, periods, (4, 4, 1), strict=True):
        reach = min(_FAR, SMALL_TERMS // share * period // math.prod(periods)) // period
        far.append(sides[: max(reach, len(axis.nodes) + 1)][-1])
    second_m, second_n, second_k = (sides[:2][-1] for sides in choices)
    return Scheme(
        axes, ((far[0], n, k), (m, far[1], k), (m, n, far[2]), (second_m, second_n, second_k))
    )


def _cube(side: int, period: int) -> Scheme:
    sides = _alike(side, period)
    power = 0 if sides[0] < period else 2 if period**2 >= _LARGE_BLOCK else 1
    last = sides[: 5 - power][-1]
    return Scheme((Axis((*sides[: 4 - power],), power),), ((last, last, last),))
