"""One element of C per work-item."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, View
from clmatmul.strategies.base import Strategy, Traffic
from clmatmul.strategies.layouts import Layout, for_coalescing


@dataclass(frozen=True, kw_only=True)
class Naive(Strategy):
    name = "naive"
    cpu_feed = 0.1
    gpu_feed = 4

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        if device.kind == "cpu":
            yield dict(block_m=16, block_n=8)
        elif device.maker != "other":
            yield dict(block_m=256 // device.wave, block_n=device.wave)
        yield dict(block_m=4, block_n=16)
        yield dict(block_m=1, block_n=1)

    @property
    def work_items(self) -> int:
        return self.block_m * self.block_n

    def packing(self, operand: str, view: View) -> Layout | None:
        return for_coalescing(operand, view, self.dtype)

    def traffic(self, product: Product) -> Traffic:
        terms = math.prod(product.c.shape) * product.extent("k")
        return Traffic(cached=2 * terms * self.dtype.size)
