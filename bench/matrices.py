"""Pairs of square matrices as real work has them, on which `emulated` is tested and timed."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from clmatmul.core.dtypes import HostArray

Pair = tuple[HostArray, HostArray]


def normal(random: Generator, size: int) -> Pair:
    return random.standard_normal((size, size)), random.standard_normal((size, size))


def half_zero(random: Generator, size: int) -> Pair:
    a, b = normal(random, size)
    return np.maximum(a, 0), np.maximum(b, 0)


def triangular(random: Generator, size: int) -> Pair:
    a, b = normal(random, size)
    return np.tril(a), b


def one_wide_row(random: Generator, size: int) -> Pair:
    a, b = normal(random, size)
    a[size // 3] *= 2 ** random.uniform(-40, 40, size)
    return a, b


def log_normal(random: Generator, size: int) -> Pair:
    a, b = (np.sign(x) * random.lognormal(0, 4, x.shape) for x in normal(random, size))
    return a, b


def banded(random: Generator, size: int) -> Pair:
    a, b = (np.triu(np.tril(x, size // 32), -size // 32) for x in normal(random, size))
    return a, b


def block_diagonal(random: Generator, size: int) -> Pair:
    block = np.arange(size) * 7 // size
    a, b = (x * (block[:, None] == block) for x in normal(random, size))
    return a, b


def cholesky(random: Generator, size: int) -> Pair:
    samples = random.standard_normal((size, 2 * size))
    lower = np.linalg.cholesky(samples @ samples.T)
    return lower, lower.T


def lu(random: Generator, size: int) -> Pair:
    factors = random.standard_normal((size, size))
    _factorise(factors, 0, size)
    return np.tril(factors, -1) + np.eye(size), np.triu(factors)


def _factorise(x: HostArray, start: int, stop: int) -> None:
    """These columns, in place and with partial pivoting."""
    if stop - start == 1:
        pivot = start + int(np.argmax(abs(x[start:, start])))
        x[[start, pivot]] = x[[pivot, start]]
        x[stop:, start] /= x[start, start]
        return
    middle = (start + stop) // 2
    left, right = slice(start, middle), slice(middle, stop)
    _factorise(x, start, middle)
    lower = np.tril(x[left, left], -1) + np.eye(middle - start)
    x[left, right] = np.linalg.solve(lower, x[left, right])
    x[middle:, right] -= x[middle:, left] @ x[left, right]
    _factorise(x, middle, stop)


def network(random: Generator, size: int) -> Pair:
    """A trained network's activations, transposed, and the gradient that reaches them."""
    inputs = random.standard_normal((size, 16))
    wanted = np.sin(inputs[:, :4] * inputs[:, 4:8])
    first, second = random.normal(0, 0.25, (16, size)), random.normal(0, size**-0.5, (size, 4))
    for _ in range(30):
        hidden = np.maximum(inputs @ first, 0)
        error = (hidden @ second - wanted) / size
        gradient = error @ second.T * (hidden > 0)
        first -= inputs.T @ gradient
        second -= 4 / size * hidden.T @ error
    return hidden.T, gradient


PAIRS: dict[str, Callable[[Generator, int], Pair]] = {
    "normal": normal,
    "both half zero": half_zero,
    "A triangular": triangular,
    "one row of a wide range": one_wide_row,
    "banded": banded,
    "block-diagonal": block_diagonal,
    "Cholesky factors": cholesky,
    "LU factors": lu,
    "a network's activations": network,
    "log-normal, sigma 4": log_normal,
}
