"""What a cell says: numbers and the names of types, as people and other programs write them."""

import math
import re
from collections.abc import Collection, Mapping, Sequence

from clmatmul.core.precisions import PRECISIONS, Precision, every_precision
from clmatmul.core.problem import MAX_EXTENT

Notations = Sequence[re.Pattern[str]]

# Whole numbers as 4,096.00 and as 4.096,00. A leading zero is half of a number cut at its comma.
NOTATIONS = [
    re.compile(
        rf"\+?([1-9][0-9]{{0,2}}(?:[{thousands}\s'\u2019_][0-9]{{3}}){{1,3}}|[1-9][0-9]{{0,9}})"
        rf"(?:[{point}]0*)?"
    )
    for thousands, point in (",.", ".,")
]
SCIENTIFIC = re.compile(r"([1-9])(?:[.,]|(?=e))([0-9]*)e\+?0*([0-9])", re.IGNORECASE)
THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_UNSIGNED = r"[0-9.,]{1,400}(?:e[-+]?[0-9]{1,9})?"
_COMPLEX = re.compile(
    rf"(?P<real>[-+]?{_UNSIGNED}(?=[-+]))?(?P<sign>[-+]?)(?:(?P<imag>{_UNSIGNED})\*?)?[ij]",
    re.IGNORECASE,
)

# int32 is only ever the type of sums and results. The letters are BLAS's.
ALIASES = {
    "float32": "f32 fp32 32f 32 float single s sgemm",
    "float64": "f64 fp64 64f 64 double d dgemm",
    "float16": "f16 fp16 16f half h hgemm",
    "bfloat16": "bf16 16bf bfloat",
    "tf32": "tfloat32 tensorfloat32 xf32 32ffasttf32",
    "complex64": "f32c cf32 c32f cfloat complexfloat c cgemm",
    "complex128": "f64c cf64 c64f cdouble complexdouble z zgemm",
    "int8": "i8 s8 8i",
    "int32": "i32 s32 32i int",
    "float8_e4m3": "e4m3 e4m3fn float8e4m3fn fp8e4m3 8fe4m3",
    "float8_e5m2": "e5m2 fp8e5m2 8fe5m2",
}
# As in torch.float16, np.float16, CUDA_R_16F, rocblas_datatype_f16_r and hipBLASLt's c_f32_r.
AFFIXES = re.compile(
    r"^(.*(\.|::)k?|(cuda|hip)_(r_)?|(cu|hip)blas(lt)?_compute_|rocblas_datatype_|c_(?=x?[fi])|_+)"
    r"|_[rt]$"
)
SOME_TYPE = re.compile(r"((mx|nv)?(b?f|fp|b?float)|u?int|[ius]|complex|e)(4|6|8|16|32|64).*|8|16")


class BadValue(ValueError):
    """Its message continues "k is '1.5'", so it starts with a comma or a colon."""


def fitting_notations(texts: Collection[str]) -> Notations:
    """One 4,096 in the file settles that its 2,000 is not two."""
    return [each for each in NOTATIONS if all(map(each.fullmatch, texts))] or NOTATIONS


def whole_number(text: str, notations: Notations) -> int:
    if found := SCIENTIFIC.fullmatch(text):
        first, decimals, places = found[1], found[2], int(found[3])
        if len(decimals) < places:
            raise BadValue(", which may be rounded: write all its digits")
        if not decimals[places:].strip("0"):
            text = first + decimals[:places]
    matches = filter(None, (notation.fullmatch(text) for notation in notations))
    readings = sorted({int(re.sub("[^0-9]", "", found[1])) for found in matches})
    if len(readings) > 1:
        raise BadValue(f": write {readings[0]} or {readings[1]}")
    if not readings or readings[0] > MAX_EXTENT:
        raise BadValue(f", not a whole number from 1 to {MAX_EXTENT}")
    return readings[0]


def real_number(text: str) -> float:
    """With a decimal point or a decimal comma."""
    text = text.replace("\u2212", "-")
    if THOUSANDS_OR_DECIMALS.fullmatch(text):
        raise BadValue(f": write {text.replace(',', '.')} or {text.replace(',', '')}")
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise BadValue(", not a finite real number")
    if rounds_to_zero(text, value):
        raise BadValue(", which is too small for any type")
    return value


def complex_number(text: str) -> complex | None:
    """As 1+2j, (1-2i), -i or rocBLAS's (1: 2). None for other forms; a float if it is real."""
    bare = re.sub(r"\s", "", text.replace("\u2212", "-")).removeprefix("(").removesuffix(")")
    if text.startswith("(") and ":" in bare:
        real, _, imag = bare.partition(":")
    elif found := _COMPLEX.fullmatch(bare):
        real, imag = found["real"] or "0", found["sign"] + (found["imag"] or "1")
    else:
        return None
    value = complex(real_number(real), real_number(imag))
    return value if value.imag else value.real


def number(text: str) -> complex:
    found = complex_number(text)
    return real_number(text) if found is None else found


def rounds_to_zero(text: str, value: float) -> bool:
    return value == 0 and bool(re.match("[^eE]*[1-9]", text))


def factor_in(precision: Precision, name: str, factor: complex) -> complex:
    """Kernels take factors in the type of the sums, where a double can become infinite or zero."""
    sums = precision.sums
    if factor.imag and not sums.is_complex:
        raise ValueError(f"{name} {factor:g} is complex, and {precision.name} is not")
    if sums.overflows(factor):
        raise ValueError(f"{name} {factor:.15g} is too large for {sums}")
    for part in factor.real, factor.imag:
        if 0 < abs(part) < sums.smallest:
            raise ValueError(
                f"{name} {factor:g} is too small for {precision.name}: "
                f"a device may take anything below {sums.smallest:.3g} as 0"
            )
    if sums.is_integer and factor.real % 1:
        raise ValueError(f"{name} {factor} is not a whole number, which {precision} needs")
    return int(factor.real) if sums.is_integer else factor


def _plain(text: str) -> str:
    return re.sub(r"[-_\s]", "", AFFIXES.sub("", text.lower()))


_NAMES = {
    _plain(alias): name
    for name in (*ALIASES, *PRECISIONS)
    for alias in (name, *ALIASES.get(name, "").split())
}


def type_name(text: str) -> str | None:
    """Our name for it; or the text, if it is some other type; or None, if it is no type."""
    plain = _plain(text)
    return _NAMES.get(plain, text if SOME_TYPE.fullmatch(plain) else None)


def precision_of(types: Mapping[str, str]) -> Precision:
    """From the type of any of "A", "B", "C", "D" (the result, if it is apart from C) and "sums"."""
    name = next(types[part] for part in (*"ABCD", "sums") if part in types)
    if name not in PRECISIONS:
        raise ValueError(f"the type {name[:40]!r} is not one of {', '.join(PRECISIONS)}")
    if set(types.values()) == {name} and not ("sums" in types and len(types) > 1):
        return PRECISIONS[name]
    for each in every_precision():
        inputs, result = {each.name, each.inputs.name}, {each.result.name}
        sums = {each.sums.name, each.name if each.rounds_inputs else each.sums.real.name}
        allowed = {"A": inputs, "B": inputs, "C": result, "D": result, "sums": sums}
        if all(found in allowed[part] for part, found in types.items()):
            return each
    mix = ", ".join(f"{part} in {found[:40]}" for part, found in types.items())
    raise ValueError(f"no dtype has {mix}")
