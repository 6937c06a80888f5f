"""What `--dtype` names: the type at each step of a product, and the error that follows."""

from dataclasses import dataclass

from clmatmul.dtypes import (
    BFLOAT,
    CHAR,
    COMPLEX,
    DOUBLE,
    DOUBLE_COMPLEX,
    E4M3,
    E5M2,
    FLOAT,
    HALF,
    INT,
    TFLOAT,
    UCHAR,
    DType,
)


@dataclass(frozen=True, eq=False)
class Precision:
    name: str
    inputs: DType  # of A and B in memory
    multiply: DType  # of the two factors of a term, as they enter the multiplier
    sums: DType  # also of alpha and beta
    result: DType  # of C, unless the caller gives an array of another type
    truncates: bool = False  # whether sums may be cut short rather than rounded, by matrix cores
    operations: int = 2  # in one term: a multiply and an add
    # Of a sum inside NVIDIA's matrix cores, where that is less precise than `sums`. Kernels then
    # add up K in short runs, each from zero.
    run_roundoff: float = 0
    emulates: DType | None = None  # the type whose parts its inputs are: see docs/emulation.md

    @staticmethod
    def of(inputs: DType) -> "Precision":
        """The one that multiplies arrays of this type as they are."""
        return next(each for each in PRECISIONS.values() if each.multiply is inputs)

    @property
    def real(self) -> "Precision":
        """The one that its kernels work in, since a complex product runs as a real one."""
        return Precision.of(self.inputs.real) if self.inputs.is_complex else self

    @property
    def rounds_inputs(self) -> bool:
        return self.multiply is not self.inputs

    @property
    def unrounded(self) -> "Precision":
        """The one that does the same job without rounding the inputs."""
        return Precision.of(self.inputs) if self.rounds_inputs else self

    @property
    def acceptable(self) -> tuple["Precision", ...]:
        """Those that a product asked for in this one may run in: tf32 allows float32 too."""
        return tuple(dict.fromkeys((self.real, self.unrounded.real)))

    @property
    def is_double(self) -> bool:
        """Whether it needs the float64 units, which some devices lack and most have few of."""
        return self.sums.real is DOUBLE

    @property
    def has_halves(self) -> bool:
        """Whether the inputs are the high and low halves of float32 numbers."""
        return self.emulates is FLOAT

    @property
    def has_remainders(self) -> bool:
        """Whether the inputs and results are remainders of float64 numbers that were made whole."""
        return self.emulates is DOUBLE

    def error_bound(self, k: int) -> float:
        """For a sum of `k` terms with random signs and sizes up to 1."""
        k *= 2 if self.inputs.is_complex else 1  # in each part
        # Such a sum reaches about sqrt(K) and is rounded K times, so errors grow as K.
        spread, growth = k**0.5, 4.0 * k
        if self.truncates:  # those errors all lean one way
            growth += k * (4 + spread / 4)
        # An input may be truncated too, which is twice as bad as rounding it.
        of_an_input = 2 * self.multiply.roundoff if self.rounds_inputs else 0
        return float(
            self.sums.roundoff * growth + (4 * of_an_input + 8 * self.run_roundoff) * spread
        )

    def __reduce__(self) -> str:
        return self.name.upper()  # there is one of each, also after pickling

    def __repr__(self) -> str:
        return self.name


FLOAT32 = Precision("float32", inputs=FLOAT, multiply=FLOAT, sums=FLOAT, result=FLOAT)
FLOAT64 = Precision("float64", inputs=DOUBLE, multiply=DOUBLE, sums=DOUBLE, result=DOUBLE)
FLOAT16 = Precision("float16", HALF, HALF, FLOAT, HALF, truncates=True)
BFLOAT16 = Precision("bfloat16", BFLOAT, BFLOAT, FLOAT, BFLOAT, truncates=True)
TF32 = Precision("tf32", FLOAT, TFLOAT, FLOAT, FLOAT, truncates=True)
COMPLEX64, COMPLEX128 = (
    Precision(each.name, each, each, each, each, operations=8) for each in (COMPLEX, DOUBLE_COMPLEX)
)
INT8 = Precision("int8", CHAR, CHAR, INT, INT)
FLOAT8_E4M3, FLOAT8_E5M2 = (
    Precision(each.name, each, each, FLOAT, FLOAT, truncates=True, run_roundoff=2.0**-13)
    for each in (E4M3, E5M2)
)

# Only the steps of an emulated product have these.
FLOAT16_PAIRS = Precision(
    "float16_pairs", HALF, HALF, FLOAT, FLOAT, truncates=True, run_roundoff=2.0**-23, emulates=FLOAT
)
INT8_REMAINDERS = Precision("int8_remainders", CHAR, CHAR, INT, UCHAR, emulates=DOUBLE)

PRECISIONS = {
    each.name: each
    for each in (
        *(FLOAT32, FLOAT64, FLOAT16, BFLOAT16, TF32),
        *(COMPLEX64, COMPLEX128, INT8, FLOAT8_E4M3, FLOAT8_E5M2),
    )
}
