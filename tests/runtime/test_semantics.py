"""NumPy's and BLAS's rules, case by case."""

import numpy as np
import pytest
from pyopencl.array import to_device
from runtime.arrays import GUARD, assert_same, exact, mirrored, owner, whole_numbers

import clmatmul
from clmatmul.strategies import STRATEGIES


@pytest.fixture(params=["auto", *STRATEGIES])
def options(request, options_for):
    return options_for(request.param)


def test_public_surface():
    assert sorted(clmatmul.__all__) == ["Error", "Weights", "matmul"]


@pytest.mark.parametrize(
    "a_shape, b_shape",
    [
        ((5,), (5,)),
        ((5,), (2, 5, 3)),
        ((2, 3, 5), (5,)),
        ((2, 1, 3, 5), (4, 5, 6)),
        ((0,), (0,)),
        ((3, 0), (0, 4)),
        ((0, 5), (5, 4)),
        ((3, 5), (5, 0)),
        ((0, 3, 5), (1, 5, 4)),
    ],
)
def test_vectors_stacks_and_empty_dimensions(multiply, a_shape, b_shape):
    a, b = whole_numbers(*a_shape), whole_numbers(*b_shape)
    assert_same(multiply(a, b), exact(a, b))


@pytest.mark.skipif(np.__version__ < "2", reason="an array has at most 32 axes")
def test_as_many_axes_as_numpy_takes(queue):
    a, b = whole_numbers(2, *[1] * 40, 3, 5), whole_numbers(2, 5, 4)
    assert_same(clmatmul.matmul(a, b, queue=queue), a @ b)


def test_two_numpy_vectors_give_a_scalar(queue):
    vector = np.float32([1, 2, 3])
    result = clmatmul.matmul(vector, vector, queue=queue)
    assert (type(result), result) == (np.float32, 14)


def test_lists_other_byte_orders_and_unaligned_numpy_arrays(queue):
    records = np.zeros((4, 4), [("tag", "u1"), ("value", "f4")])
    records["value"] = values = whole_numbers(4, 4)
    swapped = values.astype(values.dtype.newbyteorder())
    out = swapped.copy()
    clmatmul.matmul(records["value"], swapped, out, beta=1, queue=queue)
    assert_same(out, exact(values, values) + values)
    assert_same(clmatmul.matmul([list(row) for row in values], values), exact(values, values))


def test_random_inputs_keep_float32_precision(multiply, options):
    tolerance = 0.1 if options.get("allow_tf32") else 1e-4
    a, b = np.random.default_rng(0).standard_normal((2, 100, 100), np.float32)
    np.testing.assert_allclose(multiply(a, b, **options), exact(a, b), rtol=0, atol=tolerance)


def test_float16_is_summed_in_float32(multiply):
    a, b = np.ones((16, 4096), np.float16), np.ones((4096, 16), np.float16)
    assert_same(multiply(a, b), np.full((16, 16), 4096))


def test_float16_overflows_only_after_alpha(multiply):
    a = np.full((4, 4), 256, np.float16)
    assert_same(multiply(a, a, alpha=2**-10), np.full((4, 4), 256))
    assert np.isposinf(multiply(a, a)).all()


@pytest.mark.parametrize("m, n, k", [(5, 7, 3), (9, 9, 9), (8, 8, 12), (1, 1, 1)])
def test_infinity_and_nan_go_where_numpy_puts_them(multiply, options, m, n, k):
    a, b = abs(whole_numbers(m, k)), abs(whole_numbers(k, n))
    a[-1, -1] = b[-1, -1] = np.inf  # beside the padding
    wanted = (a[:, :, None] * b).sum(axis=1)
    assert not np.isnan(wanted).any()
    assert_same(multiply(a, b, **options), wanted)
    a[0, 0], b[-1, 0] = np.nan, 0
    with np.errstate(invalid="ignore"):
        assert_same(multiply(a, b, **options), (a[:, :, None] * b).sum(axis=1))


def test_scratch_left_by_one_product_does_not_reach_the_next(multiply, options):
    poison = np.full((35, 35), np.nan, np.float32)
    assert np.isnan(multiply(poison, poison, **options)).all()
    a, b = whole_numbers(5, 3), whole_numbers(3, 7)
    assert_same(multiply(a, b, **options), exact(a, b))


def test_beta_0_never_reads_out(multiply, options):
    a, b = whole_numbers(17, 33).T, whole_numbers(17, 31)
    assert_same(multiply(a, b, np.full((33, 31), np.nan, np.float32), **options), exact(a, b))


