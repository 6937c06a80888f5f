"""What a worker does with a user's kernel, in buffers that show where it should not have written.

Each job is complete, so a new worker can take it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clmatmul.compile.render import Source
from clmatmul.core.dtypes import HostArray, as_bytes
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.verify import Inputs
from clmatmul.core.views import round_up
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import PlanGemm, Timing
from clmatmul.measure.stopwatch import Result, Stopwatch
from clmatmul.own.plans import junk
from clmatmul.plan.plans import Plan
from clmatmul.runtime.scratch import ScratchPool
from clmatmul.runtime.session import Session
from clmatmul.vendors.recording import Window

CHECKSUM = Source.of("probes/checksum")
_CHECKSUM_ITEMS = 2**14
_GUARD_ROWS = 256  # as far as a block can stick out
_GUARD_UNIT = 2**16  # bytes; the matrix stays as well aligned as a buffer of its own
_MAX_GUARD = 2**23
# Beside A and B this is NaN in every type, so that a stray read spoils the result. Beside C it is a
# number, so that adding to it shows.
_GUARD_BYTE = {"a": 0xFF, "b": 0xFF, "c": 0xA5}


def guard_bytes(problem: Problem) -> int:
    row = max(problem.m, problem.n, problem.k) * problem.precision.result.size
    return min(round_up(_GUARD_ROWS * row, _GUARD_UNIT), _MAX_GUARD)


class GuardedBuffers(Buffers):
    """Each matrix lies between two guard zones. If beta is 0, every product finds `blank` in C."""

    def __init__(self, stopwatch: Stopwatch, problem: Problem) -> None:
        super().__init__(stopwatch, problem)
        self.blank = junk(problem.precision.result)
        self._guard = guard_bytes(problem)
        self._whole = {name: self._guarded(name) for name in "abc"}
        self._checksum = Session.of(self.queue).programs.kernel(CHECKSUM)
        self._sums = self._buffer(3 * _CHECKSUM_ITEMS * 16)

    def _buffer(self, size: int) -> cl.Buffer:
        return cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)

    def _guarded(self, name: str) -> cl.Buffer:
        whole = self._buffer(round_up(self.sizes[name.upper()], 16) + 2 * self._guard)
        pattern = np.full(16, _GUARD_BYTE[name], np.uint8)
        cl.enqueue_fill_buffer(self.queue, whole, pattern, 0, whole.size)
        return whole

    @cached_property
    def memory(self) -> dict[str, cl.Buffer]:
        return {"first c": self._buffer(self.sizes["C"])} | {
            name: whole.get_sub_region(self._guard, self.sizes[name.upper()])
            for name, whole in self._whole.items()
        }

    def time(self, run: Callable[[], object], start: Callable[[], Result], cold: bool) -> Result:
        """The timed launch starts as a verified one does, so it cannot live off an earlier one."""

        def prepare() -> None:
            if not cold:
                self._reset_c()
                run()
            self._reset_c()

        return self._stopwatch.run(start, prepare, cold)

    def _reset_c(self) -> None:
        if self.factors[1]:
            return super()._reset_c()
        pattern = as_bytes(np.array([self.blank], self.problem.precision.result.numpy))
        cl.enqueue_fill_buffer(self.queue, self.memory["c"], pattern, 0, self.sizes["C"])
        return None

    def fingerprint(self) -> bytes:
        """Of the matrices and their guard zones."""
        for place, whole in enumerate(self._whole.values()):
            count, first = np.uint64(whole.size // 16), np.uint32(place * _CHECKSUM_ITEMS)
            self._checksum(self.queue, (_CHECKSUM_ITEMS,), None, whole, count, self._sums, first)
        return self._read(self._sums).tobytes()

    def examine(self, inputs: Inputs) -> tuple[HostArray, str | None]:
        """The bytes of C, and words for a write that went anywhere else."""
        faults = []
        for name, values in ("a", inputs.a), ("b", inputs.b), ("c", inputs.c):
            found, end = self._read(self._whole[name]), self._guard + values.nbytes
            matrix, title, size = found[self._guard : end], name.upper(), values.itemsize
            if name != "c" and (changed := matrix != as_bytes(values)).any():
                faults.append(f"it writes into {title}, at index {changed.argmax() // size}")
            for start, zone in (-self._guard, found[: self._guard]), (values.nbytes, found[end:]):
                if (changed := zone != _GUARD_BYTE[name]).any():
                    index = (start + int(changed.argmax())) // size
                    place = f"at index {index} (the last is {values.size - 1})"
                    faults.append(f"it writes outside {title}, {place}")
        return matrix, faults[-1] if faults else None

    def _read(self, buffer: cl.Buffer) -> HostArray:
        found = np.empty(buffer.size, np.uint8)
        cl.enqueue_copy(self.queue, found, buffer)
        return found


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
