"""Measures clmatmul.matmul: its host time, transfers, speed on stacks, and scratch memory."""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array, to_device
from pyopencl.tools import ImmediateAllocator, MemoryPool
from tabulate import tabulate

from clmatmul import Error, matmul
from clmatmul.core.dtypes import HostArray
from clmatmul.core.problem import Problem
from clmatmul.core.records import AUTO
from clmatmul.core.verify import Inputs, passes
from clmatmul.devices.discovery import select_devices
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import Gemm, StrategyGemm
from clmatmul.measure.peers import open_peers
from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.measure.timer import timer_of
from clmatmul.plan.plans import Plan
from clmatmul.runtime.choice import choose
from clmatmul.runtime.session import Session
from clmatmul.store.files import check_writable, write_atomically

FORMAT = 2
BURST = 10  # calls between waits: too few to fill a driver's queue
ROUNDS = 15  # for each call of a burst
SMALL = Problem(64, 64, 64)
SHORT = (35, 700, 2048), (3072, 16, 1024), (256, 256, 256)
TINY = (
    *((side,) * 3 for side in (*range(1, 9), 12, 16, 32)),
    *((4, 1, 4), (8, 1, 8), (2, 7, 3), (5, 6, 1), (7, 7, 1), (3, 8, 6), (1, 4, 8)),
)
TINY_ELEMENTS = 2**25  # in the largest of A, B and C
NEW_ROWS = range(256, 1024, 8)
STACK = Problem(64, 64, 64, batch=1000)
REPEATS = 31
# Stack, M, N and K.
AWKWARD = ((1, 8, 8, 1_000_000), (1, 1, 1, 10_000_000), (1, 2_000_001, 1, 3), (300_000, 3, 3, 3))

Figures = Iterator[dict[str, Any]]


def operands(queue: cl.CommandQueue, problem: Problem) -> list[Array]:
    return [to_device(queue, np.ones(shape, np.float32)) for shape in problem.shapes]


def first_call(queue: cl.CommandQueue, *arrays: Array) -> Plan:
    """Multiplies once, and tells what matmul chose."""
    calls = Session.of(queue).calls
    calls.clear()
    matmul(*arrays).finish()
    (call,) = calls.values()
    return call.executable.plan


def wall_seconds(
    call: Callable[[], object], wait: Callable[[], object], calls: int, rounds: int = ROUNDS
) -> float:
    """For each call of a burst, until the last has finished."""
    bursts = []
    for _ in range(rounds * calls):
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        bursts.append(time.perf_counter() - start)
    return statistics.median(bursts) / calls


def repeated_call(queue: cl.CommandQueue, torch: Any) -> Figures:
    a, b, c = (each[0] for each in operands(queue, SMALL))
    pooled = to_device(queue, a.get(), allocator=MemoryPool(ImmediateAllocator(queue)))
    x, y, z = (torch.ones(SMALL.m, SMALL.m, device="cuda") for _ in "abc")
    for result, ours, theirs in (
        ("into out", lambda: matmul(a, b, c), lambda: torch.mm(x, y, out=z)),
        ("from a pool", lambda: matmul(pooled, b), lambda: torch.mm(x, y)),
        ("newly allocated", lambda: matmul(a, b), lambda: torch.mm(x, y)),
    ):
        seconds = wall_seconds(ours, queue.finish, BURST)
        ratio = wall_seconds(theirs, torch.cuda.synchronize, BURST) / seconds
        yield dict(result=result, microseconds=1e6 * seconds, speed_ratio=ratio)


def short_calls(queue: cl.CommandQueue, torch: Any) -> Figures:
    """The two take turns, because a host's speed drifts."""
    for dtype, (m, n, k) in product(("float32", "float16"), SHORT):
        dense = [np.ones(shape, dtype) for shape in ((m, k), (k, n), (m, n))]
        x, y, z = (torch.from_numpy(each).cuda() for each in dense)
        a, b, c = (to_device(queue, each) for each in dense)
        ours = partial(matmul, a, b, c), queue.finish
        theirs = partial(torch.mm, x, y, out=z), torch.cuda.synchronize
        turns = [
            [wall_seconds(f, wait, BURST, 5) for f, wait in (ours, theirs)] for _ in range(ROUNDS)
        ]
        seconds, other = map(statistics.median, zip(*turns, strict=True))
        yield dict(
            dtype=dtype, m=m, n=n, k=k, microseconds=1e6 * seconds, speed_ratio=other / seconds
        )


def new_shape(queue: cl.CommandQueue) -> Figures:
    """The median is of calls that need no build, since few do."""
    for dtype in np.float32, np.float16:
        memory, times = to_device(queue, np.ones(2**20, dtype)), []
        for m in NEW_ROWS:
            a, b = memory[: m * 512].reshape(m, 512), memory[: 512**2].reshape(512, 512)
            start = time.perf_counter()
            matmul(a, b)
            times.append(time.perf_counter() - start)
            queue.finish()
        yield dict(dtype=dtype.__name__, microseconds=1e6 * statistics.median(times))


