"""Complex products. Their shapes and strides are in test_against_numpy.py."""

from dataclasses import replace

import numpy as np
import pytest
from descriptions import NVIDIA
from exact_products import Case, configured
from runtime.arrays import assert_same, exact, whole_numbers

from clmatmul import matmul
from clmatmul.core.dtypes import FLOAT
from clmatmul.core.precisions import COMPLEX64, COMPLEX128, FLOAT32
from clmatmul.core.problem import Problem
from clmatmul.core.views import Product
from clmatmul.plan.plans import plan_product
from clmatmul.strategies import STRATEGIES


def numbers(*shape):
    return whole_numbers(*shape, dtype=np.complex64)


def templates(plan):
    return [launch.source.template for launch in plan.launches]


def test_a_dft_by_matrix(queue):
    steps = np.arange(96)
    dft = np.exp(-2j * np.pi * np.outer(steps, steps) / 96).astype(np.complex64)
    signals = whole_numbers(5, 96)
    spectra = matmul(signals, dft, queue=queue, strategy="naive")
    assert spectra.dtype == np.complex64
    np.testing.assert_allclose(spectra, np.fft.fft(signals), atol=1e-4)


@pytest.mark.parametrize(
    "trans", ["CN", *(pytest.param(each, marks=pytest.mark.slow) for each in ("NC", "CC"))]
)
def test_conjugate_transposes(trans, description, queue):
    strategy = configured("naive", description, COMPLEX64)
    for shape, order in [((9, 7, 5), "C"), ((1, 7, 5), "C"), ((9, 7, 5), "F")]:
        problem = Problem(*shape, COMPLEX64, 2, trans, order, alpha=2 - 1j, beta=0.5j)
        Case(strategy, problem, offsets=(1, 3, 5), gap=1).run(queue)


@pytest.mark.slow
def test_a_real_product_goes_into_a_complex_out_with_complex_factors(multiply):
    a, b, out = whole_numbers(5, 3), whole_numbers(3, 4), numbers(5, 4)
    wanted = 1j * exact(a, b) + (2 - 1j) * out
    assert_same(multiply(a, b, out, alpha=np.complex64(1j), beta=2 - 1j, strategy="naive"), wanted)


@pytest.mark.slow
def test_a_factor_of_zero_reads_nothing_and_one_with_no_real_part_is_not_zero(multiply):
    a, b, out = numbers(5, 3), numbers(3, 4), numbers(5, 4)
    wanted = 1j * out
    assert_same(multiply(a * np.nan, b, out, alpha=0j, beta=1j, strategy="naive"), wanted)
    out[...] = np.nan
    assert_same(multiply(a, b, out, alpha=1j, beta=0j, strategy="naive"), 1j * exact(a, b))


def test_a_small_imaginary_part_keeps_its_own_accuracy(queue):
    """With three multiplications it would be the difference of two large sums."""
    random = np.random.default_rng(0)
    a, b = (
        (random.uniform(1, 2, shape) + 1e-6j * random.uniform(1, 2, shape)).astype(np.complex64)
        for shape in ((8, 64), (64, 8))
    )
    got, wanted = matmul(a, b, queue=queue, strategy="naive"), exact(a, b)
    np.testing.assert_allclose(got.real, wanted.real, rtol=2e-6)
    np.testing.assert_allclose(got.imag, wanted.imag, rtol=2e-6)


def test_what_is_not_finite_spoils_the_elements_that_it_does_in_numpy(queue):
    a, b = numbers(5, 3), numbers(3, 4)
    a[1, 2], b[0, 3] = complex(1, np.inf), complex(np.nan, 1)
    with np.errstate(invalid="ignore"):
        wanted = np.isfinite(a @ b)
    assert (np.isfinite(matmul(a, b, queue=queue, strategy="naive")) == wanted).all()


def test_the_real_kernel_serves_unchanged_and_only_b_is_packed():
    strategy = configured("local", NVIDIA, COMPLEX64)
    plan = Case(strategy, Problem(512, 256, 128, COMPLEX64, trans="NC")).plan
    (real,) = Case(strategy, Problem(512, 512, 256, FLOAT32)).plan.launches
    assert templates(plan) == ["pack/pack", "gemm/local"]
    assert plan.launches[1].source == real.source


def test_a_vector_times_a_matrix_does_not_double_the_matrix():
    problem = Problem(1, 4096, 4096, COMPLEX64, trans="NT")
    plan = Case(configured("naive", NVIDIA, COMPLEX64), problem).plan
    assert sum(plan.scratch_sizes.values()) < problem.views[1].nbytes / 100


@pytest.mark.parametrize("name", STRATEGIES)
def test_the_scratch_bound_holds(name):
    strategy = configured(name, NVIDIA, COMPLEX128)
    for shape in (2049, 2049, 2049), (3, 4097, 4097), (4097, 4097, 3), (1, 1, 10**7):
        for trans in "NN", "CC":
            a, b, c = Problem(*shape, COMPLEX128, trans=trans).views
            for views in (a, b, c), (a, replace(b, dtype=FLOAT), c):  # which grows eightfold
                product = replace(Product.of(*views), complex_factors=True)
                scratch = sum(plan_product(strategy, product).scratch_sizes.values())
                assert scratch <= 2 * sum(view.nbytes for view in views) + 64 * 2**20
