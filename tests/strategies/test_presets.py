"""The historical designs: what they are, and that they are right."""

import shutil
from itertools import product

import pytest
from descriptions import CDNA, DEVICES, NVIDIA, TINY
from exact_products import Case
from simulator import multiply_loads, simulate

from clmatmul.core.errors import BrokenConstraint
from clmatmul.core.precisions import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from clmatmul.core.problem import ORDERS, TRANSPOSES, Problem
from clmatmul.plan.methods import NAMED
from clmatmul.plan.plans import traffic
from clmatmul.strategies import STRATEGIES

PRESETS = ("volkov", "chien")


@pytest.mark.parametrize("device", DEVICES[:-1], ids=lambda device: device.name)
def test_the_designs_are_the_same_on_every_device(device):
    volkov, chien = (NAMED[name].configure(device, FLOAT32) for name in PRESETS)
    assert (volkov.block_n, volkov.block_m, volkov.work_items) == (64, 16, 64)
    assert (chien.block_n, chien.block_m, chien.work_items) == (128, 16, 64)
    assert not STRATEGIES.keys() & PRESETS


def test_each_local_read_feeds_one_multiply_or_two():
    problem = Problem(256, 256, 64)
    for name, multiplies in zip(PRESETS, (1, 2), strict=True):
        case = Case(NAMED[name].configure(NVIDIA, FLOAT32), problem)
        assert traffic(case.strategy, case.plan).local // 4 * multiplies == problem.flops // 2


@pytest.mark.parametrize(
    ("params", "rule"),
    [
        (dict(tile_n=3), "multiple of tile_n"),
        (dict(block_m=512), "at most 512"),
        (dict(block_m=128, block_k=256), "local memory"),
    ],
)
def test_a_broken_constraint_is_named(params, rule):
    with pytest.raises(BrokenConstraint, match=rule):
        NAMED["chien"].configure(NVIDIA, FLOAT32, params)


def run_every_arrangement(strategy, queue):
    shapes = [(1, 1, 1), (33, 31, 17), (16, 128, 32), (17, 129, 47), (1, 70, 129), (70, 1, 7)]
    factors = [{}, dict(batch=3, alpha=-0.5, beta=2)]
    for shape, trans, order, rest in product(shapes, TRANSPOSES, ORDERS, factors):
        problem = Problem(*shape, strategy.precision, trans=trans, order=order, **rest)
        Case(strategy, problem, (1, 3, 5), 1).run(queue)


def test_awkward_shapes_in_every_arrangement(description, queue):
    run_every_arrangement(NAMED["chien"].configure(description, FLOAT32), queue)


@pytest.mark.parametrize("precision", [FLOAT32, FLOAT64, FLOAT16, BFLOAT16], ids=str)
@pytest.mark.parametrize("name", PRESETS)
def test_every_type_on_a_gpu(name, precision, gpu, description, queue):
    if reason := NAMED[name].refusal(description, precision):
        pytest.skip(reason)
    run_every_arrangement(NAMED[name].configure(description, precision), queue)


@pytest.mark.slow
def test_clean_and_as_modelled_in_the_simulator(require):
    require(shutil.which("oclgrind"), "oclgrind")
    odd = dict(block_m=5, block_n=9, block_k=7, tile_n=3, unroll=2)
    cases = [
        Case(
            NAMED[name].configure(device, precision, params),
            Problem(18, 67, 35, precision, trans=trans),
        )
        for name, device, precision, params, trans in (
            ("volkov", NVIDIA, FLOAT32, {}, "NN"),
            ("volkov", CDNA, FLOAT64, dict(unroll=1), "TT"),
            ("volkov", TINY, BFLOAT16, {}, "NN"),
            ("chien", NVIDIA, FLOAT16, {}, "TN"),
            ("chien", NVIDIA, FLOAT32, odd, "NT"),
            ("chien", NVIDIA, FLOAT32, odd, "TN"),
        )
    ]
    log, counts = simulate([case.run for case in cases])
    assert not log, log[:3000]
    assert [traffic(case.strategy, case.plan) for case in cases] == [*map(multiply_loads, counts)]
