"""Splitting K among work-groups, and the skinny kernel, which does the same among work-items."""

import shutil
from dataclasses import replace
from itertools import product

import numpy as np
import pyopencl as cl
import pytest
from descriptions import NVIDIA
from exact_products import Case, configured
from hypothesis import given, settings
from hypothesis import strategies as st
from pyopencl.array import to_device
from simulator import multiply_loads, simulate

from clmatmul import matmul
from clmatmul.core.precisions import FLOAT16, FLOAT32, FLOAT64, PRECISIONS
from clmatmul.core.problem import TRANSPOSES, Problem
from clmatmul.plan.methods import NAMED
from clmatmul.plan.plans import traffic
from clmatmul.strategies import STRATEGIES
from clmatmul.strategies.blocked import shape
from clmatmul.strategies.splitting import MAX_PARTS_BYTES, parts_of, split_of

LOCAL = NAMED["local"].configure(NVIDIA, FLOAT32)
ONE_UNIT = replace(NVIDIA, compute_units=1, max_work_group=64, maker="")  # so there is no PTX


def split_of_blocks(blocks, depth, split_k):
    product = Problem(blocks * LOCAL.block_m, LOCAL.block_n, depth).product
    return split_of(LOCAL.with_split(split_k), product)


@settings(max_examples=300)
@given(st.integers(0, 3000), st.integers(0, 20_000), st.integers(1, 1024))
def test_slices_cover_k_and_none_is_empty(blocks, depth, split_k):
    if split := split_of_blocks(blocks, depth, split_k):
        assert 1 < split.slices <= split_k
        assert (split.slices - 1) * split.depth < depth <= split.slices * split.depth
        assert split.depth % LOCAL.slab_depth == 0
        assert (blocks - split.blocks) % LOCAL.slots == 0
        assert parts_of(LOCAL, split).nbytes <= MAX_PARTS_BYTES


def test_a_nearly_full_last_round_is_cut_unevenly():
    """1024 blocks leave 32 of 264 slots spare, which take a ninth of each of the last 232."""
    assert split_of_blocks(1024, 4096, 2) == (232, 2, 3672)
    assert split_of_blocks(1056, 4096, 2) is None


def test_any_number_of_slices_shares_one_build():
    cases = [Case(replace(LOCAL, split_k=count), Problem(64, 64, 512)) for count in (2, 7)]
    first, second = ([launch.source for launch in case.plan.launches] for case in cases)
    assert first == second
    assert first[-1].template == "pack/gather"


