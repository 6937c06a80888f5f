"""Results on the default device. Cases share kernels, since PoCL takes seconds to build each."""

from dataclasses import replace
from itertools import product

import numpy as np
import pyopencl as cl
import pytest
from exact_products import Case, configured
from pyopencl.array import Array
from unusual_cases import UNUSUAL, unusual_cases

from clmatmul import matmul
from clmatmul.core.description import ImageLimits
from clmatmul.core.precisions import FLOAT16, FLOAT32, FLOAT64, PRECISIONS
from clmatmul.core.problem import ORDERS, TRANSPOSES, Problem
from clmatmul.plan import pieces
from clmatmul.strategies import STRATEGIES

SMALL_TILE = dict(block_m=8, block_n=8, tile_m=4, tile_n=4, unroll=1)


@pytest.fixture(params=STRATEGIES)
def strategy(request, description):
    """With its built-in parameters, in the first type that it takes here."""
    family = STRATEGIES[request.param]
    precision = next(
        (d for d in PRECISIONS.values() if not family.refusal(description, d)), FLOAT32
    )
    # `local` has a kernel for each way that the operands lie, and a CPU's tile builds slowly.
    small = request.param == "local" and description.kind == "cpu"
    params = SMALL_TILE | dict(vector=4, block_k=8) if small else {}
    return configured(request.param, description, precision, **params)


def multiplies(case):
    return [launch for launch in case.plan.launches if launch.product]


def run_every_arrangement(strategy, precision, queue):
    m, n = strategy.block_m, strategy.block_n
    shapes = [(1, 1, 1), (33, 31, 17), (m, n, 64), (m + 1, n - 1, 65), (m - 4, 2 * n + 4, 132)]
    shapes += [(9 * m + 3, n + 5, 2), (1, 70, 129), (70, 1, 7)]  # the first is two bands tall
    factors = [{}, dict(batch=3, alpha=-0.5, beta=2)]
    transposes = TRANSPOSES
    if precision.inputs.is_complex:
        transposes, factors[1]["alpha"] = ("NN", "NC", "CN", "TT"), -0.5 + 1j
    for shape, trans, order, rest in product(shapes, transposes, ORDERS, factors):
        problem = Problem(*shape, precision, trans=trans, order=order, **rest)
        Case(strategy, problem).run(queue)


@pytest.mark.slow
def test_awkward_shapes_in_every_arrangement(strategy, queue):
    run_every_arrangement(strategy, strategy.precision, queue)


@pytest.mark.slow
def test_narrow_edges_under_mixed_transposes(strategy, queue):
    for trans, n in product(("NT", "TN"), range(1, 20)):
        Case(strategy, Problem(5, n, 3, strategy.precision, trans=trans)).run(queue)


def test_every_short_depth(strategy, queue):
    for k in range(1, 20):
        Case(strategy, Problem(8, 8, k, strategy.precision)).run(queue)


def test_offsets_count_elements_and_guards_survive(strategy, queue):
    places = [((1, 3, 5), 0), ((1, 3, 5), 3), ((16, 32, 48), 16), ((16, 32, 1), 16)]
    for shape, place in product([(5, 7, 3), (64, 64, 32)], places):
        Case(strategy, Problem(*shape, strategy.precision, batch=2, beta=1), *place).run(queue)


@pytest.mark.parametrize(
    ("name", "precision"), [("naive", FLOAT16), ("tiled", FLOAT64), ("local", FLOAT16)], ids=str
)
def test_other_types(name, precision, description, queue):
    """A sample: the simulator and a GPU run every pair."""
    strategy = configured(name, description, precision)
    Case(strategy, Problem(36, 68, 72, precision, batch=2, alpha=-0.5, beta=2)).run(queue)


@pytest.mark.parametrize("name", ["naive", "local"])
def test_float16_is_summed_in_float32(name, queue):
    a, b = np.ones((16, 4096), np.float16), np.ones((4096, 16), np.float16)
    assert (matmul(a, b, strategy=name, queue=queue) == 4096).all()


