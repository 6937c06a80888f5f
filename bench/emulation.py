"""Measures `emulated` on several kinds of data: its error, its time, and whether it falls back."""

import json
import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.random import Generator

from clmatmul.cli.shell.console import note
from clmatmul.core.dtypes import HostArray
from clmatmul.core.precisions import COMPLEX64, FLOAT32, FLOAT64
from clmatmul.core.problem import Problem
from clmatmul.core.records import AUTO, EMULATED
from clmatmul.core.verify import Inputs
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import Gemm, Peer, StrategyGemm
from clmatmul.measure.peers import open_peers
from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.runtime.choice import choose
from clmatmul.runtime.session import Session
from clmatmul.store.files import write_atomically

FORMAT = 1
REPEATS = 9
SAMPLE = 192  # rows and columns of C whose error is measured, since long double is slow

Draw = Callable[[Generator, tuple[int, ...]], HostArray]


def _half_zero(random: Generator, shape: tuple[int, ...]) -> HostArray:
    return np.maximum(random.standard_normal(shape), 0)


def _log_normal(sigma: float) -> Draw:
    return lambda random, shape: random.choice((-1, 1), shape) * random.lognormal(0, sigma, shape)


# How A and B are drawn.
DATA: dict[str, tuple[Draw, Draw]] = {
    "normal": (Generator.standard_normal,) * 2,
    "uniform, 0 to 1": (Generator.random,) * 2,
    "A half zero": (_half_zero, Generator.standard_normal),
    "both half zero": (_half_zero,) * 2,
    **{f"log-normal, sigma {sigma}": (_log_normal(sigma),) * 2 for sigma in (0.5, 1, 4)},
}
ORDINARY = tuple(DATA)[:2]
FALLING_BACK = tuple(DATA)[-1:]
CASES = (
    *((each, size, FALLING_BACK) for each in (FLOAT32, FLOAT64) for size in (1024, 2048)),
    (FLOAT32, 4096, tuple(DATA)),
    (FLOAT64, 4096, tuple(DATA)),
    (FLOAT32, 8192, ORDINARY),
    (FLOAT64, 8192, ORDINARY),
    (COMPLEX64, 4096, ORDINARY),
)


def drawn(inputs: Inputs, data: str) -> Inputs:
    random, dtype = np.random.default_rng(0), inputs.problem.precision.inputs
    shape = (*inputs.a.shape[:-1], inputs.a.shape[-1] * (1 + dtype.is_complex))
    a, b = (draw(random, shape).astype(dtype.real.numpy).view(dtype.numpy) for draw in DATA[data])
    return replace(inputs, a=a, b=b)


def errors(inputs: Inputs, results: dict[str, HostArray]) -> dict[str, float]:
    """The largest of each, over that element of |A| @ |B|, in units of rounding."""
    chosen = np.linspace(0, inputs.problem.m - 1, SAMPLE, dtype=int)
    a, b = inputs.a[0, chosen], inputs.b[0][:, chosen]
    wide = np.result_type(a, np.longdouble)
    wanted = a.astype(wide) @ b.astype(wide, order="F")
    unit = abs(a) @ abs(b) * inputs.problem.precision.sums.real.roundoff
    return {
        name: float((abs(result[0][np.ix_(chosen, chosen)] - wanted) / unit).max())
        for name, result in results.items()
    }


def measure(queue: cl.CommandQueue, peer: Peer) -> Iterator[dict[str, Any]]:
    for precision, size, kinds in CASES:
        problem = Problem(size, size, size, precision)
        buffers, first = Buffers(Stopwatch(queue), problem), Inputs.draw(problem)
        gemms: dict[str, Gemm] = {
            name: StrategyGemm(
                choose(Session.of(queue), strategy, precision, problem.product, {}), buffers
            )
            for name, strategy in ((EMULATED, EMULATED), ("native", AUTO))
        }
        gemms["peer"] = peer.gemm(buffers)
        for data in kinds:
            inputs = drawn(first, data)
            results = {name: gemm.compute(inputs) for name, gemm in gemms.items()}
            rounds = [
                {name: gemm.time(cold=True).seconds for name, gemm in gemms.items()}
                for _ in range(REPEATS)
            ]
            yield dict(
                dtype=precision.name,
                size=size,
                data=data,
                fell_back=gemms[EMULATED].fell_back,
                seconds={name: statistics.median(each[name] for each in rounds) for name in gemms},
                errors=errors(inputs, results),
            )


def run(device: cl.Device, output: Path) -> None:
    timed = cl.command_queue_properties.PROFILING_ENABLE
    queue = cl.CommandQueue(cl.Context([device]), properties=timed)
    facts = Session.of(queue).device
    if not (peers := open_peers(("vendor",), facts, note)):
        raise ValueError("emulation is compared with the vendor's library, which is missing")
    rows = list(measure(queue, peers[0]))
    results = dict(format=FORMAT, device=dict(name=facts.name, driver=facts.driver), rows=rows)
    write_atomically(output, json.dumps(results, indent=1) + "\n")