def simulated_cases():
    for name, precision, params in [
        ("local", FLOAT16, shape(8, 8, 4, 4, block_k=4)),
        ("register", FLOAT32, shape(8, 8, 4, 4)),
        ("tiled", FLOAT64, shape(6, 6, 3, 2, vector=2)),
        ("image", FLOAT32, shape(8, 8, 4, 4, image="2d", layout="linear")),
    ]:
        strategy = NAMED[name].configure(ONE_UNIT, precision, params | {"split_k": 3})
        yield Case(strategy, Problem(7, 13, 45, precision, alpha=2))
        yield Case(strategy, Problem(19, 17, 27, precision, batch=2, beta=-1))  # some stay whole
    for (m, n), trans in product([(2, 8), (8, 1)], TRANSPOSES):
        strategy = NAMED["skinny"].configure(
            ONE_UNIT, FLOAT16, dict(block_m=m, block_n=n, unroll=1)
        )
        yield Case(strategy, Problem(m + m // 8 * 8, n + n // 8 * 8, 24, FLOAT16, trans=trans))
        sliced = replace(strategy, split_k=2)
        yield Case(sliced, Problem(m - 1, n, 301, FLOAT16, trans=trans, beta=2), (1, 3, 5), 1)


def test_clean_and_as_modelled_in_the_simulator(require):
    require(shutil.which("oclgrind"), "oclgrind")
    cases = list(simulated_cases())
    log, counts = simulate([case.run for case in cases])
    assert not log, log[:3000]
    for case, count in zip(cases, counts, strict=True):
        gathers = case.plan.launches[-1].source.template == "pack/gather"
        assert gathers == (case.strategy.split_k > 1), str(case)
        if not case.problem.beta:
            modelled, (local, _, cached) = traffic(case.strategy, case.plan), multiply_loads(count)
            assert (modelled.local, modelled.cached) == (local, cached), str(case)


def test_a_split_sum_is_the_same_every_time(queue):
    a, b = np.random.default_rng(0).standard_normal((2, 3, 20_000), np.float32)
    options = dict(strategy="skinny", params={"split_k": 16}, queue=queue)
    first, *others = (matmul(a[:1], b[:1].T, **options) for _ in range(5))
    np.testing.assert_allclose(first, a[:1].astype(float) @ b[:1].T, rtol=1e-4)
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("precision", PRECISIONS.values(), ids=str)
@pytest.mark.parametrize("name", [*list(STRATEGIES)[1:], "skinny"])
def test_split_on_a_gpu(name, precision, gpu, description, queue):
    strategy = configured(name, description, precision, split_k=5)
    for sides in [(100, 72, 1400), (2305, 2559, 321)][: 1 if name == "skinny" else 2]:
        for factors in ({}, dict(alpha=-2, beta=1)):
            Case(strategy, Problem(*sides, precision, **factors)).run(queue)


@pytest.mark.parametrize(
    "params",
    [dict(block_m=64, block_n=64, tile_n=16), dict(block_m=48, block_n=128, tile_m=12, tile_n=2)],
    ids=["usual", "turned"],
)
@pytest.mark.parametrize("split_k", [3, 11, 100])
def test_slices_that_meet_inside_the_kernel_on_a_gpu(params, split_k, hopper, description, queue):
    """With two queues, or with too many slices, some meetings are called off. No bit changes."""
    params = params | dict(split_k=split_k, gather="inside")
    strategy = NAMED["tensor"].configure(description, FLOAT16, params)
    Case(strategy, Problem(136, 248, 6400, FLOAT16, beta=-1)).run(queue)

    a, b = np.random.default_rng(0).standard_normal((2, 200, 6400)).astype(np.float16)
    queues = queue, cl.CommandQueue(queue.context)
    operands = [(to_device(each, a), to_device(each, b).T) for each in queues]
    results = [matmul(*pair, strategy="tensor", params=params) for pair in 50 * operands]
    first, *others = (each.get() for each in results)
    np.testing.assert_allclose(first, a.astype(float) @ b.T.astype(float), rtol=1e-3, atol=0.02)
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize(
    ("name", "precision", "params"),
    [
        ("local", FLOAT32, shape(32, 32, 4, 4, block_k=32, split_k=20)),
        ("tensor", FLOAT16, shape(64, 64, 2, 8, instruction="mma", gather="inside", split_k=12)),
    ],
    ids=["local", "mma"],
)
def test_the_last_slice_gathers_on_a_gpu(name, precision, params, hopper, description, queue):
    """The calls alternate between operands, so that a stale part would show."""
    case = Case(
        NAMED[name].configure(description, precision, params),
        Problem(136, 248, 6400, precision, beta=-1),
    )
    assert len(case.plan.launches) == 1
    case.run(queue)

    dense = np.random.default_rng(0).standard_normal((2, 200, 6400)).astype(precision.inputs.numpy)
    arrays = [to_device(queue, each) for each in dense]
    results = [matmul(x, x.T, strategy=name, params=params) for x in 200 * arrays]
    for index, x in enumerate(dense.astype(float)):
        first, *others = (each.get() for each in results[index::2])
        np.testing.assert_allclose(first, x @ x.T, rtol=1e-3, atol=0.02)
        assert all(np.array_equal(first, other) for other in others)
