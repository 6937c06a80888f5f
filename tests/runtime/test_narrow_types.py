"""int8, float8, and integer arrays beside float ones."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from runtime.arrays import assert_same, exact, whole_numbers

from clmatmul import Error, matmul
from clmatmul.core.dtypes import ARRAY_TYPES, promote

INTEGERS = [each for each in ARRAY_TYPES if each.is_integer]
EIGHT_BITS = [np.int8, float8_e4m3fn, float8_e5m2]
naive_and_fastest = pytest.mark.parametrize("strategy", ["naive", "tensor"])


@naive_and_fastest
@pytest.mark.parametrize("dtype", EIGHT_BITS)
def test_every_value_is_read_as_it_is(dtype, strategy, options_for, queue):
    column = np.arange(256, dtype=np.uint8).view(dtype)[:, None]
    got = matmul(column, np.ones((1, 1), dtype), queue=queue, **options_for(strategy, dtype))
    assert got.dtype == (np.int32 if dtype is np.int8 else np.float32)
    assert_same(got, column.astype(float))


@naive_and_fastest
def test_int8_is_exact_past_float32_and_wraps_around_past_int32(strategy, options_for, queue):
    options = options_for(strategy, np.int8)
    for k in 2**17 - 1, 2**17 + 5:
        a, b = np.full((2, k), -128, np.int8), np.full((k, 3), -128, np.int8)
        a[0, 0] = b[0, 0] = 1
        wanted = a.astype(np.int64) @ b.astype(np.int64)
        assert (wanted.max() < 2**31) == (k < 2**17)
        np.testing.assert_array_equal(matmul(a, b, queue=queue, **options), wanted.astype(np.int32))


@pytest.mark.parametrize(
    "dtype",
    [
        np.float64,
        *(
            pytest.param(each, marks=pytest.mark.slow)
            for each in (np.float16, bfloat16, np.float32, np.complex64, np.complex128)
        ),
    ],
)
def test_only_an_int32_result_wraps_around(multiply, dtype):
    for k in 2**17, 2**18 + 77:
        a, b = np.full((2, k), -128, np.int8), np.full((k, 3), -128, np.int8)
        a[0, 0] = b[1, 0] = 1
        b[k // 2 :, 2] = 127  # large sums that cancel
        alpha = 2.0**-20 * (1j if np.dtype(dtype).kind == "c" else 1)
        wanted = (alpha * (a.astype(np.int64) @ b) - 1).astype(dtype)
        got = multiply(a, b, np.full((2, 3), 2, dtype), alpha=alpha, beta=-0.5, strategy="naive")
        np.testing.assert_array_equal(got, wanted)


@pytest.mark.slow
@pytest.mark.parametrize(("strategy", "split_k"), [("auto", 0), ("local", 4), ("tensor", 4)])
def test_long_int8_sums_are_exact_in_stacks_and_slices(multiply, options_for, strategy, split_k):
    options = options_for(strategy, np.int8)
    if split_k:
        options["params"] = options.get("params", {}) | {"split_k": split_k}
    a = np.random.default_rng(0).integers(-128, -120, (2, 3, 140_000), np.int8)
    got = multiply(a, a[0].T, np.full((2, 3, 3), np.nan), **options)
    np.testing.assert_array_equal(got, a.astype(np.int64) @ a[0].T)


@pytest.mark.slow
def test_int8_takes_whole_factors_and_with_a_float_out_any(multiply):
    a, b = whole_numbers(5, 3, dtype=np.int8), whole_numbers(3, 4, dtype=np.int8)
    out = whole_numbers(5, 4, dtype=np.int32)
    wanted = (2**24 + 1) * exact(a, b) - 3 * out
    assert_same(multiply(a, b, out, alpha=2**24 + 1, beta=-3.0, strategy="naive"), wanted)
    for alpha, cause in (0.5, "whole number"), (np.nan, "whole number"), (2**31, "too large"):
        with pytest.raises(ValueError, match=cause):
            multiply(a, b, out, alpha=alpha, strategy="naive")
    ones = np.ones((1, 1), np.int8)
    assert multiply(ones, ones, alpha=-(2**31), strategy="naive") == -(2**31)
    scaled = multiply(a, b, np.ones((5, 4), np.float32), alpha=0.25, beta=0.5, strategy="naive")
    assert_same(scaled, 0.25 * exact(a, b) + 0.5)


@pytest.mark.parametrize("instruction", ["wgmma", "mma"])
@pytest.mark.parametrize("dtype", EIGHT_BITS[1:])
def test_a_long_float8_sum_keeps_its_small_terms_on_a_gpu(dtype, instruction, gpu, queue):
    """In 14 bits, the sum would stop growing at a sixteenth of this."""
    a = np.ones((128, 2**18), dtype)
    try:
        got = matmul(a, a.T, queue=queue, strategy="tensor", params={"instruction": instruction})
    except Error as refusal:
        assert "self-check" not in str(refusal)
        pytest.skip(str(refusal))
    assert (got == 2**18).all()


@pytest.mark.parametrize("integer", INTEGERS, ids=str)
def test_an_integer_is_promoted_as_numpy_does(integer):
    for other in (each for each in ARRAY_TYPES if not each.is_integer):
        wanted = (np.ones(1, integer.numpy) @ np.ones(1, other.numpy)).dtype
        if other.numpy == bfloat16 and integer.size == 1:  # NumPy has no product in bfloat16
            wanted = other.numpy
        assert promote(integer, other).numpy == promote(other, integer).numpy == wanted


@pytest.mark.parametrize(
    ("integer", "floating"),
    [
        (np.bool_, np.float32),
        (np.int32, np.float32),
        (np.int8, bfloat16),
        (np.uint8, np.float16),
        (np.int16, float8_e4m3fn),
        (np.uint16, np.complex64),
        (np.uint32, np.float64),
        (np.int64, np.complex64),
        (np.uint64, np.float32),
    ],
)
@pytest.mark.slow
def test_the_ends_of_an_integer_type_keep_their_values(integer, floating, multiply, description):
    if np.dtype(integer).itemsize > 2 and not description.float64:
        pytest.skip("the device has no float64")
    ends = (0, 1) if integer is np.bool_ else (np.iinfo(integer).min, np.iinfo(integer).max)
    a = np.array([ends, ends[::-1]], integer)
    if integer is np.bool_:
        a.view(np.uint8)[0, 1] = 7  # which NumPy also takes as true
    assert_same(multiply(a, np.eye(2).astype(floating), strategy="naive"), a.astype(float))


@pytest.mark.parametrize("types", ["ii", "bB", "??", "b?", "qq"])
def test_other_integer_products_are_refused_with_a_hint(types, multiply):
    with pytest.raises(TypeError, match=r"int8 by int8.*astype\(np.float64\)"):
        multiply(*(np.ones((2, 2), each) for each in types))


@pytest.mark.parametrize("dtype", EIGHT_BITS)
def test_no_result_has_8_bits(dtype, multiply):
    square = np.ones((2, 2), dtype)
    with pytest.raises(TypeError, match=r"out has dtype .* needs one of .*float32"):
        multiply(square, square, square.copy())
