"""Measures `emulated` on several kinds of data: its error, its time, and whether it falls back."""

import json
import statistics
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from bench.matrices import PAIRS, Pair
from clmatmul.cli.shell.console import note
from clmatmul.core.dtypes import HostArray
from clmatmul.core.precisions import FLOAT32, FLOAT64
from clmatmul.core.problem import Problem
from clmatmul.core.records import AUTO, EMULATED
from clmatmul.core.verify import Inputs
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import Gemm, Peer, StrategyGemm
from clmatmul.measure.peers import open_peers
from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.plan.emulation.verdicts import Branch
from clmatmul.runtime.choice import choose
from clmatmul.runtime.session import Session
from clmatmul.store.files import write_atomically

FORMAT = 2
REPEATS = 9
SAMPLE = 192  # rows and columns of C whose error is measured, since long double is slow

FALLING_BACK = tuple(PAIRS)[-1:]
CASES = {1024: FALLING_BACK, 4096: tuple(PAIRS)}


def errors(inputs: Inputs, results: dict[str, HostArray]) -> dict[str, float]:
    """The largest of each, over that element of |A| @ |B|, in units of rounding."""
    chosen = np.linspace(0, inputs.problem.m - 1, SAMPLE, dtype=int)
    a, b = inputs.a[0, chosen], inputs.b[0][:, chosen]
    wide = np.result_type(a, np.longdouble)
    wanted = a.astype(wide) @ b.astype(wide, order="F")
    unit = abs(a) @ abs(b) * inputs.problem.precision.sums.real.roundoff + np.finfo(a.dtype).tiny
    return {
        name: float((abs(result[0][np.ix_(chosen, chosen)] - wanted) / unit).max())
        for name, result in results.items()
    }


def measure(queue: cl.CommandQueue, peer: Peer) -> Iterator[dict[str, Any]]:
    for size, kinds in CASES.items():
        pairs = {data: PAIRS[data](np.random.default_rng(0), size) for data in kinds}
        for precision in FLOAT32, FLOAT64:
            yield from _measure(queue, peer, Problem(size, size, size, precision), pairs)


def _measure(
    queue: cl.CommandQueue, peer: Peer, problem: Problem, pairs: dict[str, Pair]
) -> Iterator[dict[str, Any]]:
    buffers, first = Buffers(Stopwatch(queue), problem), Inputs.draw(problem)
    precision, session = problem.precision, Session.of(queue)
    gemms: dict[str, Gemm] = {
        name: StrategyGemm(choose(session, strategy, precision, problem.product, {}), buffers)
        for name, strategy in ((EMULATED, EMULATED), ("native", AUTO))
    }
    gemms["peer"] = peer.gemm(buffers)
    for data, pair in pairs.items():
        a, b = (each.astype(precision.inputs.numpy, order="C")[None] for each in pair)
        inputs = replace(first, a=a, b=b)
        results = {name: gemm.compute(inputs) for name, gemm in gemms.items()}
        rounds = [
            {name: gemm.time(cold=True).seconds for name, gemm in gemms.items()}
            for _ in range(REPEATS)
        ]
        yield dict(
            dtype=precision.name,
            size=problem.m,
            data=data,
            branch=Branch(gemms[EMULATED].verdict or 0).name.lower(),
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
