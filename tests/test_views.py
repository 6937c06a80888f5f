"""Views against NumPy's own strides, over memory in which each element holds its address."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clmatmul.core.dtypes import FLOAT
from clmatmul.core.views import VIEW_BYTES, Product, View, dense_strides


def addresses(view):
    return view.offset + np.tensordot(view.strides, np.indices(view.shape), 1)


def terms(product):
    """The addresses in C, A and B of every multiplication, whichever operand is called a."""
    operands = {
        product.a.memory: addresses(product.a)[..., :, :, None],
        product.b.memory: addresses(product.b)[..., :, None, :],
    }
    each = np.broadcast_arrays(addresses(product.c)[..., None, :, :], operands["a"], operands["b"])
    return sorted(zip(*(places.ravel().tolist() for places in each), strict=True))


@st.composite
def operands(draw):
    batch = draw(st.lists(st.integers(1, 3), max_size=3))
    m, n, k = (draw(st.integers(1, 3)) for _ in range(3))

    def view(name, rows, cols):
        shape = (*batch, rows, cols)
        # Mostly dense, so that axes can merge; else broadcast, reversed or stepped.
        scales = st.sampled_from([1, 1, 1, 1, 0, -1, 2])
        strides = [stride * draw(scales) for stride in dense_strides(shape)]
        if draw(st.booleans()):
            strides[-2:] = 1, rows
        return View(name, FLOAT, shape, tuple(strides), draw(st.integers(0, 9)))

    return view("a", m, k), view("b", k, n), view("c", m, n)


@given(operands())
def test_turning_and_merging_keep_every_term(views):
    a, b, c = views
    product = Product.of(a, b, c)
    assert terms(product) == terms(Product(a.transposed(), b, c))
    assert 1 not in product.c.batch
    if min(product.c.rows, product.c.cols) > 1:
        assert abs(product.c.strides[-1]) <= abs(product.c.strides[-2])


@given(operands())
def test_two_parts_make_the_whole(views):
    product = Product.of(*views)
    for axis in ("m", "n", "k", *range(len(product.c.batch))):
        first, rest = product.part(axis, 0, 1), product.part(axis, 1, product.extent(axis))
        assert sorted(terms(first) + terms(rest)) == terms(product)
        assert (first.continues, rest.continues) == (False, axis == "k")


def test_dense_batches_merge_into_one_axis():
    views = (View(name, FLOAT, (2, 1, 3, 4, 4), (48, 48, 16, 4, 1)) for name in "abc")
    assert Product.of(*views).c.shape == (6, 4, 4)


@pytest.mark.parametrize(
    ("a_shape", "b_shape", "merged"),
    [
        ((2, 3, 4, 5), (5, 6), (24, 6)),
        ((7, 1, 5), (5, 6), (7, 6)),
        ((4, 5), (7, 5, 1), (7, 4)),
        ((2, 3, 4, 5), (2, 1, 5, 6), (2, 12, 6)),
        ((4, 5), (7, 5, 6), (7, 4, 6)),
    ],
)
def test_a_stack_times_one_matrix_is_one_product(a_shape, b_shape, merged):
    a, b = np.zeros(a_shape, np.float32), np.zeros(b_shape, np.float32)
    c = a @ b

    def view(name, array):
        array = np.broadcast_to(array, c.shape[:-2] + array.shape[-2:])
        return View(name, FLOAT, array.shape, tuple(step // 4 for step in array.strides))

    a, b, c = map(view, "abc", (a, b, c))
    product = Product.of(a, b, c)
    assert product.c.shape == merged
    assert terms(product) == terms(Product(a.transposed(), b, c))


def test_a_broadcast_matrix_is_counted_once():
    assert View("a", FLOAT, (5, 2, 3, 4), (0, 12, 4, 1)).nbytes == 2 * 3 * 4 * 4


@pytest.mark.parametrize(
    ("change", "whole"),
    [
        ({}, True),
        ({"offset": 2}, False),
        ({"shape": (2, 3, 6)}, False),
        ({"strides": (38, 12, 1)}, False),
        ({"strides": (36, 10, 1)}, False),
        ({"strides": (36, 12, -1)}, False),
        ({"base_aligned": False}, False),
    ],
)
def test_rows_are_vectors_only_if_everything_is_aligned(change, whole):
    fields = {"shape": (2, 3, 8), "strides": (36, 12, 1), "offset": 4, **change}
    assert View("a", FLOAT, **fields).has_vector_rows(4) == whole


def test_the_kernel_argument_has_64_bit_strides_and_the_fastest_axis_first():
    argument = View("a", FLOAT, (2, 3, 4, 5), (2**40, -7, 2**33, 1), 2**35).to_bytes()
    assert len(argument) == VIEW_BYTES
    assert np.frombuffer(argument, np.int64, 7).tolist() == [2**35, 2**33, 1, -7, 2**40, 0, 0]
    assert np.frombuffer(argument, np.int32, offset=56).tolist() == [4, 5, 3, 2, 1, 1]
