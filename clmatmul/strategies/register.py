"""A register tile fed from global memory in the linear layout: the control for the others."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, View
from clmatmul.strategies.base import Traffic, vendors_tiles
from clmatmul.strategies.blocked import TiledSide, Vectorised, shape
from clmatmul.strategies.costs import Costs
from clmatmul.strategies.direct import Direct, DirectCosts
from clmatmul.strategies.layouts import Layout


class RegisterCosts(DirectCosts):
    cpu_feed = 0.25


@dataclass(frozen=True, kw_only=True)
class Register(Direct, Vectorised):
    name = "register"
    cost_model: ClassVar[type[Costs]] = RegisterCosts
    broadcasts_global = True

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        portable = (shape(side, side, 4, 4, unroll=4, prefetch=1) for side in (32, 4))
        for params in *vendors_tiles("register", device, precision), *portable:
            yield {"vector": precision.inputs.texel, **params}

    @property
    def hints_cache(self) -> bool:
        """With narrower vectors, a CPU's own prefetcher keeps up."""
        return self.device.kind == "cpu" and self.device.vector_bytes == 64

    def packing(self, operand: str, view: View) -> Layout | None:
        side = self.side(operand)
        whole_panels = view.cols % side.panel == 0
        if view.holds(self.dtype) and whole_panels and view.has_vector_rows(side.vector):
            return None
        return self._layout(side)

    def layouts(self, product: Product) -> tuple[Layout | None, ...]:
        return tuple(map(self._layout, self.sides))

    def _layout(self, side: TiledSide) -> Layout:
        return Layout(side.panel, side.vector)

    def traffic(self, product: Product) -> Traffic:
        return Traffic(cached=self.fragment_bytes(product))
