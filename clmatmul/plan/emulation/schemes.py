"""The ways to cut a wide number into narrow parts, and where those parts lie in memory."""

import math
from dataclasses import dataclass, replace

from clmatmul.core.dtypes import DOUBLE, FLOAT, DType
from clmatmul.core.precisions import FLOAT16_PAIRS, INT8_REMAINDERS, Precision
from clmatmul.core.views import Product, View, round_up
from clmatmul.plan.emulation.moduli import COMPLEX, REAL, Moduli
from clmatmul.plan.emulation.verdicts import SQUARE
from clmatmul.strategies.layouts import Layout

LINE_BYTES = 128  # K is padded to this much of each part, so that every copy is aligned
# At most, for a line's scale and what the survey finds. It reports on several lines at once.
_LINE_RECORD_BYTES, _LINES_IN_REPORT = 72, 16
_FEW_SUMS, _PIECES_OF_FEW_SUMS, _SHORTEST_PIECE = 64, 4, 1024
# The most that digits which scaling cuts off may cost, in units of rounding of |A| @ |B|.
MOST_LOSS = 4


@dataclass(frozen=True)
class SplitScheme:
    """A line is a row of A or a column of B. Each is scaled by a power of two of its own."""

    narrow: Precision
    # Of a line's largest element. Outside it, a scale, a square or a sum could leave the type.
    exponents: range
    depth: int  # the most of K in one piece. The survey's counts fit 32 bits up to 2^16.
    sampling: int  # the guard may look at one step of K in so many
    moduli: Moduli | None = None

    @property
    def is_complex(self) -> bool:
        """Whether it takes complex numbers whole. Any other multiplies `Product.real`."""
        return bool(self.moduli and self.moduli.is_complex)

    @property
    def planes(self) -> tuple[int, ...]:
        """A further batch axis, if each narrow product has matrices of its own."""
        return (len(self.moduli.of_planes),) if self.moduli else ()

    @property
    def products(self) -> float:
        """Of narrow numbers, for each wide real one. A complex product has four of those."""
        return self.planes[0] / (4 if self.is_complex else 1) if self.planes else 3

    @property
    def square_cols(self) -> int:
        """The real numbers across a square of the guard's."""
        return SQUARE * (1 + self.is_complex)

    @property
    def wide(self) -> DType:
        assert self.narrow.emulates
        return self.narrow.emulates

    @property
    def chunk(self) -> int:
        """The steps of K whose parts fill one line of memory each."""
        return LINE_BYTES // self.narrow.inputs.size

    def whole(self, product: Product) -> Product:
        """The product of the numbers that it cuts."""
        return product if self.is_complex else product.real

    def lines(self, product: Product) -> tuple[View, View]:
        """A and B as real numbers. Those of a complex one follow each other along K."""
        a, b = product.real.a, product.real.b
        return a, product.b.transposed().as_parts().transposed() if self.is_complex else b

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
        matrices = view.elements // (view.rows * view.cols * math.prod(self.planes))
        lines = matrices * round_up(view.cols, _LINES_IN_REPORT)
        return view.nbytes + lines * _LINE_RECORD_BYTES


SCHEMES = {
    # A longer float32 sum would round more than a native kernel that splits K.
    FLOAT: SplitScheme(FLOAT16_PAIRS, range(-80, 48), depth=2**13, sampling=16),
    # A sum of int8 products then stays within 2^30.
    DOUBLE: SplitScheme(INT8_REMAINDERS, range(-480, 480), depth=2**16, sampling=8, moduli=REAL),
}
# Its smaller moduli need sums within 2^28: see templates/lib/finish.cl.mako.
_COMPLEX_DOUBLE = replace(SCHEMES[DOUBLE], depth=2**15, moduli=COMPLEX)


def scheme_for(wide: DType, is_complex: bool) -> SplitScheme:
    return _COMPLEX_DOUBLE if is_complex and wide is DOUBLE else SCHEMES[wide]
