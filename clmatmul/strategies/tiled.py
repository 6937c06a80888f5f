"""The register strategy on operands packed in panels: the fast path on a CPU."""

from dataclasses import dataclass

from clmatmul.core.dtypes import DType
from clmatmul.core.views import View
from clmatmul.strategies.base import parameter
from clmatmul.strategies.blocked import TiledSide
from clmatmul.strategies.direct import DirectCosts
from clmatmul.strategies.layouts import Layout
from clmatmul.strategies.register import Register


class TiledCosts(DirectCosts):
    cpu_feed = 1


@dataclass(frozen=True, kw_only=True)
class Tiled(Register):
    name = "tiled"
    cost_model = TiledCosts

    widening: str = parameter(("reading", "packing"), default="reading")  # of 16-bit elements

    @property
    def dtype(self) -> DType:
        """A CPU would spend longer on widening 8-bit elements at every step than on multiplying."""
        inputs = self.precision.inputs
        is_early = self.widening == "packing" or (self.device.kind == "cpu" and inputs.size == 1)
        return inputs.widened if is_early else inputs

    def packing(self, operand: str, view: View) -> Layout:
        return self._layout(self.side(operand))

    def _layout(self, side: TiledSide) -> Layout:
        return Layout(side.panel, side.vector, tiled=True)
