"""What the matrix-core kernels of all makers share."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from clmatmul.core.records import Params
from clmatmul.core.views import Product, View, round_up
from clmatmul.strategies.base import Constraints, Strategy, parameter, split_k_parameter
from clmatmul.strategies.layouts import Layout

PIECE_BYTES = 16  # the widest copy, which needs rows aligned to it


@dataclass(frozen=True, kw_only=True)
class TensorKernel(Strategy):
    """A work-item's tile is its share of the wave's sums."""

    name = "tensor"
    uses_matrix_cores = True
    broadcasts_local = False
    line_bytes: ClassVar[int]  # of K, in one column of a slab

    split_k: int = split_k_parameter()
    tile_m: int = parameter(range(1, 129))
    tile_n: int = parameter(range(1, 129))
    stages: int = parameter(range(2, 17))
    instruction: str = parameter(("wgmma", "mma", "mfma", "wmma"))
    gather: str = parameter(("launch", "inside"), default="launch")
    align: str = parameter(("none", "a", "b"), default="none")

    @classmethod
    def _shapes(cls, instruction: str, *shapes: tuple[int, int, int, int, int]) -> Iterator[Params]:
        for values in shapes:
            names = ("block_m", "block_n", "tile_m", "tile_n", "stages")
            yield {**dict(zip(names, values, strict=True)), "instruction": instruction}

    @cached_property
    def piece(self) -> int:
        return PIECE_BYTES // self.dtype.size

    @cached_property
    def slab_depth(self) -> int:
        return self.line_bytes // self.dtype.size

    @property
    def slab_bytes(self) -> int:
        return self.stages * (self.block_m + self.block_n) * self.line_bytes

    @property
    def tiles(self) -> int:
        return (self.block_m // self.tile_m) * (self.block_n // self.tile_n)

    @property
    def work_items(self) -> int:
        return self.tiles

    @property
    def flops_per_element(self) -> float:
        return 8 if self.precision.is_double else 32

    @property
    @abstractmethod
    def local_bytes(self) -> int: ...

    @property
    @abstractmethod
    def local_limit(self) -> int: ...

    @property
    def sum_registers(self) -> int:
        return self.tile_m * self.tile_n * self.precision.sums.size // 4

    @property
    @abstractmethod
    def other_registers(self) -> int: ...

    @property
    @abstractmethod
    def register_limit(self) -> int: ...

    def constraints(self) -> Constraints:
        yield from super().constraints()
        yield (
            self.gather == "launch" or self.instruction == "wgmma",
            "gather=inside is only for wgmma",
        )
        sums, others = self.sum_registers, self.other_registers
        yield (
            sums + others <= self.register_limit,
            f"a tile of {self.tile_m}x{self.tile_n} takes {sums} registers and needs {others} "
            f"more, and {self.work_items} work-items get {self.register_limit} each",
        )
        yield (
            self.local_bytes <= self.local_limit,
            f"{self.stages} stages of this block need {self.local_bytes} bytes of local memory, "
            f"and the device has {self.local_limit}",
        )

    @property
    def gathers_itself(self) -> bool:
        return self.gather == "inside"

    def copy_width(self, view: View) -> int:
        """The elements in each copy from a row, or 0 if the rows cannot be copied as they lie."""
        piece = PIECE_BYTES // view.dtype.size
        return piece if view.has_vector_rows(piece) else 0

    @property
    def reads_across(self) -> bool:
        """Whether an operand may also be contiguous along M or N, rather than along K."""
        return self.dtype.size > 1  # no instruction transposes bytes

    @property
    def reading(self) -> Hashable:
        return type(self), self.precision, self.align

    def line_alignment(self, view: View) -> int:
        """The bytes, up to a whole line, on a multiple of which every line of its slabs starts."""
        return math.gcd(max(view.strides[-2:]), view.offset, self.slab_depth) * self.dtype.size

    def straddles(self, view: View) -> bool:
        """Whether some lines of its slabs span two of the cache's, which are slower to copy."""
        return self.line_alignment(view) < self.line_bytes

    def packing(self, operand: str, view: View) -> Layout | None:
        can_copy = view.holds(self.dtype) and (
            self.copy_width(view.transposed()) or (self.reads_across and self.copy_width(view))
        )
        if can_copy and not (self.align == operand and self.straddles(view)):
            return None
        # Keep the way it lies, unless that would pad a short side to many times its size.
        if min(view.rows, view.cols) < self.slab_depth:
            along_k = view.rows > view.cols
        else:
            along_k = abs(view.strides[-2]) < abs(view.strides[-1])
        return Layout(self.slab_depth, self.piece, along_k=along_k or not self.reads_across)

    def layouts(self, product: Product) -> tuple[Layout, ...]:
        return tuple(
            Layout.rows_of(along or self.copy_width(view), along_k=along > 0)
            for view in (product.a, product.b)
            for along in [self.copy_width(view.transposed())]
        )

    def access_pattern(self, product: Product) -> str:
        return "straddling" if self.straddles(product.a) or self.straddles(product.b) else ""

    def slab_traffic(self, product: Product, columns: int) -> int:
        """The bytes in `columns` columns of every slab of every block."""
        depth = round_up(product.extent("k"), self.slab_depth)
        return self.blocks(product) * depth * columns * self.dtype.size
