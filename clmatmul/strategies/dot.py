"""Dot products in a CPU's SIMD registers: its path for few rows and columns, and a long K."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from clmatmul.hardware.description import Description
from clmatmul.precisions import Precision
from clmatmul.records import Params
from clmatmul.strategies.base import Constraints, Strategy, Traffic, parameter, split_k_parameter
from clmatmul.strategies.blocked import cpu_vector
from clmatmul.strategies.layouts import Layout
from clmatmul.views import Product, View

_MOST_SUMS = 64


@dataclass(frozen=True, kw_only=True)
class Dot(Strategy):
    name = "dot"
    cpu_feed = 0.25
    band = 8

    split_k: int = split_k_parameter()
    vector: int = parameter((2, 4, 8, 16))
    unroll: int = parameter(range(1, 9))

    @classmethod
    def refusal(cls, device: Description, precision: Precision) -> str | None:
        if device.kind == "gpu":
            return "it is for CPUs; a GPU has skinny"
        return super().refusal(device, precision)

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        vector = max(2, cpu_vector(device, precision))
        for block_m, block_n, unroll in (1, 1, 4), (4, 1, 2), (1, 4, 2), (4, 2, 1):
            yield dict(block_m=block_m, block_n=block_n, vector=vector, unroll=unroll)

    def constraints(self) -> Constraints:
        yield (
            self.block_m * self.block_n * self.unroll <= _MOST_SUMS,
            f"block_m x block_n x unroll must be at most {_MOST_SUMS}",
        )

    @property
    def work_items(self) -> int:
        return 1

    @property
    def widths(self) -> tuple[int, ...]:
        return 1, self.vector

    @property
    def slab_depth(self) -> int:
        return self.vector * self.unroll

    @property
    def flops_per_element(self) -> float:
        return 2 * self.block_m * self.block_n / (self.block_m + self.block_n)

    @property
    def reading(self) -> Hashable:
        return Dot, self.dtype

    def packing(self, operand: str, view: View) -> Layout | None:
        if view.holds(self.dtype) and (view.strides[-2] == 1 or view.rows == 1):
            return None
        return Layout.rows_of(math.gcd(view.rows, self.dtype.texel), along_k=True)  # no padding

    def layouts(self, product: Product) -> tuple[Layout, ...]:
        return (Layout.rows_of(1, along_k=True),) * 2

    def traffic(self, product: Product) -> Traffic:
        elements = self.blocks(product) * (self.block_m + self.block_n) * product.extent("k")
        return Traffic(cached=elements * self.dtype.size)