def test_a_sum_cut_into_launches_is_rounded_once(description, queue, monkeypatch):
    monkeypatch.setattr(pieces, "LAUNCH_SECONDS", 1e-6)
    strategy = configured("naive", description, FLOAT16)
    # 1 + 2**-10 leaves float16 no bits to spare, so rounding a partial sum would show.
    case = Case(strategy, Problem(9, 20, 1000, FLOAT16, alpha=1 + 2**-10, beta=2))
    assert len(multiplies(case)) > 2
    case.run(queue)


def test_a_product_cut_along_every_axis(strategy, queue, monkeypatch):
    strategy = replace(strategy, device=replace(strategy.device, compute_units=1))
    m, n = 6 * strategy.block_m + 1, 6 * strategy.block_n + 1
    case = Case(strategy, Problem(m, n, 40, strategy.precision, batch=2, alpha=2, beta=-1))
    whole = sum(strategy.costs.worst_seconds(launch.product) for launch in multiplies(case))
    monkeypatch.setattr(pieces, "LAUNCH_SECONDS", whole / 20)
    assert any(launch.product.continues for launch in multiplies(case))
    case.run(queue)


@pytest.mark.parametrize(("image", "layout"), [("2d", "linear"), ("2d", "tiled")])
def test_each_side_past_the_2d_image_limits(image, layout, description, queue):
    strategy = configured("image", description, FLOAT32, image=image, layout=layout, **SMALL_TILE)
    wide, tall = 4 * description.images.width + 4, description.images.height + 1
    for shape in [(wide, 4, 4), (4, wide, 4), (4, 4, tall)]:
        Case(strategy, Problem(*shape)).run(queue)


def test_each_side_past_the_buffer_image_limit(description, queue):
    usual = configured("image", description, FLOAT32, image="buffer", layout="tiled")
    cramped = replace(usual, device=replace(description, images=ImageLimits(2048, 2048, 2048)))
    for shape in [(2100, 4, 4), (4, 2100, 4), (4, 4, 2100)]:
        case = Case(cramped, Problem(*shape))
        assert len(multiplies(case)) > 1
        case.run(queue)


@pytest.mark.parametrize("name", ["naive", "local"])
def test_rows_further_apart_than_32_bits_count(name, description, queue):
    step, size = 2**30, 2 * (2 * 2**30 + 4)
    if size > description.max_buffer_bytes:
        pytest.skip("needs a buffer of 4 GiB")
    a, b = np.arange(12, dtype=np.float16).reshape(3, 4), np.eye(4, dtype=np.float16)[::-1].copy()
    memory = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
    for index, row in enumerate(a):
        cl.enqueue_copy(queue, memory, row, dst_offset=2 * step * index)
    spread = Array(queue, a.shape, a.dtype, strides=(2 * step, 2), data=memory)
    got = matmul(spread, cl.array.to_device(queue, b), strategy=name)
    np.testing.assert_array_equal(got.get(), a @ b)


@pytest.mark.parametrize("precision", PRECISIONS.values(), ids=str)
@pytest.mark.parametrize("name", STRATEGIES)
def test_every_type_in_every_arrangement_on_a_gpu(name, precision, gpu, description, queue):
    run_every_arrangement(configured(name, description, precision), precision, queue)


@pytest.mark.parametrize("precision", PRECISIONS.values(), ids=str)
@pytest.mark.parametrize("name", STRATEGIES)
def test_more_blocks_than_a_gpu_runs_at_once(name, precision, gpu, description, queue):
    strategy = configured(name, description, precision)
    for shape in [(2304, 2560, 192), (2305, 2559, 191)]:
        Case(strategy, Problem(*shape, precision, beta=1)).run(queue)


@pytest.mark.parametrize("name", UNUSUAL)
def test_unusual_parameters_on_a_gpu(name, gpu, description, queue):
    for case in unusual_cases(name, description):
        case.run(queue)
