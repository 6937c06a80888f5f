"""Turns events into seconds, with a timer that has been checked against the host's clock.

OpenCL promises nanoseconds, but Apple's driver counts ticks of 125/3 ns, and some count nothing.
The check rests on one fact: a kernel runs between the host's enqueueing it and the host's seeing it
end. So a busy machine only widens the bounds on a tick. It cannot push the true value out of them.
"""

import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyopencl as cl

from clmatmul.compile.render import Source
from clmatmul.core.errors import Error
from clmatmul.devices.query import describe
from clmatmul.runtime.build import programs_for

HOLD = Source.of("probes/hold")

# The seconds of each, and the trips of the kernel's loop. A longer one follows only a doubt.
_TRIALS = ((0.01, 2**19), (0.04, 2**21), (0.16, 2**23), (0.64, 2**23), (2.5, 2**23), (10, 2**23))
_LEAST_TRIP_NS = 0.1  # each needs the one before it, and no clock runs at 10 GHz
_TOLERANCE = 1.05  # a timer within this factor of the host's clock is right
_WIDEST_IF_RIGHT = 1.25  # the ratio of the bounds that settles it
_WIDEST_IF_WRONG = 1.02


@dataclass(frozen=True)
class Timer:
    tick_ns: float = 1
    # Rusticl waits on the host for each time stamp, and the device idles meanwhile.
    stalls: bool = False

    def seconds(self, events: Sequence[cl.Event]) -> float:
        """From the start of the first of these finished commands to the end of the last."""
        if self.stalls:
            return self.busy_seconds(events)
        return self._seconds(events[0].profile.start, events[-1].profile.end)

    def busy_seconds(self, events: Sequence[cl.Event]) -> float:
        """The sum of their own times."""
        return sum(self._seconds(event.profile.start, event.profile.end) for event in events)

    def seconds_between(self, before: cl.Event, after: cl.Event) -> float:
        """For commands that give no events of their own. It includes any stalls."""
        return self._seconds(before.profile.end, after.profile.end)

    def _seconds(self, start: int, end: int) -> float:
        if end < start:
            raise Error("the device's timer ran backwards")
        return (end - start) * self.tick_ns * 1e-9

    @property
    def remarks(self) -> list[str]:
        """What a reader of the times should know."""
        scaled = (
            f"the driver's timer counts ticks of {self.tick_ns:.4g} ns rather than nanoseconds, "
            "so its times were scaled to the host's clock"
        )
        summed = "this driver waits after each kernel, so a time is the sum of its kernels' times"
        return [scaled] * (self.tick_ns != 1) + [summed] * self.stalls


class Stamps(NamedTuple):
    """Of one launch: the host's in nanoseconds, and between them the device's in its ticks."""

    enqueued: int
    start: int
    end: int
    seen: int


_timers: dict[cl.Device, Timer] = {}
_refusals: dict[cl.Device, str] = {}


def timer_of(queue: cl.CommandQueue) -> Timer:
    """Checked once for each device. Raises `Error` if it is of no use."""
    device = queue.device
    if device not in _timers and device not in _refusals:
        try:
            _timers[device] = _check(queue)
        except Error as error:  # finding that out again could take seconds for each probe
            _refusals[device] = str(error)
    if device in _refusals:
        raise Error(_refusals[device])
    return _timers[device]


def _check(queue: cl.CommandQueue) -> Timer:
    facts = describe(queue.device)
    is_rusticl = facts.platform == "rusticl"
    if is_rusticl and queue.device.profiling_timer_resolution == 0:
        raise Error(f"Rusticl {facts.driver} cannot time kernels: it needs a newer Mesa")
    tick = 1 if facts.kind == "simulator" else measure_tick(_launcher(queue))
    return Timer(tick, stalls=is_rusticl)


def checked_timer(device: cl.Device) -> Timer:
    """The one with which this process has timed the device, if it has."""
    return _timers.get(device, Timer())


def holder(queue: cl.CommandQueue) -> Callable[[int], cl.Event]:
    """A function that enqueues a loop of so many trips, which keeps the queue busy."""
    kernel = programs_for(queue.context, queue.device).kernel(HOLD)
    sink = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
    return lambda trips: kernel(queue, (1,), (1,), sink, np.uint32(trips))


def _launcher(queue: cl.CommandQueue) -> Callable[[int], Stamps]:
    hold = holder(queue)

    def launch(trips: int) -> Stamps:
        enqueued = time.perf_counter_ns()
        event = hold(trips)
        event.wait()
        return Stamps(enqueued, event.profile.start, event.profile.end, time.perf_counter_ns())

    return launch


def measure_tick(launch: Callable[[int], Stamps]) -> float:
    """In nanoseconds, and exactly 1 unless the timer is clearly wrong."""
    launch(0)  # a driver may compile now
    previous = None
    for seconds, trips in _TRIALS:
        bounds = _bounds(launch, seconds, trips)
        if bounds.allow(1) and bounds.width <= _WIDEST_IF_RIGHT:
            return 1
        # The other verdicts take two trials, so that one stray time stamp decides nothing.
        if previous and not (bounds.are_useful or previous.are_useful):
            raise Error("cannot time kernels: the driver's timer does not cover their work")
        is_confirmed = previous and previous.allow(bounds.most) and bounds.are_useful
        if is_confirmed and bounds.width <= _WIDEST_IF_WRONG:
            return bounds.most  # which never flatters
        previous = bounds
    raise Error("cannot time kernels: the driver's timer does not keep step with the host's clock")


class _Bounds(NamedTuple):
    """On the nanoseconds in a tick."""

    least: float
    most: float
    trip_ticks: float

    @property
    def width(self) -> float:
        return self.most / self.least

    def allow(self, tick_ns: float) -> bool:
        in_bounds = self.least / _TOLERANCE <= tick_ns <= self.most * _TOLERANCE
        # Time stamps can keep step with the host, and yet leave out the kernel's work.
        return in_bounds and self.trip_ticks * tick_ns >= _LEAST_TRIP_NS

    @property
    def are_useful(self) -> bool:
        return self.allow(self.most)


def _bounds(launch: Callable[[int], Stamps], seconds: float, trips: int) -> _Bounds:
    """Keeps the device at work between two empty launches, which pin its clock to the host's."""
    first, runs = launch(0), [launch(trips)]
    while len(runs) < 3 or runs[-1].seen - first.seen < seconds * 1e9:
        runs.append(launch(trips))
    last = launch(0)
    ticks, spans = last.end - first.end, [run.end - run.start for run in runs]
    if min(ticks, statistics.median(spans)) <= 0:
        return _Bounds(1, 1, 0)
    least, most = (last.enqueued - first.seen) / ticks, (last.seen - first.enqueued) / ticks
    # A timer may stop while the device idles. Then only a launch by itself gives a bound.
    alone = min(run.seen - run.enqueued for run in runs) / max(1, min(spans))
    if alone * _TOLERANCE < least:
        least, most = min(1, alone), alone
    return _Bounds(least, most, statistics.median(spans) / trips)
