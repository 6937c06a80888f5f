"""Seeded properties: any shapes, strides, types and strategy give NumPy's answer, bit for bit."""

import itertools
import math

import numpy as np
import pytest
from exact_products import allowed_drift, widened
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from runtime.arrays import GUARD, assert_same, exact, owner, whole_numbers

from clmatmul.core.dtypes import RESULT_TYPES
from clmatmul.core.precisions import FLOAT16, PRECISIONS
from clmatmul.strategies import STRATEGIES

RESULTS = {each.inputs.numpy: each.result.numpy for each in PRECISIONS.values()}
FLOATS = [each.numpy for each in RESULT_TYPES if each.numpy.kind not in "ci"]
SIDES = st.sampled_from([4, 8, 3, 1, 2, 5, 7, 9, 16, 17, 32, 33, 0])


def factors_for(dtype):
    return st.sampled_from([1, -2, {"i": 3, "c": 0.5 - 1j}.get(np.dtype(dtype).kind, 0.5), 0])


def poison(dtype):
    return -99 if dtype.kind == "i" else np.nan


@st.composite
def shapes(draw):
    m, n, k = draw(SIDES), draw(SIDES), draw(SIDES)
    stacks = mutually_broadcastable_shapes(num_shapes=2, max_dims=3, max_side=3)
    a_stack, b_stack = draw(stacks).input_shapes
    a_is_vector, b_is_vector = (draw(st.integers(0, 5)) == 5 for _ in "ab")
    return (k,) if a_is_vector else (*a_stack, m, k), (k,) if b_is_vector else (*b_stack, k, n)


@st.composite
def views(draw, shape, dtype, filling, repeats):
    """Whole numbers amid `filling`: axes in any order, with steps, gaps and an offset."""
    order = draw(st.permutations(range(len(shape))))
    dense = draw(st.booleans())
    steps = st.just(1) if dense else st.sampled_from([1, 1, -1, 2, -3, *[0] * repeats])
    gaps = st.just(0) if dense else st.sampled_from([0, 1, 4])
    strides, size = [0] * len(shape), 1
    for axis in reversed(order):
        step = draw(steps)
        strides[axis] = step * size
        size *= max(1, abs(step) * shape[axis]) + draw(gaps)
    offset = draw(gaps)
    memory = np.full(offset + size, filling, dtype)
    offset -= sum(min(0, step) * max(0, n - 1) for n, step in zip(shape, strides, strict=True))
    unit = memory.itemsize
    view = np.ndarray(shape, dtype, memory, offset * unit, [step * unit for step in strides])
    real, imag = np.random.default_rng(math.prod(shape) + offset).integers(-3, 4, (2, *shape))
    view[...] = real + 1j * imag if dtype.kind == "c" else real
    return view


def check(data, multiply, types, result_type, options, drift=lambda k: 0):
    a_shape, b_shape = data.draw(shapes())
    # NaN around the inputs spoils any sum that takes in an element from outside them.
    a = data.draw(views(a_shape, types[0], poison(types[0]), repeats=True))
    b = data.draw(views(b_shape, types[1], poison(types[1]), repeats=True))
    alpha = data.draw(factors_for(result_type))
    wanted, slack = alpha * exact(a, b), abs(alpha) * drift(a_shape[-1])
    if data.draw(st.booleans()):
        result = multiply(a, b, alpha=alpha, **options)
        assert result.dtype == result_type
        assert_same(result, wanted, slack)
        return
    out = data.draw(views(wanted.shape, types[2], GUARD, repeats=False))
    beta = data.draw(factors_for(types[2]))
    wanted = wanted + beta * widened(out)
    if beta == 0:
        out[...] = poison(out.dtype)
    assert multiply(a, b, out, alpha=alpha, beta=beta, **options) is out
    assert_same(out, wanted, slack)
    out[...] = GUARD
    assert (owner(out) == GUARD).all()


@pytest.mark.parametrize("dtype", RESULTS, ids=str)
@pytest.mark.parametrize(
    "strategy", ["auto", *(pytest.param(name, marks=pytest.mark.slow) for name in STRATEGIES)]
)
def test_shapes_and_strides(multiply, options_for, description, strategy, dtype):
    if description.kind != "gpu" and dtype != np.float32:
        pytest.skip("a CPU driver takes too long to build every strategy in every type")
    options = options_for(strategy, dtype)

    def drift(k):
        return (
            allowed_drift(description, FLOAT16, k)
            if strategy == "tensor" and dtype.kind != "i"
            else 0
        )

    @settings(max_examples=150)
    @given(st.data())
    def holds(data):
        check(data, multiply, [dtype, dtype, RESULTS[dtype]], RESULTS[dtype], options, drift)

    holds()


@settings(max_examples=100)
@given(data=st.data())
@pytest.mark.slow
def test_complex_with_complex_and_with_real(multiply, description, data):
    mixes = ["FFF", "fFF", "FfF", *["dFD", "FDF"] * description.float64]
    types = [*map(np.dtype, data.draw(st.sampled_from(mixes)))]
    check(data, multiply, types, np.result_type(*types[:2]), dict(strategy="naive"))


@settings(max_examples=250)
@given(data=st.data())
@pytest.mark.slow
def test_mixed_types(multiply, description, data):
    usable = [t for t in FLOATS if description.float64 or t != np.float64]
    triples = list(itertools.product(usable, repeat=3))
    if description.kind != "gpu":  # which is slow to build them all; this still has every pair
        triples = [t for t in triples if sum(map(usable.index, t)) % len(usable) == 0]
    types = data.draw(st.sampled_from(triples))
    a, b, _ = types
    # NumPy has no common type for float16 and bfloat16.
    promoted = np.float32 if a != b and a.itemsize == b.itemsize else np.result_type(a, b)
    check(data, multiply, types, promoted, dict(strategy="naive"))


@settings(max_examples=100)
@given(data=st.data())
def test_out_anywhere_in_the_memory_of_the_inputs(multiply, data):
    side = data.draw(st.integers(1, 40))
    memory = whole_numbers(2 * side, 2 * side)

    def window():
        row, col = (data.draw(st.integers(0, side)) for _ in "rc")
        view = memory[row : row + side, col : col + side]
        return data.draw(st.sampled_from([view, view.T, view[::-1]]))

    a, b, out = window(), window(), window()
    beta = data.draw(factors_for(np.float32))
    wanted = exact(a, b) + beta * out
    assert_same(multiply(a, b, out, beta=beta, strategy="naive"), wanted)
