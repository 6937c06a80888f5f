"""One element of C per work-item."""

import math
from collections.abc import Iterator

from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, View
from clmatmul.strategies.base import Strategy, Traffic, vendors_tiles
from clmatmul.strategies.costs import Costs
from clmatmul.strategies.layouts import Layout, for_coalescing


class NaiveCosts(Costs["Naive"]):
    cpu_feed = 0.1
    gpu_feed = 4


class Naive(Strategy):
    name = "naive"
    cost_model = NaiveCosts

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        yield from vendors_tiles(cls.name, device, precision)
        yield dict(block_m=4, block_n=16)
        yield dict(block_m=1, block_n=1)

    def packing(self, operand: str, view: View) -> Layout | None:
        return for_coalescing(operand, view, self.dtype)

    def traffic(self, product: Product) -> Traffic:
        terms = math.prod(product.c.shape) * product.extent("k")
        return Traffic(cached=2 * terms * self.dtype.size)
