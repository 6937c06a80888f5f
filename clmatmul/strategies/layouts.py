"""The layouts that operands are packed into, and the memory that each needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar

from clmatmul.core.description import Description
from clmatmul.core.dtypes import DType
from clmatmul.core.views import View, ceil_div, dense_strides, round_up

WORKSPACE = "workspace"  # the memory of `Strategy.workspace`


@dataclass(frozen=True)
class Scratch:
    """Temporary memory: a buffer of `width` elements, or an image of `width` by `height` texels."""

    dtype: DType
    width: int
    height: int = 1
    image: str = ""
    floats: bool = False  # as in `Layout`
    zeroed: bool = False  # when it is allocated

    @property
    def nbytes(self) -> int:
        return self.width * self.height * (self.dtype.texel if self.image else 1) * self.dtype.size

    def holds(self, other: "Scratch") -> bool:
        if not (self.image or other.image):
            return self.nbytes >= other.nbytes
        same_kind = replace(self, width=other.width, height=other.height) == other
        return same_kind and self.width >= other.width and self.height >= other.height

    def joined(self, other: "Scratch") -> "Scratch":
        if not (self.image or other.image):
            return self if self.holds(other) else other
        width, height = max(self.width, other.width), max(self.height, other.height)
        return replace(self, width=width, height=height)


@dataclass(frozen=True)
class Layout:
    """Rows padded with zeros to whole panels of `panel` columns, aligned to `vector` elements.

    A linear layout keeps each row in one piece. A tiled one keeps each panel in one piece: its
    view's row stride holds inside a panel, and its column stride from one panel's start to another.
    """

    panel: int
    vector: int
    tiled: bool = False
    image: str = ""  # "2d", "buffer", or "" for plain memory
    along_k: bool = False  # whether it is the transpose that is laid out so
    floats: bool = False  # whether a 2D image is for read_imagef, rather than holding raw bits

    fold: ClassVar[int] = 2048  # texels in a line of a tiled 2D image: the least a device allows

    @staticmethod
    @cache
    def rows_of(vector: int, along_k: bool = False) -> "Layout":
        """Linear, and padded to no more than whole vectors."""
        return Layout(vector, vector, along_k=along_k)

    def view(self, source: View, memory: str, dtype: DType) -> View:
        """Where `source` lies once packed. A matrix that is broadcast is packed once."""
        if self.along_k:
            return self._across(source.transposed(), memory, dtype).transposed()
        return self._across(source, memory, dtype)

    def _across(self, source: View, memory: str, dtype: DType) -> View:
        rows, cols = source.rows, round_up(source.cols, self.panel)
        strides = (self.panel, rows) if self.tiled else (cols, 1)
        if not source.batch:
            return View(memory, dtype, (rows, cols), strides)
        steps = dense_strides(source.once().batch, rows * cols)
        batch_strides = (
            step if stride else 0 for step, stride in zip(steps, source.strides, strict=False)
        )
        return View(memory, dtype, (*source.batch, rows, cols), (*batch_strides, *strides))

    def elements(self, source: View) -> int:
        """Those of `view`, without the time that it takes to make one."""
        line = source.rows if self.along_k else source.cols
        return source.elements // line * round_up(line, self.panel)

    def scratch(self, packed: View) -> Scratch:
        elements = packed.elements
        if not self.image:
            return Scratch(packed.dtype, elements)
        texels = elements // packed.dtype.texel
        if self.image == "buffer":
            return Scratch(packed.dtype, texels, image=self.image)
        width = self.fold if self.tiled else packed.cols // packed.dtype.texel
        return Scratch(packed.dtype, width, ceil_div(texels, width), self.image, self.floats)


def share_a_launch(device: Description, packs: Sequence[tuple[Layout, View]]) -> bool:
    """Whether one launch packs both these operands. It saves as much as a short product takes."""
    if len(packs) != 2 or device.kind != "gpu":
        return False
    (one, view), (other, other_view) = packs
    is_plain = not (one.image or view.expansion or other_view.expansion)
    kinds = {(each.panel, each.vector, each.tiled, each.image) for each in (one, other)}
    return is_plain and len(kinds) == 1 and view.dtype is other_view.dtype


def for_coalescing(operand: str, view: View, dtype: DType) -> Layout | None:
    """For a kernel whose neighbouring work-items read b's columns one each, and a at any stride."""
    coalesces = operand == "a" or view.cols == 1 or view.strides[-1] == 1
    return None if coalesces and view.holds(dtype) else Layout.rows_of(dtype.texel)
