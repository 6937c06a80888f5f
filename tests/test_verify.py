"""The check must catch the least fault, and pass whatever honest arithmetic gives."""

from itertools import product

import numpy as np
import pytest
from descriptions import CDNA, RDNA
from exact_products import allowed_drift, assert_between

from clmatmul.core.errors import Unsuitable
from clmatmul.core.precisions import BFLOAT16, COMPLEX64, FLOAT16, FLOAT32, INT8, PRECISIONS, TF32
from clmatmul.core.problem import ORDERS, TRANSPOSES, Problem
from clmatmul.core.verify import SMALLEST_INPUT, Inputs, passes

every_dtype = pytest.mark.parametrize("precision", PRECISIONS.values(), ids=str)


def cut_to_tf32(values):
    return (values.view(np.uint32) & 0xFFFFE000).view(np.float32)


def terms_of(inputs):
    """Indexed by matrix, row, column and step of K."""
    precision = inputs.problem.precision
    a, b = (x.astype(precision.sums.numpy) for x in (inputs.a, inputs.b))
    if precision is TF32:
        a, b = cut_to_tf32(a), cut_to_tf32(b)
    return a[:, :, None, :] * b.swapaxes(1, 2)[:, None, :, :]


def finish(inputs, sums):
    problem = inputs.problem
    result = sums * sums.dtype.type(problem.alpha)
    if problem.beta:
        result += sums.dtype.type(problem.beta) * inputs.c.astype(sums.dtype)
    return result.astype(problem.precision.result.numpy)


def summed_in_order(inputs, terms=None):
    """The order that gathers most error."""
    return finish(inputs, (terms_of(inputs) if terms is None else terms).cumsum(-1)[..., -1])


@every_dtype
@pytest.mark.parametrize(
    ("side", "k"),
    [(150, 1), (100, 3), (16, 4096), (1, 1), pytest.param(3, 200_000, marks=pytest.mark.slow)],
)
def test_right_results_pass(precision, side, k):
    small = 1e-2 if precision is FLOAT16 else 1e-7
    factors = [(1, 0), (0.1, -0.3), (-20, 1), (small, 0), (1e-30, 1), (1, 2e4), (0, 1), (0, 0)]
    if precision is INT8:
        factors = [(1, 0), (-20, 1), (1, 20_000), (0, 1), (0, 0)]
    if precision.inputs.is_complex:
        factors += [(1j, 0), (0.1 - 3j, 2e4j)]
    for alpha, beta in factors:
        for inputs in passes(Problem(side, side, k, precision, alpha=alpha, beta=beta)):
            assert inputs.check(summed_in_order(inputs)).fault is None


def summed_as_on_rdna_3(terms):
    """Two terms a step. One whose sign is not the sum's loses half a last bit of the largest."""
    sums = np.zeros(terms.shape[:-1], np.float32)
    for pair in np.moveaxis(terms.reshape(*sums.shape, -1, 2), (-2, -1), (0, 1)).astype(float):
        unit = np.spacing(np.maximum(abs(sums), abs(pair).max(0).astype(np.float32))) / 2
        opposed = np.signbit(pair) != np.signbit(sums)
        sums = (sums + (pair - opposed * np.sign(pair) * unit).sum(0)).astype(np.float32)
    return sums


