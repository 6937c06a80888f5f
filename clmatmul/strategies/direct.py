"""Register tiles that are fed without local memory. See templates/gemm/direct.cl.mako."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from clmatmul.core.description import Description
from clmatmul.core.dtypes import DType
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, View
from clmatmul.strategies.base import Traffic, parameter, vendors_tiles
from clmatmul.strategies.blocked import Blocked, TiledSide, Vectorised, shape
from clmatmul.strategies.costs import Costs
from clmatmul.strategies.layouts import Layout


class DirectCosts(Costs["Direct"]):
    gpu_penalty = 1.25  # without local memory, each wave waits for the caches
    has_plain_blocks = False

    def busy_share(self, product: Product) -> float:
        """A CPU skips the tiles that lie outside C."""
        kernel = self.kernel
        if kernel.device.kind != "cpu":
            return 1
        tiles = product.c.blocks(kernel.tile_m, kernel.tile_n)
        return tiles / (kernel.blocks(product) * kernel.work_items)


@dataclass(frozen=True, kw_only=True)
class Direct(Blocked):
    cost_model: ClassVar[type[Costs]] = DirectCosts

    prefetch: int = parameter(range(16))

    @classmethod
    def schedules(cls, device: Description) -> list[Params]:
        on_gpu = (2, 3), (1, 2), (1, 1), (1, 4), (0, 1), (0, 4), (0, 8), (2, 6), (3, 4), (3, 8)
        pairs = on_gpu if device.kind == "gpu" else ((0, 4), (0, 1), (1, 2))
        return [dict(prefetch=prefetch, unroll=unroll) for prefetch, unroll in pairs]

    @property
    def hints_cache(self) -> bool:
        """Whether the kernel asks for cache lines ahead of its loads."""
        return False

    def fragment_bytes(self, product: Product) -> int:
        """Each work-item of each wave that touches C loads both its fragments at every step."""
        m, n = self.sides
        tiles = product.c.blocks(m.panel, n.panel) * m.lanes * n.lanes
        return tiles * (m.tile + n.tile) * product.extent("k") * self.dtype.size


class RegisterCosts(DirectCosts):
    cpu_feed = 0.25


@dataclass(frozen=True, kw_only=True)
class Register(Direct, Vectorised):
    """From global memory in the linear layout: the control for the others."""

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


class TiledCosts(DirectCosts):
    cpu_feed = 1


@dataclass(frozen=True, kw_only=True)
class Tiled(Register):
    """From operands packed in panels: the fast path on a CPU."""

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


class ImageCosts(DirectCosts):
    gpu_feed = 4


@dataclass(frozen=True, kw_only=True)
class Image(Direct):
    """Through the texture unit."""

    name = "image"
    cost_model = ImageCosts
    fold = Layout.fold

    image: str = parameter(("2d", "buffer"))
    layout: str = parameter(("linear", "tiled"))

    @classmethod
    def refusal(cls, device: Description, precision: Precision) -> str | None:
        return super().refusal(device, precision) if device.images else "the device has no images"

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        # Some drivers allow buffer images only the 65,536 texels that the standard asks for.
        roomy = device.images is not None and device.images.buffer >= 2**24
        path: Params = dict(
            image="buffer" if roomy else "2d", layout="tiled" if roomy else "linear"
        )
        yield from (path | params for params in vendors_tiles(cls.name, device, precision))
        yield shape(32, 32, 4, 4, unroll=4, prefetch=1, **path)
        yield shape(4, 4, 4, 4, unroll=4, prefetch=1, **path)

    def packing(self, operand: str, view: View) -> Layout:
        side = self.side(operand)
        return Layout(side.panel, side.vector, tiled=self.layout == "tiled", image=self.image)

    def traffic(self, product: Product) -> Traffic:
        return Traffic(texture=self.fragment_bytes(product))
