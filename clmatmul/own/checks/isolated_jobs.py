"""What a worker does with a user's kernel. Each job is complete, so a new worker can take it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import pyopencl as cl

from clmatmul.core.dtypes import HostArray
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.verify import Inputs
from clmatmul.measure.gemm import PlanGemm, Timing
from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.own.checks.guards import GuardedBuffers
from clmatmul.own.plans import junk
from clmatmul.plan.plans import Plan
from clmatmul.runtime.scratch import ScratchPool
from clmatmul.runtime.session import Session
from clmatmul.vendors.recording import Window


class Job(NamedTuple):
    row: int  # the same for all jobs with this plan
    plan: Plan
    problem: Problem  # with the next two, it says which inputs to draw
    exact: bool = False
    large_sums: bool = False


class Readback(NamedTuple):
    fingerprint: bytes
    result: HostArray | None = None  # the bytes of C, unless the fingerprint was the expected one
    stray_write: str | None = None


class _Bench:
    """What is kept while the inputs stay the same."""

    def __init__(self, queue: cl.CommandQueue, job: Job) -> None:
        # An image that is kept from a larger problem has other edges than the kernel expects.
        session = Session.of(queue)
        session.scratch = ScratchPool(queue, session.device)
        self.inputs = Inputs.draw(job.problem, exact=job.exact, large_sums=job.large_sums)
        self.buffers = GuardedBuffers(_stopwatch(queue), job.problem)
        self.gemms: dict[int, PlanGemm] = {}

    def first_run(self, job: Job, blank: float) -> None:
        self.buffers.blank = blank
        self.gemms[job.row] = PlanGemm(job.plan, self.buffers)
        self.gemms[job.row].compute(self.inputs)

    def outcome(self, expected: bytes = b"") -> Readback:
        if (fingerprint := self.buffers.fingerprint()) == expected:
            return Readback(fingerprint)
        return Readback(fingerprint, *self.buffers.examine(self.inputs))


_stopwatch = cache(Stopwatch)
_benches: dict[tuple[Problem, bool, bool], _Bench] = {}


def build(queue: cl.CommandQueue, plan: Plan) -> None:
    Session.of(queue).build(plan)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (MemoryError, cl.MemoryError) as error:
        raise Unsuitable(f"out of memory: {error}") from None
    except cl.Error as error:
        raise Error(
            f"the driver failed to run it: {error}. The usual causes are an access outside its "
            "buffers, a work-group too large for its registers or local memory, and a launch of "
            "more than about 2 s on a GPU that drives a display (try a smaller --size)"
        ) from None


@_explained()
def compute(queue: cl.CommandQueue, job: Job, blank: float) -> Readback:
    """`blank` is what C holds beforehand, if beta is 0."""
    bench = _bench(queue, job)
    bench.first_run(job, blank)
    return bench.outcome()


@_explained()
def get_ready(queue: cl.CommandQueue, job: Job) -> None:
    """Another row may have cost the last worker, and a driver may compile in a first launch."""
    bench, blank = _bench(queue, job), junk(job.problem.precision.result)
    if job.row not in bench.gemms:
        bench.first_run(job, blank)
    bench.buffers.blank = blank


@_explained()
def time(queue: cl.CommandQueue, job: Job, cold: bool, expected: bytes) -> tuple[Timing, Readback]:
    get_ready(queue, job)
    bench = _bench(queue, job)
    return bench.gemms[job.row].time(cold), bench.outcome(expected)


@_explained()
def sustain(
    queue: cl.CommandQueue, job: Job, seconds: float, product_seconds: float
) -> tuple[Window, Readback]:
    get_ready(queue, job)
    bench = _bench(queue, job)
    window, _ = bench.gemms[job.row].sustain(seconds, product_seconds)
    return window, bench.outcome()


def _bench(queue: cl.CommandQueue, job: Job) -> _Bench:
    if (key := (job.problem, job.exact, job.large_sums)) not in _benches:
        _benches.clear()  # first, to make room
        _benches[key] = _Bench(queue, job)
    return _benches[key]
