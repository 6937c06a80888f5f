"""The matrix cores. `instruction` picks one of the vendors' kernels, each with its own rules."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import ClassVar, TypeVar

from clmatmul.core.description import Description
from clmatmul.core.dtypes import FLOAT, TFLOAT, DType
from clmatmul.core.errors import Unsuitable
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.vendor import vendor_of, vendors
from clmatmul.core.views import Product, View, ceil_div, round_up
from clmatmul.strategies import base
from clmatmul.strategies.base import Allowed, Constraints, Overrides, Strategy, parameter
from clmatmul.strategies.costs import Costs
from clmatmul.strategies.instruction import Instruction
from clmatmul.strategies.layouts import Layout

PIECE_BYTES = 16  # the widest copy, which needs rows aligned to it

Kernel = TypeVar("Kernel", bound="TensorKernel", covariant=True)


class TensorCosts(Costs[Kernel]):
    @property
    def flops_per_element(self) -> float:
        return 8 if self.kernel.precision.is_double else 32

    @property
    def reading(self) -> Hashable:
        kernel = self.kernel
        return type(kernel), kernel.precision, kernel.align

    def access_pattern(self, product: Product) -> str:
        return "straddling" if any(map(self.kernel.straddles, (product.a, product.b))) else ""


@dataclass(frozen=True, kw_only=True)
class TensorKernel(Strategy):
    """A work-item's tile is its share of the wave's sums."""

    name = "tensor"
    cost_model: ClassVar[type[Costs]] = TensorCosts
    uses_matrix_cores = True
    broadcasts_local = False
    family: ClassVar[str]  # its value of `instruction`
    opcodes: ClassVar[Sequence[Instruction]]
    needs: ClassVar[str]  # what a device with none of them is told
    may_be_refused: ClassVar[bool] = False  # by a sound driver, so that its row is only skipped
    can_gather: ClassVar[bool] = False

    split_k: int = base.split_k_parameter()
    tile_m: int = parameter(range(1, 129))
    tile_n: int = parameter(range(1, 129))
    stages: int = parameter(range(2, 17))
    instruction: str = parameter(())
    gather: str = parameter(("launch", "inside"), default="launch")
    align: str = parameter(("none", "a", "b"), default="none")

    @classmethod
    def allowed(cls) -> Allowed:
        return super().allowed() | {"instruction": tuple(matrix_kernels())}

    @classmethod
    def opcodes_on(cls, device: Description) -> dict[DType, Instruction]:
        """By the type of their factors."""
        return {each.factors: each for each in cls.opcodes if each.is_on(device)}

    @classmethod
    def refusal(cls, device: Description, precision: Precision) -> str | None:
        if not (opcodes := cls.opcodes_on(device)):
            return cls.needs
        if precision.multiply is FLOAT and TFLOAT in opcodes:
            return "matrix cores round float32 to TF32, which --dtype tf32 asks for"
        if precision.multiply not in opcodes:
            *others, last = map(str, opcodes)
            lack = f"{cls.family} has no {precision.multiply} on this device"
            return f"{lack}: it takes only {', '.join(others)} and {last}"
        if device.wave != (wave := opcodes[precision.multiply].wave):
            return f"the kernel needs waves of {wave}, and the driver runs {device.wave}"
        return "the device has no float64" if precision.is_double and not device.float64 else None

    @cached_property
    def opcode(self) -> Instruction:
        return self.opcodes_on(self.device)[self.precision.multiply]

    @classmethod
    def _shapes(cls, *shapes: tuple[int, int, int, int, int]) -> Iterator[Params]:
        for values in shapes:
            names = ("block_m", "block_n", "tile_m", "tile_n", "stages")
            yield {**dict(zip(names, values, strict=True)), "instruction": cls.family}

    @classmethod
    def to_spare_packing(cls, precision: Precision, product: Product) -> Params:
        """Other parameters, if they can read as it lies an operand that the usual ones pack."""
        return {}

    @cached_property
    def piece(self) -> int:
        return PIECE_BYTES // self.dtype.size

    @property
    @abstractmethod
    def line_bytes(self) -> int:
        """Of K, in one column of a slab."""

    @cached_property
    def slab_depth(self) -> int:
        return self.line_bytes // self.dtype.size

    @property
    def local_stages(self) -> int:
        """Those of the stages that lie in local memory."""
        return self.stages

    @property
    def slab_bytes(self) -> int:
        return self.local_stages * (self.block_m + self.block_n) * self.line_bytes

    @property
    def local_bytes(self) -> int:
        return self.slab_bytes

    @property
    def sum_registers(self) -> int:
        return self.tile_m * self.tile_n * self.precision.sums.size // 4

    @property
    @abstractmethod
    def other_registers(self) -> int: ...

    @property
    def register_limit(self) -> int:
        """Each quarter of a compute unit has 512 for a lane of each of its waves."""
        return 512 // ceil_div(self.work_items, 4 * self.device.wave)

    def constraints(self) -> Constraints:
        yield from super().constraints()
        yield (
            self.gather == "launch" or self.can_gather,
            f"with {self.instruction}, gather must be launch",
        )
        sums, others = self.sum_registers, self.other_registers
        yield (
            sums + others <= self.register_limit,
            f"a tile of {self.tile_m}x{self.tile_n} takes {sums} registers and needs {others} "
            f"more, and {self.work_items} work-items get {self.register_limit} each",
        )
        yield self.fits_local(f"{self.stages} stages of this block need", self.local_bytes)

    def copy_width(self, view: View) -> int:
        """The elements in each copy from a row, or 0 if the rows cannot be copied as they lie."""
        piece = PIECE_BYTES // view.dtype.size
        return piece if view.has_vector_rows(piece) else 0

    @property
    def reads_across(self) -> bool:
        """Whether an operand may also be contiguous along M or N, rather than along K."""
        return self.dtype.size > 1  # no instruction transposes bytes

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

    def slab_traffic(self, product: Product, columns: int) -> int:
        """The bytes in `columns` columns of every slab of every block."""
        depth = round_up(product.extent("k"), self.slab_depth)
        return self.blocks(product) * depth * columns * self.dtype.size


@cache
def matrix_kernels() -> dict[str, type[TensorKernel]]:
    return {kernel.family: kernel for each in vendors().values() for kernel in each.matrix_kernels}


def best_kernel(device: Description, precision: Precision) -> type[TensorKernel] | None:
    """The first that the device can run, or else the one whose refusal says the most."""
    own = [kernel for kernel in vendor_of(device).matrix_kernels if kernel.opcodes_on(device)]
    able = (kernel for kernel in own if not kernel.refusal(device, precision.real))
    return next(able, own[-1] if own else None)


def _no_cores() -> str:
    makers = (each for each in vendors().values() if each.matrix_kernels)
    return "needs matrix cores: " + ", or ".join(f"{v.title}'s {v.matrix_chips}" for v in makers)


class Tensor(TensorKernel):
    """The registry's entry, which is never itself made."""

    @classmethod
    def refusal(cls, device: Description, precision: Precision) -> str | None:
        kernel = best_kernel(device, precision)
        return kernel.refusal(device, precision.real) if kernel else _no_cores()

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        if kernel := best_kernel(device, precision):
            yield from kernel.candidates(device, precision.real)

    @classmethod
    def configure(
        cls, device: Description, precision: Precision, overrides: Overrides | None = None
    ) -> Strategy:
        base.check_values(cls.name, cls.allowed(), overrides := overrides or {})
        named = matrix_kernels().get(str(overrides.get("instruction")))
        if not (kernel := named or best_kernel(device, precision)):
            raise Unsuitable(_no_cores())
        return kernel.configure(device, precision, overrides)
