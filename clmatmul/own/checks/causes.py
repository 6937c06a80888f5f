"""Names the mistake behind a wrong result, if one of the usual ones would give that result."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from clmatmul.core.dtypes import HostArray
from clmatmul.core.problem import ORDERS, TRANSPOSES, Problem
from clmatmul.core.verify import Inputs

_PLACES = 64  # of C, which are compared
_FEWEST_PLACES = 16  # with fewer, some mistake would fit by chance
_MOST_LEFT = 0.2  # the share of the error that a cause may leave unexplained


def likely_cause(inputs: Inputs, result: HostArray) -> str:
    """A sentence without its full stop, or nothing."""
    if inputs.problem.m * inputs.problem.n < _FEWEST_PLACES:
        return ""
    with np.errstate(all="ignore"):  # a wrong result holds anything
        (_, error), *others = (
            (words, float(np.linalg.norm(errors))) for words, errors in _errors(inputs, result)
        )
    fitting = [each for each in others if each[1] < _MOST_LEFT * error]
    return min(fitting, key=lambda each: each[1])[0] if fitting else ""


def _errors(inputs: Inputs, result: HostArray) -> Iterator[tuple[str, HostArray]]:
    """Against the right result first, and then against that of each mistake."""
    given = inputs.problem
    alpha, beta = given.alpha, given.beta
    terms, c, got = _sample(inputs, result, given)
    sums = terms.sum(axis=1)
    errors = got - (alpha * sums + beta * c)
    yield "", errors
    yield "It seems to ignore alpha", got - (sums + beta * c)
    yield "It seems to ignore beta", got - alpha * sums
    yield "It seems to ignore alpha and beta", got - sums
    if beta:
        yield "It seems to add to C as if beta were 1", got - (alpha * sums + c)
    for end, in_turn in ("last", terms[:, ::-1]), ("first", terms):
        left = errors[:, None] + alpha * in_turn.cumsum(axis=1)
        if (count := int(np.linalg.norm(left, axis=0).argmin()) + 1) < given.k:
            steps = f"{count} steps" if count > 1 else "step"
            yield f"It seems to leave out the {end} {steps} of K", left[:, count - 1]
    if (dtype := given.precision.result).size == 2:
        fraction, exponent = np.frexp((got - errors).real)
        cut = np.ldexp(np.trunc(fraction / dtype.roundoff) * dtype.roundoff, exponent)
        words = f"It seems to cut each sum short to {dtype}: round it to the nearest instead"
        yield words, got - cut
    for order, trans in itertools.product(ORDERS, TRANSPOSES):
        terms, c, got = _sample(inputs, result, replace(given, order=order, trans=trans))
        words = f"It seems to be written for --order {order} --trans {trans}"
        yield words, got - (alpha * terms.sum(axis=1) + beta * c)


def _sample(inputs: Inputs, result: HostArray, problem: Problem) -> tuple[HostArray, ...]:
    """At some places of the first matrix, if memory lay as `problem` says: terms, C, and result."""
    rows, cols = np.random.default_rng(0).integers((problem.m, problem.n), size=(_PLACES, 2)).T
    a, b, c, got = (
        values[0].ravel("K").reshape(shape[1:], order="F" if column_major else "C")
        for values, shape, column_major in zip(
            (inputs.a, inputs.b, inputs.c, result),
            (*problem.shapes, problem.shapes[2]),
            (*problem.column_major, problem.column_major[2]),
            strict=True,
        )
    )
    a, b = problem.conjugated(a[rows].astype(complex), b.T[cols].astype(complex))
    before = c[rows, cols].astype(complex) if problem.beta else np.zeros(_PLACES)
    return a * b, before, got[rows, cols].astype(complex)
