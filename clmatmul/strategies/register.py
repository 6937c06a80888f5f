"""A register tile fed from global memory in the linear layout: the control for the others."""

from collections.abc import Iterator
from dataclasses import dataclass

from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, View
from clmatmul.strategies.base import Traffic
from clmatmul.strategies.blocked import TiledSide, Vectorised, cpu_vector, shape
from clmatmul.strategies.direct import Direct
from clmatmul.strategies.layouts import Layout
from clmatmul.vendors.amd import tiles as amd


@dataclass(frozen=True, kw_only=True)
class Register(Direct, Vectorised):
    name = "register"
    cpu_feed = 0.25
    broadcasts_global = True

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        vector = precision.inputs.texel
        if device.kind == "cpu":
            # Two vectors a row, and as many rows as leave registers for the operands.
            vector = cpu_vector(device, precision)
            rows = 12 if device.vector_bytes == 64 else 6
            yield shape(96, 256, rows, 2 * vector, vector=vector, unroll=4, prefetch=0)
        elif device.maker == "nvidia" and precision.is_double:
            yield shape(64, 128, 8, 8, vector=vector, unroll=6, prefetch=2)
        elif device.maker == "nvidia":
            yield shape(128, 128, 16, 8, vector=vector, unroll=4, prefetch=3)
        elif device.maker == "amd":
            yield from ({"vector": vector} | params for params in amd.direct(device, precision))
        yield shape(32, 32, 4, 4, vector=precision.inputs.texel, unroll=4, prefetch=1)
        yield shape(4, 4, 4, 4, vector=precision.inputs.texel, unroll=4, prefetch=1)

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