def numpy_trip(queue: cl.CommandQueue, torch: Any) -> Figures:
    def through_torch(a: HostArray) -> object:
        return (torch.from_numpy(a).cuda() @ torch.from_numpy(a).cuda()).cpu().numpy()

    for size in 1024, 4096:
        a = np.random.default_rng(0).random((size, size), np.float32)
        ours, theirs = (
            wall_seconds(call, queue.finish, 1)
            for call in (partial(matmul, a, a, queue=queue), partial(through_torch, a))
        )
        yield dict(size=size, microseconds=1e6 * ours, speed_ratio=theirs / ours)


def tiny_stacks(queue: cl.CommandQueue) -> Figures:
    """Bytes of A, B and C in a second, over those that a copy reads and writes."""
    stopwatch, timer, copy_bytes = Stopwatch(queue), timer_of(queue), 6 * TINY_ELEMENTS
    for m, n, k in TINY:
        problem = Problem(m, n, k, batch=TINY_ELEMENTS // max(m * n, m * k, n * k))
        buffers, inputs = Buffers(stopwatch, problem), Inputs.draw(problem)
        picked = choose(Session.of(queue), AUTO, problem.precision, problem.product, {})
        gemm = StrategyGemm(picked, buffers)
        if fault := inputs.check(gemm.compute(inputs)).fault:
            raise Error(f"{picked.name} is wrong: {fault}")
        seconds = statistics.median(gemm.time(cold=True).seconds for _ in range(BURST))
        halves = [cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, copy_bytes) for _ in "ab"]
        copy = partial(cl.enqueue_copy, queue, *halves)
        copies = [stopwatch.run(copy, queue.flush, cold=True) for _ in range(BURST)]
        queue.finish()
        copy_rate = 2 * copy_bytes / statistics.median(timer.seconds([each]) for each in copies)
        share = problem.compulsory_bytes / seconds / copy_rate
        yield dict(m=m, n=n, k=k, picked=picked.name, share_of_copy=share)


def stacked(queue: cl.CommandQueue) -> Figures:
    buffers = Buffers(Stopwatch(queue), STACK)
    picked = choose(Session.of(queue), AUTO, STACK.precision, STACK.product, {})
    peers = open_peers(("vendor",), Session.of(queue).device, note)
    gemms: dict[str, Gemm] = {"clmatmul": StrategyGemm(picked, buffers)}
    gemms |= {peer.name: peer.gemm(buffers) for peer in peers}
    for inputs in passes(STACK):
        for name, gemm in gemms.items():
            if fault := inputs.check(gemm.compute(inputs)).fault:
                raise Error(f"{name} is wrong: {fault}")
    for cache in ("cold", "warm"):
        rounds = [
            {name: each.time(cache == "cold").seconds for name, each in gemms.items()}
            for _ in range(REPEATS)
        ]
        medians = {name: statistics.median(each[name] for each in rounds) for name in gemms}
        ratio = medians[peers[0].name] / medians["clmatmul"] if peers else None
        times = {f"{name}_microseconds": 1e6 * seconds for name, seconds in medians.items()}
        yield dict(cache=cache, **times, speed_ratio=ratio, target=0.7)


def scratch(queue: cl.CommandQueue) -> Figures:
    for batch, m, n, k in AWKWARD:
        arrays = operands(queue, Problem(m, n, k, batch=batch))
        used = sum(first_call(queue, *arrays).scratch_sizes.values())
        bound = 2 * sum(array.nbytes for array in arrays) + 64 * 2**20
        yield dict(batch=batch, m=m, n=n, k=k, scratch_bytes=used, share_of_bound=used / bound)


def note(message: str) -> None:
    print(message, file=sys.stderr)


def run(device: cl.Device, output: Path | None) -> None:
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    timed = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    facts = Session.of(queue).device
    results: dict[str, Any] = dict(format=FORMAT, device=dict(name=facts.name, driver=facts.driver))
    print(f"{facts.name}, driver {facts.driver}")
    measures: list[partial[Figures]] = [
        partial(new_shape, queue),
        partial(tiny_stacks, timed),
        partial(stacked, timed),
        partial(scratch, queue),
    ]
    if open_peers(("vendor",), facts, note):
        measures += (
            partial(each, queue, import_module("torch"))
            for each in (repeated_call, short_calls, numpy_trip)
        )
    for measure in measures:
        name = measure.func.__name__
        rows = results[name] = list(measure())
        print(f"\n{name}\n{tabulate(rows, 'keys', floatfmt='.2f', missingval='-')}")
    if output:
        write_atomically(output, json.dumps(results, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", help="an index or name, as `clmatmul devices` lists them")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE.json")
    flags = parser.parse_args()
    try:
        if flags.output:
            check_writable(flags.output)
        device, *others = select_devices(flags.device)
        if others:
            raise ValueError("--device must name one device")
    except (Error, OSError, ValueError) as mistake:
        parser.error(str(mistake))
    run(device, flags.output)


if __name__ == "__main__":
    main()
