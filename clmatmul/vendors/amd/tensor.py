"""Matrix cores on AMD's cards: mfma on CDNA, wmma on RDNA. See templates/amd/tensor.cl.mako."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from clmatmul.core.description import Description
from clmatmul.core.dtypes import BFLOAT, CHAR, DOUBLE, E4M3, E5M2, HALF, DType
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, ceil_div
from clmatmul.strategies.base import Constraints, Traffic
from clmatmul.strategies.tensor.base import PIECE_BYTES, TensorKernel
from clmatmul.vendors.chips import has_amd_driver


class Builtin(NamedTuple):
    name: str
    operand: str  # its type
    elements: int  # in an operand
    interleaves_rows: bool = False  # whether a lane's sums lie in rows that are apart

    @property
    def depth(self) -> int:
        """The steps of K in one call."""
        return int(re.findall(r"16x16x(\d+)", self.name)[0])

    def call(self, a: str, b: str, sums: str) -> str:
        """C for it, given operands of its type."""
        arguments = [a, b, sums]
        if self.name.startswith("mfma"):
            arguments += "0", "0", "0"  # no lanes are exchanged
        elif "_iu8" in self.name:
            arguments = ["true", a, "true", b, sums, "false"]  # both signed, and sums wrap around
        return f"__builtin_amdgcn_{self.name}({', '.join(arguments)})"

    def parts(self, dtype: DType) -> list[str]:
        """The components of a piece that each call takes."""
        digits = "0123456789abcdef"[: PIECE_BYTES // dtype.size]
        return [f"s{part}" for part in re.findall("." * self.elements, digits)]


@dataclass(frozen=True, kw_only=True)
class AmdKernel(TensorKernel):
    """A wave holds 16 tiles side by side, in two or four rows."""

    line_bytes = 4 * PIECE_BYTES
    band = 8
    wave: ClassVar[int]
    builtins: ClassVar[Mapping[str, Mapping[DType, Builtin]]]  # by a pattern of the architecture
    needs: ClassVar[str]

    @classmethod
    def builtins_of(cls, device: Description) -> Mapping[DType, Builtin]:
        chips = (chip for chip in cls.builtins if re.fullmatch(chip, device.architecture))
        return cls.builtins.get(next(chips, ""), {})

    @classmethod
    def refusal(cls, device: Description, precision: Precision) -> str | None:
        if not (builtins := cls.builtins_of(device)):
            return cls.needs
        if not has_amd_driver(device):
            return f"only AMD's own driver (ROCm) can reach the matrix cores, not {device.platform}"
        if device.wave != cls.wave:
            return f"the kernel needs waves of {cls.wave}, and the driver runs {device.wave}"
        if precision.multiply not in builtins:
            *others, last = map(str, builtins)
            return f"the kernel for these matrix cores takes only {', '.join(others)} and {last}"
        return "the device has no float64" if precision.is_double and not device.float64 else None

    @property
    def builtin(self) -> Builtin:
        return self.builtins_of(self.device)[self.precision.multiply]

    @property
    def template(self) -> str:
        return "amd/tensor"

    @property
    def fragment_pieces(self) -> int:
        return ceil_div(self.builtin.elements, self.piece)

    @property
    def step_pieces(self) -> int:
        """Of a column, for all its lanes. On RDNA 3 they all need the same ones."""
        return self.fragment_pieces * self.builtin.depth // self.builtin.elements

    @property
    def half_run(self) -> int:
        """CDNA's instruction takes half a piece from each lane, so a piece holds both kinds."""
        return self.builtin.elements if self.builtin.elements < self.piece else self.builtin.depth

    @property
    def fragments_in_step(self) -> int:
        """Two where high and low halves lie in pieces of their own."""
        return 2 if self.precision.has_halves and self.half_run >= self.piece else 1

    @property
    def wave_m(self) -> int:
        return self.tile_m * self.wave // 16

    @property
    def wave_n(self) -> int:
        return self.tile_n * 16

    @property
    def local_limit(self) -> int:
        return self.device.local_bytes

    @property
    def local_bytes(self) -> int:
        return self.slab_bytes

    @property
    def other_registers(self) -> int:
        """For a step's fragments, the slab on its way, and addresses."""
        fragments = (self.wave_m + self.wave_n) // 16 * self.fragment_pieces
        fragments *= self.fragments_in_step
        return 4 * fragments + 6 * 4 * (self.block_m + self.block_n) // self.work_items + 32

    @property
    def least_waves(self) -> int:
        """On a SIMD: the compiler is told to leave registers for this many."""
        return 2 if self.sum_registers + self.other_registers <= 256 and self.resident > 1 else 1

    def constraints(self) -> Constraints:
        yield self.stages == 2, f"with {self.instruction}, stages ({self.stages}) must be 2"
        yield self.multiple_of("tile_m", 16 * 16 // self.wave, "a lane's sums in one instruction")
        yield self.multiple_of("block_m", self.wave_m, "a wave's rows")
        yield self.multiple_of("block_n", self.wave_n, "a wave's columns")
        for name in "block_m", "block_n":  # they share its copying
            yield self.multiple_of(name, self.work_items // 2, "half the work-items")
        yield from super().constraints()

    def traffic(self, product: Product) -> Traffic:
        """Columns past an edge are read too. On RDNA 3, both halves of a wave read everything."""
        columns = self.work_items // self.wave * (self.wave_m + self.wave_n) * self.fragment_pieces
        blocks = self.blocks(product)
        copied = self.block_m * product.a.rows + self.block_n * product.b.rows
        columns = columns * (self.wave // 16) // self.step_pieces
        return Traffic(
            local=self.slab_traffic(product, columns), cached=blocks * copied * self.dtype.size
        )


_CDNA_FLOAT16 = Builtin("mfma_f32_16x16x16f16", "half4", 4)
_CDNA_INT8 = Builtin("mfma_i32_16x16x16i8", "int", 4)
_CDNA2 = {
    HALF: _CDNA_FLOAT16,
    BFLOAT: Builtin("mfma_f32_16x16x16bf16_1k", "short4", 4),
    DOUBLE: Builtin("mfma_f64_16x16x4f64", "double", 1, interleaves_rows=True),
    CHAR: _CDNA_INT8,
}
# Its float8 types (FNUZ) are not ours: the same bits mean other numbers.
_CDNA3 = _CDNA2 | {CHAR: Builtin("mfma_i32_16x16x32_i8", "long", 8)}


@dataclass(frozen=True, kw_only=True)
class Mfma(AmdKernel):
    wave = 64
    needs = "mfma needs AMD's CDNA (gfx908, gfx90a, gfx942 or gfx950)"
    builtins: ClassVar = {
        "gfx908": {
            HALF: _CDNA_FLOAT16,
            BFLOAT: Builtin("mfma_f32_16x16x8bf16", "short2", 2),
            CHAR: _CDNA_INT8,
        },
        "gfx90a": _CDNA2,
        "gfx942": _CDNA3,
        "gfx950": {
            **_CDNA3,
            E4M3: Builtin("mfma_f32_16x16x32_fp8_fp8", "long", 8),
            E5M2: Builtin("mfma_f32_16x16x32_bf8_bf8", "long", 8),
        },
    }

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        # Two work-groups of the first fit in a compute unit, so one multiplies while one waits.
        larger = [] if precision.is_double else [(256, 128, 32, 4, 2)]
        return cls._shapes("mfma", (128, 128, 16, 4, 2), *larger, (64, 64, 8, 4, 2))

    @property
    def register_limit(self) -> int:
        """Each quarter of a compute unit has 512 for a lane of each of its waves."""
        return 512 // ceil_div(self.work_items, 4 * self.wave)

    @property
    def resident(self) -> int:
        waves = 4 * (512 // (self.sum_registers + self.other_registers))
        by_registers = waves * self.wave // self.work_items
        return max(1, min(by_registers, self.device.local_bytes // self.local_bytes))


@dataclass(frozen=True, kw_only=True)
class Wmma(AmdKernel):
    wave = 32
    needs = "wmma needs AMD's RDNA 3 or 4 (gfx11 or gfx12)"
    builtins: ClassVar = {
        "gfx11[05].": {
            HALF: Builtin("wmma_f32_16x16x16_f16_w32", "half16", 16, interleaves_rows=True),
            BFLOAT: Builtin("wmma_f32_16x16x16_bf16_w32", "short16", 16, interleaves_rows=True),
            CHAR: Builtin("wmma_i32_16x16x16_iu8_w32", "int4", 16, interleaves_rows=True),
        },
        "gfx120.": {
            HALF: Builtin("wmma_f32_16x16x16_f16_w32_gfx12", "half8", 8),
            BFLOAT: Builtin("wmma_f32_16x16x16_bf16_w32_gfx12", "short8", 8),
            CHAR: Builtin("wmma_i32_16x16x16_iu8_w32_gfx12", "int2", 8),
            E4M3: Builtin("wmma_f32_16x16x16_fp8_fp8_w32_gfx12", "int2", 8),
            E5M2: Builtin("wmma_f32_16x16x16_bf8_bf8_w32_gfx12", "int2", 8),
        },
    }

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        # RDNA 3's fragments take twice the registers.
        larger = [] if device.architecture.startswith("gfx11") else [(256, 128, 32, 4, 2)]
        return cls._shapes("wmma", (128, 128, 16, 4, 2), *larger, (64, 64, 16, 2, 2))

    @property
    def register_limit(self) -> int:
        return 256

    @property
    def resident(self) -> int:
        """The driver's unit is a pair: twice the local memory, and at least 4 x 1024 registers."""
        waves = 4 * (1024 // (self.sum_registers + self.other_registers))
        by_registers = waves * self.wave // self.work_items
        return max(1, min(by_registers, 2 * self.device.local_bytes // self.local_bytes))
