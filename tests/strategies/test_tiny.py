"""The kernel for stacks of small matrices."""

import shutil

import numpy as np
import pytest
from descriptions import AVX2, NVIDIA, RDNA
from exact_products import Case, configured
from simulator import multiply_loads, simulate

from clmatmul import matmul
from clmatmul.auto.ranking import ranked
from clmatmul.core.precisions import BFLOAT16, COMPLEX64, FLOAT16, FLOAT32, FLOAT64, INT8
from clmatmul.core.problem import Problem
from clmatmul.plan.plans import traffic
from clmatmul.strategies.tiny import Tiny

SMALL_ROOM = dict(block_m=8, block_n=8)
# Several whole matrices with a short last group; one; blocks of a tall, a wide and a deep one.
SHAPES = [
    (3, 3, 3, 17),
    (1, 1, 1, 70),
    (2, 5, 4, 9),
    (8, 8, 8, 2),
    (50, 3, 3, 1),
    (3, 50, 2, 2),
    (9, 11, 21, 2),
]


def cases(strategy, precision):
    for index, (m, n, k, batch) in enumerate(SHAPES):
        trans, beta = ("NN", "TN", "NT", "TT")[index % 4], index % 2 * -1
        yield Case(strategy, Problem(m, n, k, precision, batch))
        problem = Problem(m, n, k, precision, batch, trans=trans, alpha=2, beta=beta)
        yield Case(strategy, problem, (1, 2, 3), gap=index % 3)
    # Several matrices for each of a GPU's work-groups, at each depth that has its own code.
    # A matrix has fewer tiles than the work-group has work-items, or more.
    for sides in (5, 6, 1), (7, 7, 1), (3, 3, 2), (3, 2, 3), (2, 3, 4), (2, 2, 5):
        yield Case(strategy, Problem(*sides, precision, batch=700))


@pytest.mark.parametrize(
    ("precision", "tile"),
    [
        (FLOAT32, (2, 1)),
        pytest.param(BFLOAT16, (4, 4), marks=pytest.mark.slow),
        pytest.param(COMPLEX64, (2, 2), marks=pytest.mark.slow),
    ],
    ids=str,
)
def test_tiny_is_exact(queue, description, precision, tile):
    strategy = configured(
        "tiny", description, precision, **SMALL_ROOM, tile_m=tile[0], tile_n=tile[1]
    )
    for case in cases(strategy, precision):
        case.run(queue)


@pytest.mark.parametrize(
    ("precision", "tile"), [(FLOAT32, (1, 1)), (FLOAT64, (4, 2)), (INT8, (2, 4))], ids=str
)
@pytest.mark.slow
def test_a_gpus_tiny_has_no_race_and_loads_what_its_model_says(require, precision, tile):
    require(shutil.which("oclgrind"), "oclgrind")
    strategy = Tiny.configure(NVIDIA, precision, SMALL_ROOM | dict(tile_m=tile[0], tile_n=tile[1]))
    every = list(cases(strategy, precision))
    log, counts = simulate([case.run for case in every])
    assert not log, log[:3000]
    for case, count in zip(every, counts, strict=True):
        if not case.problem.beta:
            local, _, cached = multiply_loads(count)
            assert traffic(strategy, case.plan) == (local, 0, cached), str(case)


def test_tiny_reads_any_strides_and_types_in_place(queue):
    random = np.random.default_rng(0)
    a = random.integers(-3, 4, (6, 1, 7, 3, 8)).astype(np.int16)[..., ::-2]
    b = random.integers(-3, 4, (5, 1, 2, 4)).astype(np.float32).swapaxes(-1, -2)
    assert np.array_equal(matmul(a, b, strategy="tiny", queue=queue), a @ b)


def test_a_shallow_stack_is_not_limited_by_room_for_c():
    strategy = Tiny.configure(NVIDIA, FLOAT32)
    deep, shallow = (strategy.share(Problem(8, 8, k, batch=10**6).product) for k in (8, 4))
    assert (deep.matrices, shallow.matrices) == (strategy.room // 64, strategy.room // 32)


@pytest.mark.parametrize("device", [NVIDIA, AVX2], ids=lambda device: device.name)
def test_two_builds_serve_every_side(device):
    """A GPU has one for a K that is a multiple of four."""
    strategy = Tiny.configure(device, FLOAT32)
    sides = (2, 3, 4, 7, 16, 31)
    problems = [Problem(m, n, k, batch=10**4) for m in sides for n in sides for k in sides]
    launches = [launch for each in problems for launch in Case(strategy, each).plan.launches]
    assert len(launches) == len(problems)
    assert len({launch.source for launch in launches}) == (2 if device.kind == "gpu" else 1)


@pytest.mark.parametrize("device", [NVIDIA, RDNA, AVX2], ids=lambda device: device.name)
@pytest.mark.parametrize("precision", [FLOAT32, FLOAT64, FLOAT16], ids=str)
def test_auto_takes_tiny_for_small_matrices_alone(device, precision):
    def pick(*sides, batch):
        return next(ranked(device, precision, Problem(*sides, precision, batch).product)).name

    assert {pick(side, side, side, batch=10**5) for side in (1, 2, 3, 4, 7, 8)} == {"tiny"}
    assert "tiny" not in (pick(128, 128, 128, batch=10**3), pick(3, 3, 10**4, batch=100))