@pytest.mark.parametrize("alpha, k", [(0, 5), (np.inf, 0)])
def test_a_product_without_terms_only_scales_out(multiply, launches, alpha, k):
    a, out = np.full((5, k), np.nan, np.float32), whole_numbers(5, 5)
    wanted = 2 * out
    assert_same(multiply(a, a.T, out, alpha=alpha, beta=2), wanted)
    out[...] = np.nan
    assert_same(multiply(a, a.T, out, alpha=alpha), np.zeros((5, 5)))
    assert {view.memory for launch in launches for view in launch.views.values()} == {"c"}


def test_edges_under_mixed_transposes(multiply, options):
    for n in range(1, 20):
        a, b = whole_numbers(5, 3), whole_numbers(3, n)
        assert_same(multiply(a, np.asfortranarray(b), **options), exact(a, b))
        assert_same(multiply(np.asfortranarray(a), b, **options), exact(a, b))


def test_views_at_offsets_leave_the_guards_around_out(multiply, options):
    a, b = whole_numbers(16)[1:].reshape(5, 3), whole_numbers(24)[3:].reshape(3, 7)
    out = np.full(50, GUARD, np.float32)[5:40].reshape(5, 7)
    multiply(a, b, out, **options)
    assert_same(owner(out), [GUARD] * 5 + list(exact(a, b).flat) + [GUARD] * 10)


@pytest.mark.parametrize("which", [0, 1])
def test_out_may_be_an_input(multiply, options, which):
    a, b = inputs = whole_numbers(150, 150), whole_numbers(150, 150)
    wanted = 2 * exact(a, b) - inputs[which]
    assert_same(multiply(a, b, inputs[which], alpha=2, beta=-1, **options), wanted)


@pytest.mark.parametrize(
    "a_stack, b_stack, multiplies",
    [
        ((1000,), (1000,), 1),
        ((2,) * 6, (), 1),
        ((2, 1, 2, 1), (3, 1, 3), 1),
        ((3, 1, 3, 1), (2, 1, 2, 1, 2), 2),
    ],
)
def test_a_stack_is_one_launch_up_to_four_unmerged_axes(
    multiply, launches, a_stack, b_stack, multiplies
):
    a, b = whole_numbers(*a_stack, 3, 4), whole_numbers(*b_stack, 4, 5)
    assert_same(multiply(a, b), exact(a, b))
    assert sum(launch.product is not None for launch in launches) == multiplies


def test_views_that_the_kernel_can_read_are_not_copied(queue, options_for, launches):
    x, y, z = whole_numbers(3, 40, 40)
    cases = [
        ("local", x[:32, :32], y[4:36, 8:40], z[:32, 1:33]),
        ("local", x.T, y.T, z.T),
        ("local", x[::-1], np.broadcast_to(y[0], (40, 40)), z[::-1]),
        ("naive", x[::-2, 1::3], y[:13, 3:], z[::2, :37]),
    ]
    for strategy, *views in cases:
        launches.clear()
        clmatmul.matmul(*mirrored(queue, *views), **options_for(strategy))
        assert len(launches) == 1


def test_params_reach_the_kernel_whatever_their_case(queue, launches):
    a = to_device(queue, whole_numbers(4, 4))
    clmatmul.matmul(a, a, strategy="Naive", params={"BLOCK_M": np.int64(3)}).finish()
    (launch,) = launches
    assert (launch.source.template, dict(launch.source.values)["block_m"]) == ("gemm/naive", 3)


@pytest.mark.parametrize("alpha", [2, np.float16(2), np.int64(2), np.array(2.0)], ids=repr)
def test_any_real_scalar_is_a_factor(multiply, alpha):
    a = whole_numbers(3, 3)
    assert_same(multiply(a, a, alpha=alpha), 2 * exact(a, a))


def test_a_repeated_call_sees_what_has_changed(queue):
    """The same three buffers each time, since a repeated call is known by those."""
    dense = [whole_numbers(12, 12) for _ in "abc"]
    a, b, out = (to_device(queue, each) for each in dense)
    wanted = dense[2].copy()
    for rows, turns, alpha in 2 * [(slice(6), False, 1.0)] + [
        (slice(6), False, 2.0),
        (slice(6), True, 2.0),
        (slice(6, 12), True, 2.0),
        (slice(6, 9), True, 2.0),
    ]:
        clmatmul.matmul(a[rows], b.T if turns else b, out[rows], alpha=alpha, beta=1.0)
        wanted[rows] += alpha * dense[0][rows] @ (dense[1].T if turns else dense[1])
        assert_same(out.get(), wanted)
    with pytest.raises(ValueError, match="too large"):
        clmatmul.matmul(a[6:9], b.T, out[6:9], alpha=1e300, beta=1.0)
