"""NVIDIA's matrix instructions, with the layouts of its "Parallel Thread Execution ISA"."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from clmatmul.core.dtypes import BFLOAT, CHAR, DOUBLE, E4M3, E5M2, FLOAT, HALF, INT, TFLOAT, DType
from clmatmul.strategies.instruction import Fragment, Instruction

WAVE = 32
_FROM_AMPERE, _FROM_ADA = r"sm_([89]|1\d)\d", r"sm_(89|9\d|1\d\d)"


@dataclass(frozen=True)
class Ptx(Instruction):
    least_driver: int = 0  # whose PTX has it

    @property
    def sum_type(self) -> DType:
        return _sum_type(self.factors)

    def asm(self, sums: Sequence[str], a: Sequence[str], b: Sequence[str]) -> str:
        """The statement, given C for each register."""
        kind = {DOUBLE: "d", INT: "r", FLOAT: "f"}[self.sum_type]
        word, places = "d" if kind == "d" else "r", count()
        d, x, y = (", ".join(f"%{next(places)}" for _ in each) for each in (sums, a, b))
        written = ", ".join(f'"+{kind}"({each})' for each in sums)
        read = ", ".join(f'"{word}"({each})' for each in (*a, *b))
        operands = ", ".join(f"{{{each}}}" for each in (d, x, y, d))
        return f'asm volatile("{self.name} "\n"{operands};"\n: {written}\n: {read});'

    def on_vectors(self) -> str:
        assert self.a and self.b
        per_word = max(1, 4 // self.factors.size)
        a, b = (
            [f"{name}.s{i}" for i in range(each.size // per_word)] if self.m > 8 else [name]
            for name, each in (("a", self.a), ("b", self.b))
        )
        sums = [f"s{i}" for i in range(self.sums.size)]
        unpacked = f"{self.sum_type.c_name} {', '.join(f'{each} = sum.{each}' for each in sums)};"
        return f"{unpacked}\n{self.asm(sums, a, b)}\nreturn (reals)({', '.join(sums)});"


def _sum_type(factors: DType) -> DType:
    return {DOUBLE: DOUBLE, CHAR: INT}.get(factors, FLOAT)


def _mma(chips: str, factors: DType, m: int, k: int, least_driver: int = 0) -> Ptx:
    """Lane 4g + t has row g of each 8, and part t of each 4 along K, in one register.

    A's registers go down its rows before they go along K.
    """
    each, down = max(1, 4 // factors.size), m // 8  # elements in a register; eights of rows

    def along_k(registers: int) -> str:
        return f"(i / {each * registers} * 4 + lane % 4) * {each} + i % {each}"

    a = Fragment(m * k // WAVE, f"lane / 4 + i / {each} % {down} * 8", along_k(down))
    b = Fragment(8 * k // WAVE, along_k(1), "lane / 4")
    sums = Fragment(m * 8 // WAVE, "lane / 4 + i / 2 * 8", "lane % 4 * 2 + i % 2")
    real, kind = _sum_type(factors).ptx, factors.ptx
    name = f"mma.sync.aligned.m{m}n8k{k}.row.col.{real}.{kind}.{kind}.{real}"
    operand = ("double" if factors is DOUBLE else "uint") + "4" * (m > 8)
    return Ptx(name, chips, factors, m, 8, k, WAVE, operand, a, b, sums, least_driver=least_driver)


def _wgmma(factors: DType) -> Ptx:
    """At its widest: the name takes any n. Four waves each hold 16 of the rows."""
    k, real, kind = 32 // factors.size, _sum_type(factors).ptx, factors.ptx
    name = f"wgmma.mma_async.sync.aligned.m64n{{n}}k{k}.{real}.{kind}.{kind}"
    sums = Fragment(128, "lane / 4 + i / 2 % 2 * 8", "i / 4 * 8 + lane % 4 * 2 + i % 2")
    return Ptx(name, "sm_90", factors, 16, 256, k, WAVE, "", None, None, sums, least_driver=525)


MMA = (
    _mma("sm_75", HALF, 16, 8),
    _mma("sm_75", CHAR, 8, 16),
    _mma(_FROM_AMPERE, HALF, 16, 16),
    _mma(_FROM_AMPERE, BFLOAT, 16, 16),
    _mma(_FROM_AMPERE, TFLOAT, 16, 8),
    _mma("sm_80", DOUBLE, 8, 4),
    _mma("sm_90|sm_100", DOUBLE, 16, 8),
    _mma(_FROM_AMPERE, CHAR, 16, 32),
    _mma(_FROM_ADA, E4M3, 16, 32, least_driver=550),
    _mma(_FROM_ADA, E5M2, 16, 32, least_driver=550),
)
WGMMA = tuple(map(_wgmma, (HALF, BFLOAT, TFLOAT, CHAR, E4M3, E5M2)))
