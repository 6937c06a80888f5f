"""Renders a template of templates/host into Python, and writes text and numbers for it."""

import re
from dataclasses import dataclass

from mako.lookup import TemplateLookup

from clmatmul.compile.render import FOLDERS
from clmatmul.core.description import Description
from clmatmul.core.problem import Problem
from clmatmul.core.vendor import vendor_of
from clmatmul.core.verify import SMALLEST_INPUT

NOTICE = "Copyright (c) 2026 the clmatmul authors. MIT licence."

_LOOKUP = TemplateLookup(
    FOLDERS, imports=["from clmatmul.export.render import literal, quoted"], strict_undefined=True
)


def render(template: str, problem: Problem, **values: object) -> str:
    script = _LOOKUP.get_template(f"/host/{template}.py.mako")
    values |= dict(problem=problem, precision=problem.precision, notice=NOTICE)
    return str(script.render(tolerance=_tolerance(problem), smallest=SMALLEST_INPUT, **values))


def literal(text: str) -> str:
    """A Python string of several lines that holds exactly `text`, whatever that is.

    It is ASCII, so it survives the code page in which Windows writes a redirected output.
    """
    if re.fullmatch(r"[ -~\n\t]*\n", text) and '"""' not in text:
        prefix = "r" if "\\" in text else ""
        return f'{prefix}"""{text}"""'
    return '"""' + "\n".join(quoted(line)[1:-1] for line in text.split("\n")) + '"""'


def quoted(text: str) -> str:
    """The same, on one line."""
    return '"' + text.encode("unicode_escape").decode().replace('"', '\\"') + '"'


def _tolerance(problem: Problem) -> str:
    """Python for how far each element may be off, given `wanted`, `exact` and `K`.

    It is the tolerance of `verify`, with each element's own size in place of the largest one's.
    It grows with K, so that it still serves after an edit to the size.
    """
    precision, alpha, beta = problem.precision, abs(problem.alpha), abs(problem.beta)
    if precision.sums.is_integer:
        return "0"
    scaling, rounding = 4 * precision.sums.roundoff, precision.result.roundoff
    of_sums = alpha * (precision.error_bound(problem.k) + scaling * problem.k**0.5)
    grows_slowly = precision.rounds_inputs or precision.run_roundoff
    growth, size = ("K**0.5", problem.k**0.5) if grows_slowly else ("K", problem.k)
    terms = {f" * {growth}": of_sums / size}
    fixed = beta * (scaling + 2 * rounding) + precision.result.smallest
    if fixed > of_sums / size / 1000:
        terms[""] = fixed
    if beta or alpha != 1:  # the product may be rounded before it is scaled or added to
        terms[" * abs(wanted)"] = scaling + rounding
    rest = " + ".join(_at_least(factor) + term for term, factor in terms.items())
    # Well under one term, yet not 0: RDNA 3's matrix cores lose last bits even of whole numbers.
    return f"{_at_least(rounding)} * abs(wanted) + (0.25 if exact else {rest})"


def _at_least(value: float) -> str:
    return f"{1.005 * value:.3g}"


@dataclass(frozen=True)
class Driver:
    device_name: str = ""  # as OpenCL gives it, or a part of that; AMD's is the chip's
    prelude: str = ""  # before every source
    set_up: str = ""  # Python, to run once `device` is chosen

    @staticmethod
    def of_target(target: Description) -> "Driver":
        """Some drivers name a device by its chip."""
        part = vendor_of(target).in_device_names
        is_by_chip = part and part in target.architecture
        return Driver(target.architecture if is_by_chip else target.name)
