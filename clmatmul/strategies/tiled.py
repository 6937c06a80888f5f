"""The register strategy on operands packed in panels: the fast path on a CPU."""

from dataclasses import dataclass

from clmatmul.strategies.layouts import Layout
from clmatmul.strategies.register import Register
from clmatmul.views import View


@dataclass(frozen=True, kw_only=True)
class Tiled(Register):
    name = "tiled"
    cpu_feed = 1

    @property
    def foresees(self) -> bool:
        """With narrower vectors, a CPU's own prefetcher keeps up."""
        return self.device.kind == "cpu" and self.device.vector_bytes == 64

    def packing(self, operand: str, view: View) -> Layout:
        side = self.side(operand)
        return Layout(side.panel, side.vector, tiled=True)
