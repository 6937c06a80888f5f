"""Two designs for the GPUs of 2008, which had 16 KiB of local memory and no cache.

Volkov's has blocks of 64x16 and Chien's of 128x16. Unlike the originals, they take any shape.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, View
from clmatmul.strategies.base import Constraints, Strategy, Traffic, parameter
from clmatmul.strategies.blocked import MAX_SUMS
from clmatmul.strategies.costs import Costs
from clmatmul.strategies.layouts import Layout, for_coalescing


class VolkovCosts(Costs["Volkov"]):
    cpu_feed = 0.1


@dataclass(frozen=True, kw_only=True)
class Volkov(Strategy):
    """The original's block is 64x16 of a column-major C. N is the contiguous side here."""

    name = "volkov"
    cost_model = VolkovCosts
    template = "gemm/volkov"
    usual_tile_n: ClassVar[int] = 1

    block_k: int = parameter(range(1, 257))
    tile_n: int = parameter(range(1, 17))
    unroll: int = parameter(range(1, 65))

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        tile_n = cls.usual_tile_n
        yield dict(block_m=16, block_n=64 * tile_n, block_k=16, tile_n=tile_n, unroll=16)
        yield dict(block_m=4, block_n=tile_n, block_k=4, tile_n=tile_n, unroll=4)

    def constraints(self) -> Constraints:
        yield self.multiple_of("block_n", self.tile_n, "tile_n")
        sums = self.block_m * self.tile_n
        yield sums <= MAX_SUMS, f"block_m x tile_n ({sums}) must be at most {MAX_SUMS}"
        yield from super().constraints()
        needed = self.block_k * (self.block_m + self.padding) * self.precision.sums.size
        yield self.fits_local("a slab of block_k x block_m needs", needed)

    @property
    def padding(self) -> int:
        """Of the slab's rows."""
        return 4 if self.vendor.reads_only_aligned_vectors and not self.precision.is_double else 1

    @property
    def tile(self) -> tuple[int, int]:
        return self.block_m, self.tile_n

    def packing(self, operand: str, view: View) -> Layout | None:
        return for_coalescing(operand, view, self.dtype)

    def layouts(self, product: Product) -> tuple[Layout | None, ...]:
        return None, Layout.rows_of(1)

    def source(self, product: Product, **values: object) -> Source:
        return super().source(product, along_k=product.a.strides[-2] == 1, **values)

    def traffic(self, product: Product) -> Traffic:
        steps = self.groups(product) * product.extent("k")
        return Traffic(
            local=steps * self.work_items * self.block_m * self.precision.sums.size,
            cached=steps * (self.block_m + self.block_n) * self.dtype.size,
        )


class Chien(Volkov):
    """Twice the sums, so that each read of local memory feeds two multiplies."""

    name = "chien"
    usual_tile_n = 2