@pytest.mark.parametrize(("precision", "k"), [(FLOAT16, 18), (BFLOAT16, 1096), (FLOAT16, 16384)])
def test_rdna_3s_inexact_sums_pass_there_and_a_dropped_term_does_not(precision, k):
    problem = Problem(16, 16, k, precision)
    exact = Inputs.draw(problem, exact=True, device=RDNA)
    terms = terms_of(exact)
    result = finish(exact, summed_as_on_rdna_3(terms))
    assert exact.check(result).fault is None
    if k > 18:
        assert Inputs.draw(problem, exact=True, device=CDNA).check(result).fault
    terms[..., k // 2] = 0
    assert exact.check(finish(exact, summed_as_on_rdna_3(terms))).fault
    timed = passes(problem, RDNA)[-1]
    assert timed.check(finish(timed, summed_as_on_rdna_3(terms_of(timed)))).fault is None


def test_where_rdna_3s_drift_could_be_a_term_there_is_no_verdict():
    inputs = Inputs.draw(Problem(8, 8, 2**17, FLOAT16), exact=True, device=RDNA)
    sums = terms_of(inputs).sum(-1)
    assert inputs.check(finish(inputs, sums)).fault is None
    with pytest.raises(Unsuitable, match="cannot be told from a missing term"):
        inputs.check(finish(inputs, sums + 1))
    assert inputs.check(finish(inputs, sums + 16)).fault


def test_the_tests_own_tolerance_on_rdna_3():
    terms = np.random.default_rng(0).choice([-9, -6, -4, -3, -2, -1, 1, 2, 3, 4, 6, 9], (2000, 200))
    got, wanted = summed_as_on_rdna_3(terms), terms.sum(-1)
    assert (got != wanted).any()
    drift = allowed_drift(RDNA, FLOAT16, 200)
    assert_between(got, wanted - drift, wanted + drift)
    with pytest.raises(AssertionError):
        assert_between(got + 1, wanted - drift, wanted + drift)
    assert allowed_drift(CDNA, FLOAT16, 200) == 0


def test_sums_truncated_as_by_matrix_cores_pass():
    inputs = Inputs.draw(Problem(16, 16, 2**19, FLOAT16))
    a, b = (x[0].astype(float) for x in (inputs.a, inputs.b))
    sums = np.zeros((1, 16, 16))
    for step in a.reshape(16, -1, 16).swapaxes(0, 1) @ b.reshape(-1, 16, 16):
        sums = ((sums + step).view(np.int64) >> 29 << 29).view(float)
    assert inputs.check(finish(inputs, sums)).fault is None


@every_dtype
@pytest.mark.parametrize(("alpha", "beta"), [(1, 0), (1e-5, 0), (1, 2e4), (0, 1)])
def test_the_smallest_term_dropped_from_one_element_is_caught(precision, alpha, beta):
    faults, alpha = [], int(alpha) if precision is INT8 else alpha
    if precision is INT8 and not alpha:  # which leaves no term to drop
        alpha = 3
    for inputs in passes(Problem(8, 8, 4096, precision, alpha=alpha, beta=beta)):
        terms = terms_of(inputs)
        terms[0, 3, 5, np.abs(terms[0, 3, 5]).argmin()] = 0
        faults.append(inputs.check(summed_in_order(inputs, terms)).fault)
    assert any(fault and "1 of 64 elements" in fault and "[3, 5]" in fault for fault in faults)


@every_dtype
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_element_that_is_no_number_is_found(precision, order, value):
    inputs = Inputs.draw(Problem(300, 250, 2, precision, batch=2, order=order))
    result = summed_in_order(inputs)
    if precision is INT8:
        pytest.skip("an integer is always a number")
    result[1, 299, 248] = value  # past the first slice that is compared
    error, fault = inputs.check(result)
    assert error is None
    assert fault.startswith("1 of 150000 elements are wrong; [299, 248] of matrix 1 is")


@every_dtype
@pytest.mark.parametrize("beta", [0, 1])
def test_an_unwritten_element_is_caught(precision, beta):
    inputs = Inputs.draw(Problem(8, 8, 1, precision, beta=beta))
    result = summed_in_order(inputs)
    result[0, 7, 7] = inputs.c[0, 7, 7]
    assert "[7, 7]" in inputs.check(result).fault


def test_int8_is_held_to_the_last_digit_of_its_whole_range():
    inputs = Inputs.draw(Problem(8, 8, 4096, INT8, alpha=201))
    assert (inputs.a.min(), inputs.a.max(), inputs.a.all()) == (-128, 127, True)
    result = summed_in_order(inputs)
    assert abs(result).max() > 2**24 and inputs.check(result) == (0, None)
    result.flat[abs(result).argmax()] += 1
    assert inputs.check(result).fault.startswith("1 of 64")


def test_a_missing_conjugate_and_one_wrong_part_are_caught():
    inputs = Inputs.draw(Problem(8, 8, 64, COMPLEX64, trans="CN"))
    assert inputs.check(inputs.a @ inputs.b).fault
    result = inputs.a.conj() @ inputs.b
    assert inputs.check(result).fault is None
    result[0, 2, 3] += 0.01j
    assert "1 of 64 elements are wrong; [2, 3]" in inputs.check(result).fault


def test_lower_precision_does_not_pass_for_the_type():
    inputs = Inputs.draw(Problem(8, 8, 4096, FLOAT32))
    assert inputs.check(cut_to_tf32(inputs.a) @ cut_to_tf32(inputs.b)).fault
    inputs = Inputs.draw(Problem(8, 8, 4096, FLOAT16))
    assert inputs.check(summed_in_order(inputs, terms_of(inputs).astype(np.float16))).fault


def test_error_is_the_largest_difference_over_the_largest_element():
    inputs = Inputs.draw(Problem(8, 8, 8))
    result = inputs.a.astype(float) @ inputs.b.astype(float)
    largest = np.abs(result).max()
    result[0, 0, :2] += 0.25, -0.5
    assert inputs.check(result).error == pytest.approx(0.5 / largest)


def test_inputs_lie_as_the_problem_says_and_none_is_small():
    for trans, order in product(TRANSPOSES, ORDERS):
        inputs = Inputs.draw(Problem(30, 40, 50, trans=trans, order=order, beta=1))
        for matrices, letter in zip((inputs.a, inputs.b, inputs.c), trans + "N", strict=True):
            stored = matrices[0].T if letter == "T" else matrices[0]
            assert stored.flags[order]
            assert SMALLEST_INPUT <= np.abs(stored).min() < np.abs(stored).max() <= 1
            assert abs(stored.mean()) < 0.1


def test_rows_are_timed_on_random_inputs_with_the_factors_asked_for():
    problem = Problem(8, 8, 4096, FLOAT16, alpha=2, beta=3)
    exact, timed = passes(problem)
    assert set(exact.a.ravel().tolist()) == {-1, 1}
    assert (timed.problem, timed.exact) == (problem, False)
    assert len(passes(Problem(8, 8, 4096))) == 1


def test_no_pass_overflows_unless_the_problem_does():
    for inputs in passes(Problem(8, 8, 4096, FLOAT16, alpha=700)):
        assert inputs.check(summed_in_order(inputs)).fault is None
    with pytest.raises(Unsuitable, match="overflow float16"):
        passes(Problem(8, 8, 4096, FLOAT16, alpha=7000))


@pytest.mark.parametrize("precision", [FLOAT16, FLOAT32], ids=str)
@pytest.mark.parametrize("scalar", ["alpha", "beta"])
def test_zeros_never_pass_for_a_small_result(precision, scalar):
    outcomes = set()
    for power in range(-6, 8):
        scalars = {"alpha": 0, scalar: precision.result.smallest * 2.0**power}
        try:
            inputs = passes(Problem(4, 4, 16, precision, **scalars))[-1]
        except Unsuitable as reason:
            outcomes.add(str(reason))
        else:
            outcomes.add(inputs.check(np.zeros_like(inputs.c)).fault and "wrong")
    assert outcomes == {f"the result would underflow {precision}", "wrong"}


@pytest.mark.filterwarnings("error")
def test_the_error_flags_of_a_blas_give_no_warning():
    """Apple's sets them for no reason. Here an overflow does."""
    inputs = Inputs.draw(Problem(4, 4, 4, PRECISIONS["float64"]))
    inputs.a[...] = inputs.b[...] = 1e300
    assert inputs.overflows
