"""The path for stacks of small matrices, which memory bandwidth bounds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.core.dtypes import DType
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Expansion, Product, View, ceil_div, round_up
from clmatmul.strategies.base import Constraints, Strategy, Traffic, parameter
from clmatmul.strategies.costs import UNSUITED, Costs
from clmatmul.strategies.layouts import Layout

_LONGEST_SIDE = 64  # of those that `auto` tries it on. One of M and N may be any length.
_MOST_ROOM = 2**13  # so that the kernel's quick division is exact
_ROOMS_OF_C = 3  # C needs no local memory, but with a larger share, some stacks ran slower


class Share(NamedTuple):
    """What one work-group takes: whole matrices, or else a block of one."""

    matrices: int
    rows: int
    cols: int
    depth: int  # of K at a time


class Staging(NamedTuple):
    """How an operand gets to local memory."""

    dtype: DType
    expansion: Expansion | None
    along_k: bool  # whether it is contiguous that way there
    is_dense: bool  # whether a work-group's part of it has no gaps, so that it is a plain copy


class TinyCosts(Costs["Tiny"]):
    cpu_feed = 0.1
    gpu_feed = 2
    has_plain_blocks = False

    def access_pattern(self, product: Product) -> str:
        kernel = self.kernel
        m, n, k = product.c.rows, product.c.cols, product.b.rows
        # With few tiles in a matrix, a wave's writes are scattered, and a smaller tile is faster.
        tile = kernel.tile_m * kernel.tile_n
        scatters = kernel.device.kind == "gpu" and tile > 1 and m * n < 4 * tile**2
        if scatters or max(min(m, n), k) > _LONGEST_SIDE:
            return UNSUITED
        return "stack" if kernel.keeps_place(product) else ""

    def busy_share(self, product: Product) -> float:
        kernel = self.kernel
        matrices, rows, cols, _ = kernel.share(product)
        tiles = matrices * ceil_div(rows, kernel.tile_m) * ceil_div(cols, kernel.tile_n)
        return round_up(tiles, kernel.work_items) * kernel.tile_m * kernel.tile_n / kernel.room

    def slowdown(self, access_pattern: str) -> float:
        """Sides that are known only at run time cost arithmetic on addresses."""
        return 2 * super().slowdown(access_pattern)


@dataclass(frozen=True, kw_only=True)
class Tiny(Strategy):
    """A work-group has room for `block_m` x `block_n` elements of A, and as many of B."""

    name = "tiny"
    cost_model = TinyCosts

    tile_m: int = parameter(range(1, 17))
    tile_n: int = parameter((1, 2, 4, 8, 16))

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        block: Params = dict(block_m=32, block_n=256 // precision.sums.size)
        if device.kind == "cpu":
            yield dict(block, tile_m=4, tile_n=4)
            yield dict(block, tile_m=8, tile_n=device.vector_bytes // precision.sums.size)
        else:
            # With a wider tile, neighbouring work-items would not write neighbouring elements.
            yield dict(block, tile_m=2, tile_n=1)
            yield dict(block, tile_m=4, tile_n=1)
            yield dict(block, tile_m=1, tile_n=1)
        yield dict(block_m=8, block_n=8, tile_m=1, tile_n=1)

    def constraints(self) -> Constraints:
        yield self.room <= _MOST_ROOM, f"block_m x block_n must be at most {_MOST_ROOM}"
        needed = (2 * self.local_elements + 16) * self.precision.sums.size
        limit = self.device.local_bytes
        yield (
            needed <= limit,
            f"this block needs {needed} bytes of local memory, and there are {limit}",
        )

    @property
    def room(self) -> int:
        return self.block_m * self.block_n

    @property
    def local_elements(self) -> int:
        return round_up(self.room, self.work_items)

    @cached_property
    def work_items(self) -> int:
        """A CPU runs a work-group on one core, and does better with plain loops."""
        if self.device.kind == "cpu":
            return 1
        return min(256, self.device.max_work_group, round_up(ceil_div(self.room, 8), 32))

    @property
    def widest(self) -> int:
        return self.tile_n

    @property
    def resident(self) -> int:
        return 1 if self.device.kind == "cpu" else 6

    def holds_whole(self, product: Product) -> bool:
        m, n, k = product.c.rows, product.c.cols, product.b.rows
        return max(m * k, k * n, m * n) <= self.room

    def keeps_place(self, product: Product) -> bool:
        """Whether a work-item steps through the stack, and takes the same tile of each matrix."""
        return self.work_items > 1 and bool(product.c.batch) and self.holds_whole(product)

    def packing(self, operand: str, view: View) -> Layout | None:
        """It converts any single elements, in any layout, on the way to local memory."""
        return Layout.rows_of(1) if view.dtype.block > 1 else None

    def share(self, product: Product) -> Share:
        m, n, k, room = product.c.rows, product.c.cols, product.b.rows, self.room
        if self.holds_whole(product):
            fitting = min(room // max(m * k, k * n), _ROOMS_OF_C * room // (m * n))
            spread = ceil_div(math.prod(product.c.batch), self.device.compute_units)
            return Share(min(fitting, spread), m, n, k)
        rows, cols = min(m, self.block_m), min(n, self.block_n)
        if (depth := room // max(rows, cols)) >= k:
            cols = min(n, room // k, room // rows)
            return Share(1, min(m, room // k, room // cols), cols, k)
        # Sums that wait for more of K stay in registers, so each work-item has only one tile.
        cols = min(cols, self.work_items * self.tile_n)
        rows = min(rows, self.work_items // ceil_div(cols, self.tile_n) * self.tile_m)
        return Share(1, rows, cols, depth)

    def own_arguments(self, product: Product) -> dict[str, int]:
        return {f"share_{name}": size for name, size in self.share(product)._asdict().items()}

    def source(self, product: Product, **values: object) -> Source:
        share, views = self.share(product), (product.a, product.b, product.c)
        stagings = (
            _staging(product.a, share, share.rows, not product.a.transposed().is_column_major),
            # A tile reads a row of b as one vector.
            _staging(product.b, share, share.cols, self.tile_n == 1 and product.b.is_column_major),
        )
        # For the usual case, a GPU's kernel needs a third of the registers.
        is_usual = len(product.c.batch) < 2 and share.depth == product.b.rows
        is_usual &= all(view.reach < 2**31 for view in views)
        a_in_fours = is_usual and stagings[0].along_k and share.depth % 4 == 0
        values["a_in_fours"] = a_in_fours and self.work_items > 1 and self.precision.sums.size == 4
        values["keeps_place"] = self.keeps_place(product)
        return super().source(product, stagings=stagings, is_usual=is_usual, **values)

    def blocks(self, product: Product) -> int:
        share, c = self.share(product), product.c
        stacks = ceil_div(math.prod(c.batch), share.matrices)
        return stacks * ceil_div(c.rows, share.rows) * ceil_div(c.cols, share.cols)

    def traffic(self, product: Product) -> Traffic:
        share, c = self.share(product), product.c
        steps = math.prod(c.batch) * product.extent("k")

        def tiles(length: int, block: int, tile: int) -> int:
            return length // block * ceil_div(block, tile) + ceil_div(length % block, tile)

        count = tiles(c.rows, share.rows, self.tile_m) * tiles(c.cols, share.cols, self.tile_n)
        of_a = c.rows * ceil_div(c.cols, share.cols) * product.a.dtype.size
        of_b = c.cols * ceil_div(c.rows, share.rows) * product.b.dtype.size
        return Traffic(
            local=steps * count * (self.tile_m + self.tile_n) * self.precision.sums.size,
            cached=steps * (of_a + of_b),
        )


def _staging(view: View, share: Share, width: int, along_k: bool) -> Staging:
    lying = view.transposed() if along_k else view
    lines, line = (width, share.depth) if along_k else (share.depth, width)
    *batch, pitch, step = lying.strides
    is_dense = (
        not view.expansion
        and (line == 1 or step == 1)
        and (lines == 1 or pitch == line == lying.cols)
        and (share.matrices == 1 or batch == [lines * line])
    )
    return Staging(view.dtype, view.expansion, along_k, is_dense)
