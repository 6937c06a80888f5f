"""A CPU's kernel for few rows and columns and a long K."""

import shutil

import numpy as np
import pytest
from descriptions import AVX2, AVX512
from exact_products import Case, configured
from simulator import simulate

from clmatmul import matmul
from clmatmul.auto.ranking import ranked
from clmatmul.core.precisions import FLOAT16, FLOAT32, FLOAT64, INT8
from clmatmul.core.problem import Problem
from clmatmul.strategies.dot import Dot

TILES = {"k": (2, 2), "m": (4, 2), "n": (2, 4)}
IN_PLACE = {"k": "NT", "m": "TN", "n": "NN"}


def params(lanes):
    tile_m, tile_n = TILES[lanes]
    tiles = dict(tile_m=tile_m, tile_n=tile_n, block_m=2 * tile_m, block_n=2 * tile_n)
    return dict(tiles, lanes=lanes, vector=4, unroll=2, split_k=2)


@pytest.mark.parametrize("lanes", TILES)
@pytest.mark.parametrize(
    "precision",
    [FLOAT32, *(pytest.param(each, marks=pytest.mark.slow) for each in (FLOAT16, INT8))],
    ids=str,
)
def test_dot_is_exact(queue, description, precision, lanes):
    strategy = configured("dot", description, precision, **params(lanes))
    for m, n, k in (1, 1, 1), (1, 1, 1300), (5, 3, 77), (9, 10, 600):
        for trans in "NT", "TN":
            problem = Problem(m, n, k, precision, 2, trans=trans, alpha=2, beta=-1)
            Case(strategy, problem, (1, 2, 3), gap=1).run(queue)


@pytest.mark.parametrize("lanes", TILES)
def test_dot_is_exact_through_all_three_levels_of_sums(queue, description, lanes):
    strategy = configured("dot", description, FLOAT32, **params(lanes))
    Case(strategy, Problem(3, 5, 150_001, trans=IN_PLACE[lanes])).run(queue)


@pytest.mark.parametrize("lanes", TILES)
@pytest.mark.slow
def test_dot_reads_nothing_past_the_end_of_an_operand(require, lanes):
    require(shutil.which("oclgrind"), "oclgrind")
    strategy = Dot.configure(AVX2, FLOAT32, params(lanes))
    shapes = (1, 1, 2), (1, 1, 64), (2, 2, 32), (3, 3, 16), (5, 9, 600)
    cases = [Case(strategy, Problem(*shape, trans=IN_PLACE[lanes])) for shape in shapes]
    log, _ = simulate([case.run for case in cases])
    assert not log, log[:3000]


@pytest.mark.parametrize("lanes", TILES)
def test_dot_follows_reversed_and_broadcast_axes(queue, description, lanes):
    configured("dot", description, FLOAT32)
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 300, 3)).astype(np.float32)
    for left in a[::-1], a[:, ::-1], np.broadcast_to(a[0], a.shape):
        for x, y in (left.T, b), (b.T, left):
            got = matmul(x, y, strategy="dot", params=params(lanes), queue=queue)
            assert np.array_equal(got, x @ y)


@pytest.mark.parametrize("device", [AVX2, AVX512], ids=lambda device: device.name)
@pytest.mark.parametrize("precision", [FLOAT32, FLOAT64], ids=str)
@pytest.mark.parametrize(
    ("m", "n", "trans"), [(1, 1, "NN"), (1, 8, "NN"), (3, 3, "TN"), (8, 8, "NT"), (16, 16, "NN")]
)
def test_a_thin_long_product_is_read_in_place_by_every_core(device, precision, m, n, trans):
    problem = Problem(m, n, 10**6, precision, trans=trans)
    strategy = next(ranked(device, precision, problem.product))
    first = Case(strategy, problem).plan.launches[0]
    assert strategy.name == "dot"
    assert first.product, "an operand is packed"
    assert first.groups >= device.compute_units
