"""Numbers as spreadsheets and people write them, and the range of alpha and beta."""

import math
import re
from collections.abc import Collection, Sequence

from clmatmul.core.precisions import Precision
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
