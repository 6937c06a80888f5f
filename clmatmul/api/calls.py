"""From the shapes of matmul's arguments to kernels ready to launch, kept for the next call."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

from clmatmul.api.operands import Fields, Operand, as_product, resolve
from clmatmul.core.dtypes import DOUBLE, DType
from clmatmul.core.errors import Unsuitable
from clmatmul.core.precisions import PRECISIONS, Precision
from clmatmul.core.records import AUTO
from clmatmul.core.views import Product
from clmatmul.plan import plans as plan
from clmatmul.plan.launches import scaling_type
from clmatmul.plan.methods import NAMED, Method
from clmatmul.runtime.choice import choose
from clmatmul.runtime.session import Executable, Session
from clmatmul.strategies.tensor import Tensor

_CALLS_KEPT = 256

# "shared": two of the arrays lie in one buffer. "overlapping": out's bytes meet a's or b's.
Aliasing = Literal["none", "shared", "overlapping"]
# What a plan needs to know of alpha and beta: whether there are terms, and which is complex.
FactorKinds = tuple[bool, bool, bool]


class Options(NamedTuple):
    strategy: str
    params: tuple[tuple[str, int | str], ...]
    allow_tf32: bool
    allow_emulation: bool = False


@dataclass(frozen=True, slots=True)  # quicker to read than a named tuple
class Call:
    executable: Executable | None  # None when the result is empty
    result: Operand
    size: int  # of the result, in elements
    factor_type: DType  # what alpha and beta are rounded to
    largest_factor: float  # up to which they need no closer look
    for_svm: dict[tuple[str, ...], Executable]  # by which of the arrays are in it

    def checked(self, alpha: complex, beta: complex) -> tuple[complex, complex]:
        """The factors as the kernels take them."""
        if abs(alpha.real) + abs(beta.real) <= self.largest_factor:
            return alpha, beta
        return _in_type("alpha", alpha, self.factor_type), _in_type("beta", beta, self.factor_type)


def _in_type(name: str, value: complex, dtype: DType) -> complex:
    if dtype.overflows(value):
        raise ValueError(f"{name} is {value:.15g}, which is too large for {dtype}")
    if not dtype.is_integer:
        return value
    if not value.real.is_integer():
        raise ValueError(
            f"{name} is {value:.17g}, and a result in {dtype} needs a whole number; "
            "an out of a float type takes any"
        )
    return int(value.real)


def prepare(
    session: Session,
    a: Fields,
    b: Fields,
    out: Fields | None,
    options: Options,
    alpha: complex,
    beta: complex,
    aliasing: Aliasing,
) -> Call:
    """Hold the session's lock. A factor is a `complex` only if it has an imaginary part."""
    kinds = alpha != 0.0, type(alpha) is complex, type(beta) is complex
    key = (a, b, out, options, kinds, aliasing)
    call: Call | None = session.calls.get(key)
    if call is None:
        target = None if out is None else Operand(*out)
        call = _prepare(session, Operand(*a), Operand(*b), target, options, kinds, aliasing)
        remember(session.calls, key, call)
    return call


def remember(kept: dict[Hashable, Any], key: Hashable, value: object) -> None:
    if len(kept) >= _CALLS_KEPT and key not in kept:
        del kept[next(iter(kept))]
    kept[key] = value


def _prepare(
    session: Session,
    a: Operand,
    b: Operand,
    out: Operand | None,
    options: Options,
    kinds: FactorKinds,
    aliasing: Aliasing,
) -> Call:
    device, (has_terms, *are_complex) = session.device, kinds
    precision, result = resolve(a, b, out)
    product = as_product(a, b, result)
    if any(are_complex):
        if not product.c.dtype.is_complex:
            name = "alpha" if are_complex[0] else "beta"
            raise TypeError(f"{name} must be a real number, since the result is {result.dtype}")
        product = replace(product, complex_factors=True)
    precision = _rounded_if_allowed(precision, options)
    if options.strategy != AUTO:  # refused alike, whether or not there is anything to multiply
        NAMED[options.strategy].configure(device, precision, dict(options.params))
    if product.c.dtype.real is DOUBLE and not device.float64:
        raise Unsuitable(f"out is {product.c.dtype}, and the device has no float64")
    size = math.prod(product.c.shape)
    executable = None
    if size:
        has_terms &= product.extent("k") > 0
        inputs = {"a": a, "b": b} if has_terms else {}
        sizes = _sizes(inputs if out is None else inputs | {"out": out}, aliasing)
        if out is None:
            sizes["the result"] = size * product.c.dtype.size
        plan.check_room(device, sizes)
        if has_terms:
            executable = _built(session, precision, product, options, aliasing, sizes)
        else:
            executable = session.build(plan.plan_scaling(device, product.c))
    sums = precision.sums
    factor_type = scaling_type(sums, product.c.dtype) if sums.is_integer else sums
    is_plain = not (factor_type.is_integer or product.complex_factors)
    largest = factor_type.largest if is_plain else -1
    return Call(executable, result, size, factor_type, largest, {})


def _built(
    session: Session,
    precision: Precision,
    product: Product,
    options: Options,
    aliasing: Aliasing,
    sizes: dict[str, int],
) -> Executable:
    tried: dict[Method, Executable] = {}

    def planned(strategy: Method) -> plan.Plan:
        return plan.plan_product(strategy, product, overlaps=aliasing == "overlapping")

    def try_out(strategy: Method) -> None:
        tried[strategy] = session.build(planned(strategy))

    strategy = choose(
        session, options.strategy, precision, product, dict(options.params),
        allow_emulation=options.allow_emulation, build=try_out,
    )  # fmt: skip
    executable = tried.get(strategy)
    steps = executable.plan if executable else planned(strategy)
    plan.check_room(session.device, sizes | steps.scratch_sizes)
    return executable or session.build(steps)


def _rounded_if_allowed(precision: Precision, options: Options) -> Precision:
    """The precision in which matrix cores would take these inputs, if that is another one."""
    if options.strategy == AUTO and not options.allow_tf32:
        return precision
    rounding = (each for each in PRECISIONS.values() if each.rounds_inputs)
    rounded = next((each for each in rounding if each.unrounded is precision.real), None)
    is_named = options.strategy != AUTO
    if rounded is None or (is_named and options.strategy != Tensor.name):
        return precision
    if is_named and not options.allow_tf32:
        raise ValueError("matrix cores round float32 to TF32: pass allow_tf32=True to accept that")
    return rounded.storing(weights=precision.weights)


def _sizes(arrays: dict[str, Operand], aliasing: Aliasing) -> dict[str, int]:
    """The bytes that they take at the least. Where they share memory, only the largest counts."""
    sizes = {name: stop - start for name, each in arrays.items() for start, stop in [each.span()]}
    if aliasing == "none":
        return sizes
    return dict(sorted(sizes.items(), key=lambda item: item[1])[-1:])
