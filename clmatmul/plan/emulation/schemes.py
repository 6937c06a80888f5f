"""The two ways to cut a wide number into narrow parts, and where those parts lie in memory."""

import math
from dataclasses import dataclass, replace

from clmatmul.core.dtypes import DOUBLE, FLOAT, DType
from clmatmul.core.precisions import FLOAT16_PAIRS, INT8_REMAINDERS, Precision
from clmatmul.core.views import Product, View, round_up
from clmatmul.plan.emulation.moduli import MODULI
from clmatmul.strategies.layouts import Layout

LINE_BYTES = 128  # K is padded to this much of each part, so that every copy is aligned
_LINE_RECORD_BYTES = 40  # at most, for a line's scale and what the survey finds
_FEW_SUMS, _PIECES_OF_FEW_SUMS, _SHORTEST_PIECE = 64, 4, 1024
# The most that digits which scaling cuts off may cost, in units of rounding of |A| @ |B|.
MOST_LOSS = 4


@dataclass(frozen=True)
class SplitScheme:
    """A line is a row of A or a column of B. Each is scaled by a power of two of its own."""

    narrow: Precision
    products: int  # of narrow numbers, for each wide one
    # Of a line's largest element. Outside it, a scale, a square or a sum could leave the type.
    exponents: range
    depth: int  # the most of K in one piece. The survey's counts fit 32 bits up to 2^16.
    planes: tuple[int, ...] = ()  # a further batch axis, if each product has matrices of its own

    @property
    def wide(self) -> DType:
        assert self.narrow.emulates
        return self.narrow.emulates

    @property
    def chunk(self) -> int:
        """The steps of K whose parts fill one line of memory each."""
        return LINE_BYTES // self.narrow.inputs.size

    def piece_depth(self, whole: Product) -> int:
        """The most of K in one piece of this real product.

        A native kernel's errors may happen to cancel in a few sums, and it adds a lone row or
        column in short runs. To be as good there, the roundings of several pieces average out.
        """
        c = whole.c
        if self.planes or (min(c.rows, c.cols) > 1 and math.prod(c.shape) >= _FEW_SUMS):
            return self.depth
        return min(self.depth, max(_SHORTEST_PIECE, whole.extent("k") // _PIECES_OF_FEW_SUMS))

    def parts_of(self, source: View, memory: str, parts: int) -> View:
        """Where an operand lies once it is split, with `parts` for each element in a plane."""
        shape = (
            *source.batch,
            *self.planes,
            parts * round_up(source.rows, self.chunk),
            source.cols,
        )
        strides = (*source.strides[:-2], *(1 for _ in self.planes), 1, 1)
        layout = Layout.rows_of(self.chunk, along_k=True)
        return layout.view(
            replace(source, shape=shape, strides=strides), memory, self.narrow.inputs
        )

    def scales_of(self, source: View, memory: str) -> View:
        """One for each line: what undoes its scaling."""
        return Layout.rows_of(1).view(source.part(-2, 0, 1), memory, self.wide)

    def narrowed(self, product: Product, parts: int) -> Product:
        """What the narrow kernel multiplies. It shares its memory with the native kernel's."""
        a, b = (self.parts_of(getattr(product, name), f"packed {name}", parts) for name in "ab")
        c = product.c
        if self.planes:
            shape = (*c.batch, *self.planes, c.rows, c.cols)
            stack = replace(c, shape=shape, strides=(1,) * len(shape))
            c = Layout.rows_of(16).view(stack, "parts", self.narrow.result)
        return Product(a, b, c, product.continues)

    def scratch_bytes(self, name: str, narrow: Product) -> int:
        """For "a", "b" or "c" of a narrowed product."""
        view: View = getattr(narrow, name)
        if name == "c":
            return view.nbytes if self.planes else 0
        lines = view.elements // (view.rows * math.prod(self.planes))
        return view.nbytes + lines * _LINE_RECORD_BYTES


SCHEMES = {
    # A longer float32 sum would round more than a native kernel that splits K.
    FLOAT: SplitScheme(FLOAT16_PAIRS, 3, range(-80, 48), depth=2**13),
    # A sum of int8 products then stays within 2^30.
    DOUBLE: SplitScheme(
        INT8_REMAINDERS, len(MODULI), range(-480, 480), 2**16, planes=(len(MODULI),)
    ),
}
