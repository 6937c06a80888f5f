"""int8 products straight from the cuBLAS that PyTorch has loaded: torch._int_mm is slow."""

import ctypes
import sys
from collections.abc import Callable
from ctypes import byref, c_int, c_longlong, c_void_p
from typing import Any

from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.problem import Problem

# From cuBLAS's headers.
_INT8, _INT32, _COMPUTE_INT32, _DEFAULT_ALGORITHM, _NOT_SUPPORTED = 3, 10, 72, -1, 15


def gemm_ex(torch: Any, problem: Problem, a: Any, b: Any, c: Any) -> Callable[..., None]:
    """Takes the first matrices of the stacks, with C row-major."""
    version = torch.version.cuda.partition(".")[0]
    name = f"cublas64_{version}.dll" if sys.platform == "win32" else f"libcublas.so.{version}"
    try:
        gemm = ctypes.CDLL(name).cublasGemmStridedBatchedEx
    except OSError:
        raise Unsuitable(f"{name} was not found, and torch._int_mm is a slow peer") from None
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
