"""Times clmatmul.matmul on a CPU against NumPy's, both called on the same NumPy arrays."""

import json
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from clmatmul import Error, matmul
from clmatmul.core.dtypes import HostArray
from clmatmul.core.precisions import BFLOAT16, FLOAT16, FLOAT32, FLOAT64
from clmatmul.core.problem import Problem
from clmatmul.core.records import AUTO
from clmatmul.measure.peers.numpy import NumPy, let_blas_settle
from clmatmul.runtime.choice import choose
from clmatmul.runtime.session import Session
from clmatmul.store.files import write_atomically

FORMAT = 1
ROUNDS = 5
CALLS = 7  # in a round
PROBLEMS = (
    *(Problem(1, 1, 10**power, each) for each in (FLOAT32, FLOAT64) for power in (6, 7, 8)),
    *(Problem(m, n, 10**6) for m, n in ((4, 1), (1, 8), (3, 3), (16, 16))),
    *(Problem(side, side, side, batch=2**22 // side**2) for side in (2, 3, 4, 8, 16)),
    *(Problem(1024, 1024, 1024, each) for each in (FLOAT16, BFLOAT16)),
)


Call = Callable[[], object]


def median_seconds(*calls: tuple[Call, Call]) -> list[float]:
    """Each call comes after its preparation. They take turns, since the machine's speed drifts."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(ROUNDS):
        for (prepare, call), found in zip(calls, times, strict=True):
            prepare()
            call()
            for _ in range(CALLS):
                start = time.perf_counter()
                call()
                found.append(time.perf_counter() - start)
    return list(map(statistics.median, times))


def measure(queue: cl.CommandQueue, peer: NumPy, problem: Problem) -> dict[str, Any]:
    """NumPy has no fast 16-bit product, so there the rival is clmatmul in float32."""
    precision, random = problem.precision, np.random.default_rng(0)

    def operand(shape: tuple[int, ...]) -> HostArray:
        values = random.integers(-1, 2, shape, np.int8).astype(precision.inputs.numpy)
        return values if problem.batch > 1 else values[0]

    a, b = map(operand, problem.shapes[:2])
    wide = [each.astype(precision.sums.numpy, copy=False) for each in (a, b)]
    ours = partial(matmul, queue=queue)
    # Every sum of these whole numbers is exact.
    if not np.array_equal(ours(a, b), np.matmul(*wide).astype(a.dtype)):
        raise Error(f"the product is wrong: {problem}")
    settle = partial(let_blas_settle, peer.device)
    rival: tuple[Call, Call]
    if a.dtype == wide[0].dtype:
        name, rival = "NumPy", (peer.wake, partial(np.matmul, *wide))
    else:
        name, rival = "own float32", (settle, partial(ours, *wide))
    seconds, rival_seconds = median_seconds((settle, partial(ours, a, b)), rival)
    return dict(
        {key: getattr(problem, key) for key in ("batch", "m", "n", "k")},
        dtype=precision.name,
        picked=choose(Session.of(queue), AUTO, precision, problem.product, {}).name,
        microseconds=1e6 * seconds,
        rival=name,
        speed_ratio=rival_seconds / seconds,
    )


def run(device: cl.Device, output: Path) -> None:
    queue = cl.CommandQueue(cl.Context([device]))
    facts = Session.of(queue).device
    peer = NumPy(facts)
    results = dict(
        format=FORMAT,
        device=dict(name=facts.name, driver=facts.driver, compute_units=facts.compute_units),
        numpy=np.__version__,
        rows=[measure(queue, peer, problem) for problem in PROBLEMS],
    )
    write_atomically(output, json.dumps(results, indent=1) + "\n")
