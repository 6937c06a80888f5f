"""`emulated` against long double. Without matrix cores it runs the same arithmetic on `local`."""

import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from emulation import hard_inputs
from emulation.hard_inputs import half_zero, normal, roundings, spread
from hypothesis import given, settings
from hypothesis import strategies as st
from pyopencl.array import to_device
from simulator import simulate

from bench.matrices import PAIRS
from clmatmul import matmul
from clmatmul.core.precisions import COMPLEX128, FLOAT32, FLOAT64, PRECISIONS
from clmatmul.core.problem import Problem
from clmatmul.core.verify import Inputs
from clmatmul.devices.query import describe
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import StrategyGemm
from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.plan.emulation import Emulated
from clmatmul.plan.emulation import steps as emulation
from clmatmul.plan.emulation.verdicts import SQUARE, Branch
from clmatmul.strategies.local import Local
from clmatmul.vendors.nvidia.chips import capability

FEW_ROUNDINGS = {np.float32: 13, np.float64: 6}  # the manual's bounds
SMALL = dict(block_m=8, block_n=8, block_k=4, tile_m=4, tile_n=4, vector=4, unroll=1)
EMULATED_SMALL = SMALL | dict(block_k=16)

pytestmark = pytest.mark.skipif(
    np.finfo(np.longdouble).eps >= np.finfo(float).eps, reason="nothing here is wider than float64"
)


def bound(array):
    return FEW_ROUNDINGS[array.real.dtype.type]


class Multiplier:
    def __init__(self, queue, description, precision, params):
        self._stopwatch, self.precision = Stopwatch(queue), precision
        self.local = Local.configure(description, precision, SMALL)
        self.emulated = replace(
            Emulated.configure(description, precision, params), native=self.local
        )

    def typed(self, arrays):
        return [x.astype(self.precision.inputs.numpy, order="C") for x in arrays]

    def run(self, strategy, a, b):
        problem = Problem(len(a), b.shape[1], len(b), self.precision)
        gemm = StrategyGemm(strategy, Buffers(self._stopwatch, problem))
        c = np.full(problem.shapes[2], np.nan, a.dtype)
        result = gemm.compute(Inputs(problem, a[None], b[None], c, exact=False))[0]
        self.verdict = gemm.verdict
        return result, gemm.fell_back

    def check(self, arrays):
        """Whether it fell back."""
        a, b = self.typed(arrays)
        native, _ = self.run(self.local, a, b)
        mended, _ = self.run(self.emulated.mender, a, b)
        result, fell_back = self.run(self.emulated, a, b)
        if self.verdict is Branch.FALL_BACK:
            assert (result == native).all()
        else:  # only in float32 does the error grow with K
            of_sums = 2 * roundings(a, b, native) if self.precision is FLOAT32 else 0
            emulated = result != mended if fell_back else True
            assert roundings(a, b, result, where=emulated) <= max(of_sums, bound(a))
        return fell_back


@pytest.fixture(scope="module", params=["usual", "mma"])
def params(request, description):
    if request.param == "usual":
        return EMULATED_SMALL if description.kind == "cpu" else {}
    if capability(description) != 90:
        pytest.skip("needs a card that has another instruction beside mma")
    return {"instruction": "mma"}


@pytest.fixture(
    scope="module", params=[FLOAT32, pytest.param(FLOAT64, marks=pytest.mark.slow)], ids=str
)
def multiplier(request, queue, description, params):
    if refusal := Emulated.refusal(description, request.param):
        pytest.skip(refusal)
    return Multiplier(queue, description, request.param, params)


@pytest.mark.parametrize("draw", [*hard_inputs.EMULATED, *hard_inputs.OTHERS])
def test_it_is_as_accurate_as_the_native_kernel(multiplier, draw):
    facts = np.finfo(multiplier.precision.inputs.numpy)
    fell_back = multiplier.check(draw(np.random.default_rng(1), facts))
    assert not (fell_back and draw in hard_inputs.EMULATED)


