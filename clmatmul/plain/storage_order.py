"""Tells whether a wrong result is the right one for operands that lie another way round."""

import itertools
from dataclasses import replace

import numpy as np

from clmatmul.dtypes import HostArray
from clmatmul.problem import ORDERS, TRANSPOSES, Problem
from clmatmul.verify import Inputs

_PLACES = 64  # of C, which are compared


def fitting_order(inputs: Inputs, result: HostArray) -> Problem | None:
    """The first order and transposes that fit, unless the problem's own do."""
    given = inputs.problem
    rows, cols = np.random.default_rng(0).integers((given.m, given.n), size=(_PLACES, 2)).T

    def fits(problem: Problem) -> bool:
        a, b, c, got = (
            values.ravel("K").reshape(shape[1:], order="F" if column_major else "C")
            for values, shape, column_major in zip(
                (inputs.a, inputs.b, inputs.c, result),
                (*problem.shapes, problem.shapes[2]),
                (*problem.column_major, problem.column_major[2]),
                strict=True,
            )
        )
        a, b = problem.conjugated(a[rows].astype(complex), b.T[cols].astype(complex))
        sums = (a * b).sum(axis=1)
        wanted = problem.alpha * sums
        if problem.beta:
            wanted += problem.beta * c[rows, cols].astype(complex)
        return bool(
            np.abs(got[rows, cols].astype(complex) - wanted).max() < 0.02 * np.abs(wanted).max()
        )

    others = (replace(given, order=o, trans=t) for o, t in itertools.product(ORDERS, TRANSPOSES))
    return None if fits(given) else next(filter(fits, others), None)
