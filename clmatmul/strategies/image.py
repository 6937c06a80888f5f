"""A register tile fed through the texture unit."""

from collections.abc import Iterator
from dataclasses import dataclass

from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, View
from clmatmul.strategies.base import Traffic, parameter, vendors_tiles
from clmatmul.strategies.blocked import shape
from clmatmul.strategies.direct import Direct, DirectCosts
from clmatmul.strategies.layouts import Layout


class ImageCosts(DirectCosts):
    gpu_feed = 4


@dataclass(frozen=True, kw_only=True)
class Image(Direct):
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