@settings(max_examples=40)
@given(
    st.integers(0, 999),
    st.integers(0, 24),
    st.sampled_from([0, 0, 0.02, 0.3, 0.9]),
    st.sampled_from([4, 8, 64, 400]),
)
def test_on_either_side_of_the_guards_limit(multiplier, seed, bits, zeros, k):
    multiplier.check(spread(np.random.default_rng(seed), bits, zeros, k=k))


@pytest.mark.parametrize(("m", "n"), [(1, 100), (7, 9)])
def test_a_few_long_positive_sums_need_no_luck(multiplier, m, n):
    """In so few, the native kernel's errors can happen to cancel, so twice them is no allowance."""
    random = np.random.default_rng(8)
    for _ in range(10):
        a, b = multiplier.typed((random.random((m, 8192)), random.random((8192, n))))
        result, fell_back = multiplier.run(multiplier.emulated, a, b)
        assert not fell_back and roundings(a, b, result) < bound(a)


def test_the_guard_trips_before_small_elements_lose_their_digits(multiplier):
    random, verdicts = np.random.default_rng(2), []
    for bits in range(24):
        a, b = (random.uniform(1, 2, x.shape) for x in normal(random, k=4))
        a[:, 0], b[0], b[2:] = 2.0**bits, 0, 0
        verdicts.append(multiplier.check((a, b)))
    assert verdicts == sorted(verdicts) and not verdicts[6] and verdicts[-1]


@pytest.mark.parametrize(
    "draw",
    [
        hard_inputs.wide_range_in_a_row,
        hard_inputs.scales_that_cancel_along_k,
        hard_inputs.huge_meets_zeros,
        hard_inputs.large_ones_never_meet,
        hard_inputs.one_small_term,
    ],
)
def test_without_the_guard_these_inputs_do_hurt(multiplier, draw, monkeypatch):
    emulate = emulation.emulate

    def careless(*arguments):
        return [each for each in emulate(*arguments) if each.source.template != "emulate/guard"]

    monkeypatch.setattr(emulation, "emulate", careless)
    a, b = multiplier.typed(draw(np.random.default_rng(1), None))
    assert roundings(a, b, multiplier.run(multiplier.emulated, a, b)[0]) > 3 * bound(a)


@pytest.mark.parametrize("k", [512, 4096, 8192])
@pytest.mark.parametrize("draw", ["standard_normal", "random"])
def test_the_guard_lets_ordinary_data_pass(multiplier, description, draw, k):
    """Its verdict rests on each operand's worst line, so a GPU gets a square matrix."""
    lines, draw = k if description.kind == "gpu" else 16, getattr(np.random.default_rng(3), draw)
    a, b = multiplier.typed((draw((lines, k)), draw((k, lines))))
    assert multiplier.run(multiplier.emulated, a, b)[1] is False


@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("operand", [0, 1])
def test_nan_and_infinity_land_where_numpy_puts_them(multiplier, special, operand):
    a, b = arrays = multiplier.typed(normal(np.random.default_rng(4)))
    a[2, 7] = b[7, 3] = 0
    arrays[operand][7, 7] = special
    result, _ = multiplier.run(multiplier.emulated, a, b)
    with np.errstate(invalid="ignore"):
        wanted = a @ b
    assert np.isnan(wanted).any() and np.isinf(wanted).any() == np.isinf(special)
    np.testing.assert_allclose(result, wanted, rtol=0, atol=1e-3)


@pytest.mark.parametrize(("m", "n"), [(4, 4), (8, 4), (4, 8), (21, 13)])
def test_blocks_that_cross_the_edge_on_either_branch(multiplier, m, n):
    a, b = normal(np.random.default_rng(5), m, n)
    assert not multiplier.check((a, b))
    a[1, 9], b[9] = 2.0**35, 0
    assert multiplier.check((a, b))


def test_each_piece_of_a_long_k_has_a_verdict_of_its_own(multiplier):
    a, b = multiplier.typed(normal(np.random.default_rng(5), 4, 4, 2**17))
    a[1, -9], b[-9] = 2.0**35, 0
    result, fell_back = multiplier.run(multiplier.emulated, a, b)
    assert fell_back and roundings(a, b, result) < bound(a)


