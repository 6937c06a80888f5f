"""For each type, the call that takes PyTorch's tensors to the vendor's fastest kernels."""

import ctypes
import sys
import warnings
from collections.abc import Callable
from ctypes import byref, c_int, c_longlong, c_void_p
from typing import Any, NamedTuple

from clmatmul.core.dtypes import E5M2
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.records import Params

# Enqueues C = alpha * A * B + beta * C, given alpha and beta.
Multiply = Callable[[complex, complex], object]

# From cuBLAS's headers.
_INT8, _INT32, _COMPUTE_INT32, _DEFAULT_ALGORITHM, _NOT_SUPPORTED = 3, 10, 72, -1, 15


class Route(NamedTuple):
    # Takes the module, the problem, and the stacks op(A), op(B) and C.
    bind: Callable[[Any, Problem, Any, Any, Any], Multiply]
    params: Params


def route_for(problem: Problem, maker: str) -> Route:
    """Raises `Unsuitable` if the library has no such product, or only a slow one."""
    precision = problem.precision
    if precision.result is precision.inputs:
        return Route(_addmm, {})
    # Another layout would need a copy or a slow kernel, and a ratio to that would flatter us.
    if problem.column_major[:2] != (False, True):
        trans = "NT" if problem.order == "C" else "TN"
        raise Unsuitable(f"the library's fast 8-bit kernels take only --trans {trans}")
    if any(size % 16 for size in (problem.m, problem.n, problem.k)):
        raise Unsuitable("the library's fast 8-bit kernels need sizes that are multiples of 16")
    if precision.sums.is_integer and maker == "nvidia":
        return Route(_cublas_int8, {"via": "cublasGemmEx"})
    if problem.batch > 1 or problem.beta or (precision.sums.is_integer and problem.alpha != 1):
        raise Unsuitable(f"PyTorch has no {precision} product with this batch, alpha and beta")
    if precision.sums.is_integer:
        message = (
            "torch._int_mm may be far slower than the card allows, so ratios to it are too high"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=1)
        return Route(_int_mm, {"via": "torch._int_mm"})
    if precision.inputs is E5M2:
        raise Unsuitable("PyTorch does not multiply two float8_e5m2 matrices")
    return Route(_scaled_mm, {"via": "torch._scaled_mm", "fast_accumulation": "off"})


def _addmm(torch: Any, problem: Problem, a: Any, b: Any, c: Any) -> Multiply:
    a, b = problem.conjugated(a, b)
    add, a, b = (c[0].addmm_, a[0], b[0]) if problem.batch == 1 else (c.baddbmm_, a, b)
    return lambda alpha, beta: add(a, b, alpha=alpha, beta=beta)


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


def _cublas_int8(torch: Any, problem: Problem, *stacks: Any) -> Multiply:
    """Straight to the cuBLAS that PyTorch has loaded, since torch._int_mm gets a slow kernel."""
    version = torch.version.cuda.partition(".")[0]
    name = f"cublas64_{version}.dll" if sys.platform == "win32" else f"libcublas.so.{version}"
    try:
        gemm = ctypes.CDLL(name).cublasGemmStridedBatchedEx
    except OSError:
        raise Unsuitable(f"{name} was not found, and torch._int_mm is a slow peer") from None
    a, b, c = _row_major(problem, *stacks)
    (m, n), k = c.shape, problem.k

    def matrix(tensor: Any, kind: int, pitch: int) -> tuple[object, ...]:
        return c_void_p(tensor.data_ptr()), kind, pitch, c_longlong(tensor.numel())

    def multiply(alpha: complex, beta: complex) -> None:
        # cuBLAS is column-major, so it computes the transpose of C: B transposed, times A.
        status = gemm(
            c_void_p(torch.cuda.current_blas_handle()), 1, 0, n, m, k,
            byref(c_int(int(alpha.real))), *matrix(b, _INT8, k), *matrix(a, _INT8, k),
            byref(c_int(int(beta.real))), *matrix(c, _INT32, n),
            problem.batch, _COMPUTE_INT32, _DEFAULT_ALGORITHM,
        )  # fmt: skip
        if status == _NOT_SUPPORTED:
            raise Unsuitable("cuBLAS has no int8 kernel for this problem")
        if status:
            raise Error(f"cuBLAS returned status {status}")

    return multiply
