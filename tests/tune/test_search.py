"""The order of the candidates, against a fake timer."""

from itertools import islice

import pytest
from descriptions import AVX2, CDNA, DEVICES, NVIDIA, RDNA
from tune.fake_device import fake_seconds

from clmatmul.auto.ranking import ranked
from clmatmul.core.precisions import FLOAT16, FLOAT32, FLOAT64, TF32
from clmatmul.core.problem import Problem
from clmatmul.core.views import Product
from clmatmul.plan.methods import NAMED
from clmatmul.plan.plans import plan_product
from clmatmul.strategies import NATIVE
from clmatmul.tune.neighbours import neighbours
from clmatmul.tune.search import Search


def searched(device, problem, count, in_flight=12, seconds=fake_seconds):
    """From the rule alone. Returns the times in the order that they were taken."""
    product = Product.of(*problem.views)
    likely = islice(ranked(device, problem.precision, product, shipped=False), 6)
    search, waiting, times = Search(device, problem, likely), [], {}
    for _ in range(count):
        while len(waiting) < in_flight and (candidate := search.propose()):
            assert candidate not in (*times, *waiting)
            waiting.append(candidate)
        if waiting:
            candidate = waiting.pop(0)
            times[candidate] = seconds(candidate, product)
            search.record(candidate, times[candidate])
    return times


@pytest.mark.parametrize(
    "problem",
    [
        Problem(4096, 4096, 4096),
        Problem(1025, 1025, 1025),
        Problem(16, 4096, 4096),
        Problem(128, 128, 65536, FLOAT16),
        Problem(2048, 2048, 2048, FLOAT64),
        Problem(4096, 1, 4096, TF32),
    ],
    ids=lambda p: f"{p.m}x{p.n}x{p.k}-{p.precision}",
)
@pytest.mark.slow
def test_it_gets_within_five_percent_of_the_best_shipped_configuration(problem):
    product = Product.of(*problem.views)
    shipped = min(fake_seconds(s, product) for s in ranked(NVIDIA, problem.precision, product))
    assert min(searched(NVIDIA, problem, 80).values()) < 1.05 * shipped


@pytest.mark.slow
@pytest.mark.parametrize("side", [2048, 2560, 3072, 4096, 5000, 6144])
def test_it_follows_the_timer_where_the_model_is_wrong(side):
    """At 2048 and below, packing takes about all that this timer gives the tiled layout."""

    def seconds(strategy, product):
        wanted = dict(tile_m=6, block_k=32, layout="tiled")
        misses = sum(strategy.params.get(name) != value for name, value in wanted.items())
        return fake_seconds(strategy, product) * 1.2 ** (misses if strategy.name == "local" else 3)

    times = searched(RDNA, Problem(side, side, side), 150, seconds=seconds)
    best = min(times, key=times.get)
    assert (best.tile_m, best.block_k, best.layout) == (6, 32, "tiled")


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)
def test_the_rules_pick_is_first_and_every_candidate_can_be_planned(device):
    problem = Problem(300, 520, 700)
    product, times = Product.of(*problem.views), searched(device, problem, 30, in_flight=2)
    assert len(times) == 30
    assert next(iter(times)) == next(ranked(device, FLOAT32, product, shipped=False))
    assert all(plan_product(each, product).launches for each in times)
    assert not any(each.broken_constraint() or each.name == "tensor" for each in times)


@pytest.mark.parametrize("device", [RDNA, CDNA], ids=lambda device: device.name)
def test_amds_matrix_cores_are_tried_early(device):
    times = searched(device, Problem(4096, 4096, 4096, FLOAT16), 12)
    assert "tensor" in {each.name for each in times}


def test_a_new_strategy_is_picked_up_from_the_registry(monkeypatch):
    class Newcomer(NAMED["local"]):
        name = "newcomer"

    monkeypatch.setitem(NATIVE, "newcomer", Newcomer)
    assert "newcomer" in {each.name for each in searched(RDNA, Problem(2048, 2048, 2048), 20)}


def test_a_search_in_which_all_fail_ends():
    assert len(searched(AVX2, Problem(64, 64, 64), 100, seconds=lambda *_: "it failed")) < 100


def test_neighbours_fill_their_waves_and_fit_their_registers():
    near = neighbours(NAMED["local"].configure(CDNA, FLOAT32), FLOAT32)
    local = [each for each in near if each.name == "local"]
    assert {8, 12} <= {each.tile_m for each in local}
    assert all(each.work_items % 64 == 0 and each.tile_m * each.tile_n < 256 for each in local)
    assert all(each.unroll <= each.block_k for each in local)


def test_a_slab_that_does_not_fit_is_reached_with_a_smaller_block():
    wide = NAMED["local"].configure(RDNA, FLOAT32, dict(block_m=256, block_n=128, block_k=8))
    deep = [each for each in neighbours(wide, FLOAT32) if each.params.get("block_k") == 32]
    assert [(each.block_m, each.block_n) for each in deep] == [(64, 128)]
