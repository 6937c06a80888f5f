"""Buffers for a kernel that nobody has checked: they show what it writes where it should not."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pyopencl as cl

from clmatmul.compile.render import Source
from clmatmul.core.dtypes import HostArray, as_bytes
from clmatmul.core.problem import Problem
from clmatmul.core.verify import Inputs
from clmatmul.core.views import round_up
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.stopwatch import Result, Stopwatch
from clmatmul.own.plans import junk
from clmatmul.runtime.session import Session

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
