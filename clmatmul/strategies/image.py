"""A register tile fed through the texture unit."""

from collections.abc import Iterator
from dataclasses import dataclass

from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, View
from clmatmul.strategies.base import Traffic, parameter
from clmatmul.strategies.blocked import shape
from clmatmul.strategies.direct import Direct
from clmatmul.strategies.layouts import Layout
from clmatmul.vendors.amd import tiles as amd


@dataclass(frozen=True, kw_only=True)
class Image(Direct):
    name = "image"
    gpu_feed = 4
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
        if device.kind == "cpu":
            yield shape(64, 64, 16, 16, unroll=1, prefetch=0, **path)
        elif device.maker == "nvidia" and precision.is_double:
            yield shape(64, 128, 8, 8, unroll=6, prefetch=2, **path)
        elif device.maker == "nvidia":
            yield shape(128, 128, 16, 8, unroll=4, prefetch=3, **path)
        elif device.maker == "amd":
            yield from (path | params for params in amd.direct(device, precision))
        yield shape(32, 32, 4, 4, unroll=4, prefetch=1, **path)
        yield shape(4, 4, 4, 4, unroll=4, prefetch=1, **path)

    def packing(self, operand: str, view: View) -> Layout:
        side = self.side(operand)
        return Layout(side.panel, side.vector, tiled=self.layout == "tiled", image=self.image)

    def traffic(self, product: Product) -> Traffic:
        return Traffic(texture=self.fragment_bytes(product))
