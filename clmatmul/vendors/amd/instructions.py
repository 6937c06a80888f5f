"""AMD's matrix instructions, with the layouts that its Matrix Instruction Calculator gives."""

from dataclasses import dataclass
from typing import Any

from clmatmul.core.dtypes import BFLOAT, CHAR, DOUBLE, E4M3, E5M2, HALF, DType
from clmatmul.strategies.instruction import Fragment, Instruction


@dataclass(frozen=True)
class Builtin(Instruction):
    arguments: str = "{a}, {b}, {sums}"

    def call(self, a: str, b: str, sums: str) -> str:
        return f"__builtin_amdgcn_{self.name}({self.arguments.format(a=a, b=b, sums=sums)})"

    def on_vectors(self) -> str:
        return f"return {self.call('a', 'b', 'sum')};"


def _square(
    name: str, chips: str, factors: DType, k: int, operand: str, wave: int,
    count: int, along_k: str, row: str, **more: Any,
) -> Builtin:  # fmt: skip
    """16 x 16. A lane holds `count` steps of K in one row of A, and in one column of B."""
    a, b = Fragment(count, "lane % 16", along_k), Fragment(count, along_k, "lane % 16")
    sums = Fragment(16 * 16 // wave, row, "lane % 16")
    return Builtin(name, chips, factors, 16, 16, k, wave, operand, a, b, sums, **more)


def _mfma(name: str, chips: str, factors: DType, k: int, operand: str, **more: Any) -> Builtin:
    row = "lane / 16 + 4 * i" if factors is DOUBLE else "lane / 16 * 4 + i"
    along_k = f"lane / 16 * {k // 4} + i"
    more["arguments"] = "{a}, {b}, {sums}, 0, 0, 0"  # no lanes are exchanged
    return _square(f"mfma_{name}", chips, factors, k, operand, 64, k // 4, along_k, row, **more)


def _wmma(name: str, factors: DType, operand: str, *, rdna: int) -> Builtin:
    more: dict[str, Any] = dict(is_inexact=True)  # RDNA 4's are not known to be better than 3's
    if factors is CHAR:
        more["arguments"] = "true, {a}, true, {b}, {sums}, false"  # signed, and sums wrap around
    if rdna == 3:  # both halves of a wave supply all of K
        name, chips, layout = f"wmma_{name}_w32", "gfx11[05].", (16, "i", "lane / 16 + 2 * i")
    else:  # they take turns, 8 bytes at a time
        run = 8 // factors.size
        along_k = f"i / {run} * {2 * run} + lane / 16 * {run} + i % {run}"
        name, chips, layout = f"wmma_{name}_w32_gfx12", "gfx120.", (8, along_k, "lane / 16 * 8 + i")
    return _square(name, chips, factors, 16, operand, 32, *layout, **more)


MFMA = (
    _mfma("f32_16x16x16f16", "gfx908|gfx942|gfx950", HALF, 16, "half4"),
    _mfma("f32_16x16x16f16", "gfx90a", HALF, 16, "half4", flushes_subnormals=True),
    _mfma("f32_16x16x8bf16", "gfx908", BFLOAT, 8, "short2"),
    _mfma("f32_16x16x16bf16_1k", "gfx90a|gfx942|gfx950", BFLOAT, 16, "short4"),
    _mfma("f64_16x16x4f64", "gfx90a|gfx942|gfx950", DOUBLE, 4, "double"),
    _mfma("i32_16x16x16i8", "gfx908|gfx90a", CHAR, 16, "int"),
    _mfma("i32_16x16x32_i8", "gfx942|gfx950", CHAR, 32, "long"),
    # gfx942's float8 types (FNUZ) are not ours: the same bits mean other numbers.
    _mfma("f32_16x16x32_fp8_fp8", "gfx950", E4M3, 32, "long"),
    _mfma("f32_16x16x32_bf8_bf8", "gfx950", E5M2, 32, "long"),
)
WMMA = (
    _wmma("f32_16x16x16_f16", HALF, "half16", rdna=3),
    _wmma("f32_16x16x16_bf16", BFLOAT, "short16", rdna=3),
    _wmma("i32_16x16x16_iu8", CHAR, "int4", rdna=3),
    _wmma("f32_16x16x16_f16", HALF, "half8", rdna=4),
    _wmma("f32_16x16x16_bf16", BFLOAT, "short8", rdna=4),
    _wmma("i32_16x16x16_iu8", CHAR, "int2", rdna=4),
    _wmma("f32_16x16x16_fp8_fp8", E4M3, "int2", rdna=4),
    _wmma("f32_16x16x16_bf8_bf8", E5M2, "int2", rdna=4),
)
