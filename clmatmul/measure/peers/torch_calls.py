"""For each type, the call that takes PyTorch's tensors to the vendor's fastest kernels."""

from collections.abc import Callable
from typing import Any, NamedTuple

from clmatmul.core.dtypes import E5M2
from clmatmul.core.errors import Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.records import Params
from clmatmul.core.vendor import Library
from clmatmul.measure.stopwatch import warn_of_timings

# Enqueues C = alpha * A * B + beta * C, given alpha and beta.
Multiply = Callable[[complex, complex], object]


class Route(NamedTuple):
    # Takes the module, the problem, and the stacks op(A), op(B) and C.
    bind: Callable[[Any, Problem, Any, Any, Any], Multiply]
    params: Params


def route_for(problem: Problem, library: Library) -> Route:
    """Raises `Unsuitable` if the library has no such product, or only a slow one."""
    precision = problem.precision
    if precision.inputs.size > 1:
        return Route(_widening_addmm if precision.unusual_result else _addmm, {})
    # Another layout would need a copy or a slow kernel, and a ratio to that would flatter us.
    if problem.column_major[:2] != (False, True):
        trans = "NT" if problem.order == "C" else "TN"
        raise Unsuitable(f"the library's fast 8-bit kernels take only --trans {trans}")
    if any(size % 16 for size in (problem.m, problem.n, problem.k)):
        raise Unsuitable("the library's fast 8-bit kernels need sizes that are multiples of 16")
    if precision.sums.is_integer and library.int8:
        name, bind = library.int8
        return Route(lambda torch, p, *abc: bind(torch, p, *_row_major(p, *abc)), {"via": name})
    if problem.batch > 1 or problem.beta or (precision.sums.is_integer and problem.alpha != 1):
        raise Unsuitable(f"PyTorch has no {precision} product with this batch, alpha and beta")
    if precision.sums.is_integer:
        warn_of_timings(
            "torch._int_mm may be far slower than the card allows, so ratios to it are too high"
        )
        return Route(_int_mm, {"via": "torch._int_mm"})
    if precision.inputs is E5M2:
        raise Unsuitable("PyTorch does not multiply two float8_e5m2 matrices")
    return Route(_scaled_mm, {"via": "torch._scaled_mm", "fast_accumulation": "off"})


def _addmm(torch: Any, problem: Problem, a: Any, b: Any, c: Any) -> Multiply:
    a, b = problem.conjugated(a, b)
    add, a, b = (c[0].addmm_, a[0], b[0]) if problem.batch == 1 else (c.baddbmm_, a, b)
    return lambda alpha, beta: add(a, b, alpha=alpha, beta=beta)


def _widening_addmm(torch: Any, problem: Problem, a: Any, b: Any, c: Any) -> Multiply:
    if "dtype" not in torch.ops.aten.addmm.overloads():
        raise Unsuitable(f"a product of {problem.precision} needs PyTorch 2.8 or later")
    if problem.order == "F":  # it would copy any other result
        a, b, c = b.mT, a.mT, c.mT
    add, a, b, c = (
        (torch.baddbmm, a, b, c) if problem.batch > 1 else (torch.addmm, a[0], b[0], c[0])
    )
    return lambda alpha, beta: add(c, a, b, c.dtype, alpha=alpha, beta=beta, out=c)


def _row_major(problem: Problem, a: Any, b: Any, c: Any) -> tuple[Any, Any, Any]:
    """The first product of the stack, turned if need be so that C is row-major."""
    return (a[0], b[0], c[0]) if problem.order == "C" else (b[0].T, a[0].T, c[0].T)


def _int_mm(torch: Any, problem: Problem, *stacks: Any) -> Multiply:
    a, b, c = _row_major(problem, *stacks)
    return lambda alpha, beta: torch._int_mm(a, b, out=c)


def _scaled_mm(torch: Any, problem: Problem, *stacks: Any) -> Multiply:
    a, b, c = _row_major(problem, *stacks)
    scales = [torch.tensor(float(each), device=c.device) for each in (problem.alpha.real, 1)]
    options = dict(out_dtype=c.dtype, use_fast_accum=False, out=c)
    return lambda alpha, beta: torch._scaled_mm(a, b, *scales, **options)
