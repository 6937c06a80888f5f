"""A whole number for each work-item, work-group and round of a loop at once.

Those are the axes. An address is nearly always a sum of parts that each depend on one axis, and it
is kept as that sum. So work grows with the sum of the axes' lengths, and not with their product.
"""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

ITEMS = 0  # axes are numbered from an array's last one
GROUPS = range(1, 4)  # loops come after these
MOST_ELEMENTS = 2**22
_MOST_CLASSES = 260  # a work-group of 256 can cross the end of a row at any of its work-items
_WIDE = 2**62


class Uneven(Exception):
    """The places along an axis cannot be followed together, but those of one class may."""

    def __init__(self, axis: int, classes: Array) -> None:
        self.axis, self.classes = axis, classes


class Term:
    """It is 0 at the start of every axis."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.axes = {axis for axis, length in enumerate(array.shape[::-1]) if length > 1}

    @property
    def is_large(self) -> bool:
        return bool(self.array.size > 2**16)

    @cached_property
    def bounds(self) -> tuple[int, int]:
        return int(self.array.min()), int(self.array.max())


class Value:
    """No two of its terms share an axis."""

    __slots__ = ("first", "terms")

    def __init__(self, first: int, terms: tuple[Term, ...] = ()) -> None:
        self.first, self.terms = first, terms

    @staticmethod
    def of(array: Array | int) -> "Value":
        if not isinstance(array, np.ndarray):
            return Value(int(array))
        first = int(array.flat[0])
        array = array if array.dtype == object else array.astype(np.int64, copy=False)
        return Value(first, _separated((array - first).astype(np.int64, copy=False)))

    @staticmethod
    def along(axis: int, numbers: Array) -> "Value":
        return Value.of(numbers.reshape(-1, *[1] * axis))

    @property
    def bounds(self) -> tuple[int, int]:
        low = high = self.first
        for term in self.terms:
            low, high = low + term.bounds[0], high + term.bounds[1]
        return low, high

    @property
    def is_zero(self) -> bool:
        return not (self.first or self.terms)

    def dense(self) -> Array:
        total = _total([np.zeros(1, np.int64), *(term.array for term in self.terms)])
        return (total if max(map(abs, self.bounds)) < _WIDE else total.astype(object)) + self.first

    def at(self, axis: int, *places: int) -> "Value":
        for term in self.terms:
            if axis in term.axes:
                others = tuple(each for each in self.terms if each is not term)
                return Value(self.first, others) + Value.of(term.array.take(places, -1 - axis))
        return self

    def part_at(self, edge: int) -> None:
        """If `dense` would be too large: asks for the places near this value to be taken apart."""
        if math.prod(each.array.size for each in self.terms) > MOST_ELEMENTS:
            term, (low, high) = max(self.terms, key=lambda each: each.array.size), self.bounds
            near = term.array.ravel().clip(
                edge + term.bounds[1] - high - 1, edge + term.bounds[0] - low + 1
            )
            if (
                len(term.axes) == 1
                and ITEMS not in term.axes
                and len(np.unique(near)) <= _MOST_CLASSES
            ):
                raise Uneven(min(term.axes), near)

    def __add__(self, other: "Value") -> "Value":
        first, terms = self.first + other.first, self.terms
        if not terms:
            return Value(first, other.terms)
        for term in other.terms:
            if shared := [each for each in terms if each.axes & term.axes]:
                total = _total([term.array, *(each.array for each in shared)])
                terms = (*(each for each in terms if each not in shared), *_separated(total))
            else:
                terms = (*terms, term)
        return Value(first, terms)

    def __sub__(self, other: "Value") -> "Value":
        if self.terms is other.terms:
            return Value(self.first - other.first)
        return self + other * Value(-1)

    def __mul__(self, other: "Value") -> "Value":
        if other.terms and not self.terms:
            return other * self
        if not (self.terms and other.first != 0) and not other.terms:
            return Value(self.first * other.first)
        if max(map(abs, self.bounds)) * max(map(abs, other.bounds)) >= _WIDE:
            return elementwise(lambda x, y: x.astype(object) * y, self, other)
        if other.terms:
            return elementwise(np.multiply, self, other)
        terms = (
            self.terms
            if other.first == 1
            else (Term(each.array * other.first) for each in self.terms)
        )
        return Value(self.first * other.first, tuple(terms))

    def __divmod__(self, divisor: int) -> tuple["Value", "Value"]:
        """It rounds down, and the divisor is positive."""
        low, high = self.bounds
        if low // divisor == high // divisor:
            return Value(low // divisor), self + Value(-(low // divisor) * divisor)
        if divisor >= _WIDE:
            return Value.of(self.dense() // divisor), Value.of(self.dense() % divisor)
        *others, longest = sorted((term.array for term in self.terms), key=np.size)
        parts = [np.divmod(each, divisor) for each in (*others, longest + self.first % divisor)]
        whole = sum((Value.of(each[0]) for each in parts), Value(self.first // divisor))
        rest = sum((Value.of(each[1]) for each in parts), Value(0))
        if rest.bounds[1] < divisor:
            return whole, rest
        if rest.bounds[1] < 2 * divisor:
            rest.part_at(divisor)
        carry, remainder = map(Value.of, np.divmod(rest.dense(), divisor))
        return whole + carry, remainder

    def __mod__(self, divisor: int) -> "Value":
        return divmod(self, divisor)[1]

    def __and__(self, other: "Value") -> "Value":
        if not (self.terms or other.terms):
            return Value(self.first & other.first)
        if not self.terms:
            return other & self
        if not other.terms:
            return self._masked(other.first)
        # Only bits that both can have matter, and in those an address seldom has many axes.
        lengths = [high.bit_length() for low, high in (self.bounds, other.bounds) if low >= 0]
        x, y = (each % 2 ** min(lengths) if lengths else each for each in (self, other))
        return Value(0) if x.is_zero or y.is_zero else elementwise(np.bitwise_and, x, y)

    def _masked(self, mask: int) -> "Value":
        if mask < 0:
            return self - self._masked(~mask)
        total = Value(0)
        while mask:  # a run of ones at a time
            lowest = mask & -mask
            past = (mask + lowest) & ~mask
            total += self % past - self % lowest
            mask &= -past
        return total

    def __or__(self, other: "Value") -> "Value":
        return self + other - (self & other)

    def __xor__(self, other: "Value") -> "Value":
        return self + other - (self & other) * Value(2)


def elementwise(function: Callable[..., Array], *values: Value) -> Value:
    arrays = [each.dense() for each in values]
    check_size(arrays)
    return Value.of(function(*arrays))


def check_size(arrays: list[Array]) -> None:
    """Asks for the longest axis to be halved, if together they would take too much memory."""
    shape = np.broadcast_shapes(*(each.shape for each in arrays))[::-1]
    if math.prod(shape) > MOST_ELEMENTS:
        axis = max(range(1, len(shape)), key=shape.__getitem__)
        raise Uneven(axis, np.arange(shape[axis]) >= shape[axis] // 2)


def require_even(array: Array, axes: Iterable[int]) -> None:
    for axis in axes:
        if axis < array.ndim and (length := array.shape[-1 - axis]) > 1:
            rows = np.moveaxis(array, -1 - axis, 0).reshape(length, -1)
            if (rows != rows[0]).any():
                raise Uneven(axis, fingerprints(rows))


def fingerprints(rows: Array) -> Array:
    """A number for each row. Those of two rows that differ are as good as never equal."""
    weights = np.random.default_rng(0).integers(2**62, size=rows.shape[-1]) * 2 + 1
    prints: Array = rows.astype(np.int64, copy=False) @ weights
    return prints


def _total(arrays: list[Array]) -> Array:
    if len({each.shape for each in arrays}) > 1:
        check_size(arrays)
    return sum(arrays[1:], arrays[0])


def _terms_of(arrays: Iterable[Array]) -> tuple[Term, ...]:
    return tuple(term for array in arrays for term in _separated(array))


def _separated(array: Array) -> tuple[Term, ...]:
    """With a term of its own for each axis that only adds to the rest."""
    if array.size > max(array.shape):
        for place in (place for place, length in enumerate(array.shape) if length > 1):
            rest = array.take([0], place)
            line = array[tuple(slice(None if each == place else 1) for each in range(array.ndim))]
            if np.array_equal(array, rest + line):
                return _terms_of((line.copy(), rest))
    return (Term(array),) if array.any() else ()