@pytest.mark.parametrize(("m", "n", "k"), [(50, 70, 40), (3, 500, 900), (8, 8, 30_000)])
def test_autos_own_kernel_takes_over_and_stays_inside_c(queue, params, m, n, k):
    a, b = (x.astype(np.float32) for x in normal(np.random.default_rng(7), m, n, k))
    for huge in (1, 2.0**35):
        a[1, 9], b[9] = huge, 0
        frame = to_device(queue, np.full((m + 80, n + 80), 7, np.float32))
        arrays = to_device(queue, a), to_device(queue, b), frame[:m, :n]
        matmul(*arrays, strategy="emulated", params=params)
        result = frame.get()
        assert roundings(a, b, result[:m, :n]) < bound(a)
        assert (result[m:] == 7).all() and (result[:, n:] == 7).all()


@pytest.mark.parametrize(
    "name",
    [
        "float32",
        "complex128",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("float64", "complex64")),
    ],
)
@pytest.mark.parametrize("falls_back", [False, True])
def test_stacks_strides_and_factors(queue, description, params, name, falls_back):
    if refusal := Emulated.refusal(description, PRECISIONS[name]):
        pytest.skip(refusal)
    random, is_complex = np.random.default_rng(6), "complex" in name

    def draw(*shape):
        parts = random.standard_normal((2, *shape))
        return (parts[0] + 1j * parts[1] if is_complex else parts[0]).astype(name)

    a, b = draw(3, 1, 70, 19).swapaxes(2, 3), draw(2, 41, 140)[:, ::-1, ::2].swapaxes(1, 2)
    c, alpha = draw(3, 2, 41, 19).swapaxes(2, 3), 0.5 - 2j if is_complex else -2
    if falls_back:
        a[1, 0, 4, 5], b[:, 5] = 2.0**35, 0
    before = c.copy()
    matmul(a, b, c, alpha=alpha, beta=0.5, strategy="emulated", params=params, queue=queue)
    assert roundings(a, b, c, alpha, 0.5 * before) < bound(a)


@pytest.fixture
def mends(monkeypatch):
    """Half of the squares, also in a product that is too small to gain by it."""
    monkeypatch.setattr(
        Emulated, "most_marks", lambda self, piece: piece.c.blocks(SQUARE, SQUARE) // 2
    )


@pytest.mark.parametrize("name", list(PAIRS)[1:-1])
def test_matrices_from_real_work_are_mostly_emulated(multiplier, mends, name):
    multiplier.check(PAIRS[name](np.random.default_rng(9), 384))
    assert multiplier.verdict is not Branch.FALL_BACK


@pytest.mark.parametrize(
    "name",
    [
        "float32",
        *(pytest.param(x, marks=pytest.mark.slow) for x in ("float64", "complex64", "complex128")),
    ],
)
@pytest.mark.parametrize("beta", [0, 0.5])
def test_a_bad_row_or_column_is_mended(queue, description, params, mends, name, beta):
    if refusal := Emulated.refusal(description, PRECISIONS[name]):
        pytest.skip(refusal)
    problem = Problem(150, 200, 24, PRECISIONS[name], batch=2, alpha=-2, beta=beta)
    inputs = Inputs.draw(problem)
    a, b = inputs.a, inputs.b
    a[1, 130, 5], b[1, 5], b[0, 3, 70] = 2.0**35, 0, np.nan
    emulated = Emulated.configure(description, problem.precision, params)
    gemm = StrategyGemm(emulated, Buffers(Stopwatch(queue), problem))
    result = gemm.compute(inputs)
    assert gemm.verdict is Branch.MEND
    assert np.isnan(result[0, :, 70]).all()
    added = beta * inputs.c if beta else np.zeros_like(result)
    b[0, :, 70] = result[0, :, 70] = added[0, :, 70] = 0
    assert roundings(a, b, result, -2, added) < bound(a)


