"""A wrong result is laid to the mistake that gives it, and to no other."""

import numpy as np
import pytest

from clmatmul.core.precisions import BFLOAT16, FLOAT16, FLOAT32
from clmatmul.core.problem import Problem
from clmatmul.core.verify import Inputs
from clmatmul.own.checks.causes import likely_cause


def cut_to_bfloat16(values):
    return (values.view(np.uint32) >> 16 << 16).view(np.float32)


@pytest.mark.parametrize(
    ("precision", "mistake", "words"),
    [
        (FLOAT32, lambda a, b, c: a @ b - 3 * c, "ignore alpha"),
        (FLOAT32, lambda a, b, c: 2 * a @ b, "ignore beta"),
        (FLOAT32, lambda a, b, c: a @ b, "ignore alpha and beta"),
        (FLOAT32, lambda a, b, c: 2 * a @ b + c, "as if beta were 1"),
        (FLOAT16, lambda a, b, c: 2 * a[:, :-1] @ b[:-1] - 3 * c, "the last step of K"),
        (FLOAT32, lambda a, b, c: 2 * a[:, :-16] @ b[:-16] - 3 * c, "the last 16 steps of K"),
        (FLOAT32, lambda a, b, c: 2 * a[:, 1:] @ b[1:] - 3 * c, "the first step of K"),
        (BFLOAT16, lambda a, b, c: cut_to_bfloat16(2 * a @ b - 3 * c), "to the nearest instead"),
        (FLOAT32, lambda a, b, c: 2 * a @ b.reshape(20, -1).T - 3 * c, "--order C --trans NT"),
        (BFLOAT16, lambda a, b, c: 2 * a @ b - 3 * c, ""),
        (FLOAT32, lambda a, b, c: 2 * a @ b[::-1] - 3 * c, ""),
        (FLOAT32, lambda a, b, c: 2 * a @ b - 3 * c + np.eye(24, 20), ""),
        (FLOAT32, lambda a, b, c: 0 * c, ""),
        (FLOAT32, lambda a, b, c: np.inf * c, ""),
    ],
)
def test_the_cause(precision, mistake, words):
    inputs = Inputs.draw(Problem(24, 20, 1024, precision, alpha=2, beta=-3))
    a, b, c = (each[0].astype(np.float32) for each in (inputs.a, inputs.b, inputs.c))
    cause = likely_cause(inputs, mistake(a, b, c).astype(inputs.c.dtype)[None])
    assert cause.endswith(words) and bool(cause) == bool(words)


def test_a_column_major_result_is_recognised():
    inputs = Inputs.draw(Problem(6, 5, 4))
    a, b = inputs.a.reshape(4, 6).T, inputs.b.reshape(4, 5)
    assert likely_cause(inputs, (a @ b).T.reshape(1, 6, 5)).endswith("--order F --trans NT")
