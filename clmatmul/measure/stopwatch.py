"""Makes timings comparable: the same state of the queue before each, and a fair order."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyopencl as cl

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.measure.timer import HOLD, holder, timer_of
from clmatmul.runtime.scratch import is_done
from clmatmul.runtime.session import Session

Item = TypeVar("Item")
Result = TypeVar("Result")

_FLUSH = Source.of("probes/flush")
SOURCES = (_FLUSH, HOLD)
_MIB = 2**20


def interleaved(
    items: Sequence[Item], needs_more: Callable[[int], bool], rounds_done: int = 0
) -> Iterator[Item]:
    """The items to time, round after round, while `needs_more(rounds_done)`.

    In rounds, so that drifting clocks touch all alike; reversed in turn, so that none is last.
    """
    while needs_more(rounds_done):
        yield from reversed(items) if rounds_done % 2 else items
        rounds_done += 1


def warn_of_timings(message: str) -> None:
    """The bench keeps this kind of warning with the device's rows."""
    warnings.warn(message, RuntimeWarning, stacklevel=2)


def flush_bytes(device: Description) -> int:
    """A GPU does not report its last cache, so this is twice the largest that any has."""
    if device.kind == "simulator":
        return 4096
    wanted = 512 * _MIB if device.kind == "gpu" else max(64 * _MIB, 2 * device.cache_bytes)
    return min(wanted, 512 * _MIB, device.max_buffer_bytes, device.memory_bytes // 8) // 4096 * 4096


class Delay:
    """How long to keep a queue busy, so that the host can enqueue a whole product behind it."""

    def __init__(self, shortest: int, longest: int) -> None:
        self.length, self._shortest, self._longest = shortest, shortest, longest

    def was_too_short(self, caught_up: bool) -> bool:
        """If so it doubles. Otherwise it shrinks a little, so that hiccups do not add up."""
        grows = caught_up and self.length < self._longest
        self.length = 2 * self.length if grows else max(self._shortest, self.length * 15 // 16)
        return grows


class Stopwatch:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self.queue, self.device = queue, Session.of(queue).device
        # In trips of a loop, up to tens of milliseconds. A simulator has no race to win.
        self._delay = Delay(0, 0) if self.device.kind == "simulator" else Delay(2**16, 2**24)

    def check_timer(self) -> None:
        """Raises `Error` if the device cannot be timed, and warns if its times need a remark."""
        for remark in timer_of(self.queue).remarks:
            warn_of_timings(remark)

    @cached_property
    def _kernels(self) -> tuple[cl.Kernel, Callable[[int], cl.Event]]:
        return Session.of(self.queue).programs.kernel(_FLUSH), holder(self.queue)

    @cached_property
    def _flush_buffer(self) -> cl.Buffer:
        size = flush_bytes(self.device)
        buffer = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)
        cl.enqueue_fill_buffer(self.queue, buffer, np.zeros(1, np.uint32), 0, size)
        return buffer

    def run(self, start: Callable[[], Result], prepare: Callable[[], None], cold: bool) -> Result:
        """Calls `start` to enqueue a product behind a busy queue, so it never waits for the host.

        `prepare` enqueues whatever must come first. If the device caught up with the host all the
        same, the run is repeated behind a longer wait.
        """
        queue = self.queue
        flush, hold = self._kernels
        while True:
            prepare()
            if cold:
                flush(queue, (self._flush_buffer.size // 16,), None, self._flush_buffer)
            held = hold(self._delay.length)
            queue.flush()
            result = start()
            queue.flush()
            if not self._delay.was_too_short(caught_up=is_done(held)):
                return result
            queue.finish()