def test_a_large_product_is_mended_unless_much_of_it_fails(multiplier, description):
    is_gpu = description.kind == "gpu"
    side = SQUARE * max(64 if is_gpu else 16, 3 * round(description.compute_units**0.5))
    a, b = multiplier.typed(normal(np.random.default_rng(10), side, side, 4096 if is_gpu else 64))
    verdicts = []
    for bad_rows in 0, 1, side:
        a[:bad_rows, 9], b[9] = 2.0**35, 0
        result, _ = multiplier.run(multiplier.emulated, a, b)
        verdicts.append(multiplier.verdict)
        assert roundings(a[:2], b, result[:2]) < bound(a)
    assert verdicts == list(Branch)


@pytest.fixture(scope="module")
def complex_multiplier(queue, description, params):
    if refusal := Emulated.refusal(description, COMPLEX128):
        pytest.skip(refusal)
    return Multiplier(queue, description, COMPLEX128, params)


@pytest.mark.slow
@pytest.mark.parametrize("draw", [*hard_inputs.EMULATED, *hard_inputs.OTHERS])
@pytest.mark.parametrize("turns", [(1, 1), (1 + 1j, 1 - 1j), (0.6 - 0.8j, 0.8 - 0.6j)], ids=str)
def test_complex128_is_as_accurate(complex_multiplier, draw, turns):
    a, b = draw(np.random.default_rng(1), np.finfo(float))
    fell_back = complex_multiplier.check((a * turns[0] / 2, b * turns[1] / 2))
    assert not (fell_back and draw in hard_inputs.EMULATED)


@pytest.mark.slow
@pytest.mark.parametrize("draw", hard_inputs.OTHERS)
def test_complex128_where_real_parts_meet_only_imaginary_ones(complex_multiplier, draw):
    a, b = draw(np.random.default_rng(1), np.finfo(float))
    complex_multiplier.check((a, b * 1j))


@pytest.mark.slow
@pytest.mark.parametrize("trans", ["CN", "NC", "CC"])
def test_complex128_with_conjugates(queue, complex_multiplier, trans):
    problem = Problem(19, 27, 150, COMPLEX128, trans=trans)
    inputs = Inputs.draw(problem)
    gemm = StrategyGemm(complex_multiplier.emulated, Buffers(Stopwatch(queue), problem))
    assert inputs.check(gemm.compute(inputs)).fault is None and not gemm.fell_back
    assert gemm.narrow_products == 8.5


@pytest.mark.parametrize(("alpha", "beta"), [(1, 1e-50), (np.inf, 0.5)])
def test_mending_with_factors_that_round_to_zero_or_are_infinite(queue, params, mends, alpha, beta):
    a, b = (abs(x).astype(np.float32) for x in normal(np.random.default_rng(11), 130, 70, 24))
    a[5, 9], b[9] = 2.0**35, 0
    c = np.ones((130, 70), np.float32)
    matmul(a, b, c, alpha=alpha, beta=beta, strategy="emulated", params=params, queue=queue)
    np.testing.assert_allclose(c, alpha * (a.astype(float) @ b), rtol=1e-5)


def mend_a_square(precision, queue):
    """In a process of its own. One square passes after sampling, and the other fails."""
    Emulated.most_marks = lambda self, piece: 2
    a, b = half_zero(np.random.default_rng(12), None)
    a, b = np.tile(a[:, :40], (3, 1))[:66], b[:40, :8].copy()
    a[65, 9], b[9] = 2.0**35, 0
    multiplier = Multiplier(queue, describe(queue.device), precision, EMULATED_SMALL)
    a, b = multiplier.typed((a, b))
    result, _ = multiplier.run(multiplier.emulated, a, b)
    assert multiplier.verdict is Branch.MEND and roundings(a, b, result) < bound(a)


@pytest.mark.slow
def test_the_guard_and_the_mender_are_clean_in_the_simulator(require):
    require(shutil.which("oclgrind"), "oclgrind")
    log, _ = simulate([partial(mend_a_square, each) for each in (FLOAT32, FLOAT64)])
    assert not log, log[:3000]
