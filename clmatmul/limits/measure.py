"""Runs the probes on a device, and turns their times into ceilings."""

import math
import statistics
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clmatmul.core.ceilings import Ceiling, Key
from clmatmul.core.errors import Error
from clmatmul.devices.query import describe
from clmatmul.devices.queues import new_queue
from clmatmul.limits import host
from clmatmul.measure.timer import holder, timer_of
from clmatmul.probes import probes_by_key, sources_of
from clmatmul.probes.probe import Argument, Probe, Repeated, Skip, Texels
from clmatmul.runtime.build import programs_for
from clmatmul.runtime.builder import Builder
from clmatmul.runtime.scratch import upload

_MOST_LAUNCHES = 200
_MOST_GROWTH = 64
_LONGEST_COPY = 2**28
METHOD = {
    "ceilings": "repeated launches of about 4 ms, by the device's clock: on a GPU the median of "
    "the last five, elsewhere the fastest; a checksum from every work-item is checked; transfers "
    "and launches by the host's clock",
    "data": "small whole numbers for FMA, ones for the matrix cores, random bits for memory",
}


class Effort(NamedTuple):
    launch_seconds: float  # long enough to dwarf a launch's cost, too short to freeze a display
    repeats: int  # at least
    seconds: float  # of repeats, at least
    first_seconds: float  # for the first probe, which finds a GPU idle and at a low clock
    pick: Callable[[list[float]], float] = min  # the time that counts
    hold_trips: int = 0  # before each launch, since an idle queue adds to its time


def _settled(times: list[float]) -> float:
    """A GPU's clock wanders, so its fastest launch may be one that it cannot keep up."""
    return statistics.median(times[-5:])


EFFORTS = {
    "gpu": Effort(0.004, 5, 0.02, 0.2, _settled, 2**16),
    "cpu": Effort(0.004, 5, 0.15, 0.2),  # more repeats, since other processes get in the way
    "simulator": Effort(0, 1, 0, 0),
}


class ProbeRunner:
    """Runs a probe: sizes it, times it and checks its answer."""

    def __init__(self, device: cl.Device, effort: Effort) -> None:
        self.queue = new_queue(device, profiling=True)
        self.programs = programs_for(self.queue.context, device)
        self._timer = timer_of(self.queue)
        self._effort = effort
        self._hold = holder(self.queue)
        self._is_warm = False

    def rate(self, probe: Probe) -> float:
        """In GFLOP/s or GB/s. Raises `Error` if the answer is wrong."""
        scalars = (each.dtype if isinstance(each, np.generic) else None for each in probe.arguments)
        kernel = self.programs.kernel(probe.source, [None, *scalars, np.uint32])
        found = np.full((probe.groups, probe.work_items), 0xDEADBEEF, np.uint32)
        arguments = [upload(self.queue.context, found)]
        arguments += map(self._on_device, probe.arguments)

        budget = self._effort.seconds if self._is_warm else self._effort.first_seconds
        self._is_warm = True
        rounds, seconds = self._time(probe, kernel, arguments, budget)
        cl.enqueue_copy(self.queue, found, arguments[0])
        if wrong := np.count_nonzero(found != probe.checksums(rounds).astype(np.uint32)):
            raise Error(f"{wrong} of the probe's {found.size} checksums were wrong")
        if seconds <= 0:
            raise Error("the driver's timer gave the probe no time")
        return probe.work * found.size * rounds / seconds / 1e9

    def _time(
        self, probe: Probe, kernel: cl.Kernel, arguments: list[Any], budget: float
    ) -> tuple[int, float]:
        """The rounds of the last launch, and the time that so many rounds take."""
        wanted, repeats = self._effort.launch_seconds, self._effort.repeats
        sizes = (probe.groups * probe.work_items,), (probe.work_items,)
        rounds = probe.least_rounds
        times: list[float] = []
        while len(times) < _MOST_LAUNCHES and (len(times) < repeats or sum(times) < budget):
            if self._effort.hold_trips:
                self._hold(self._effort.hold_trips)
            event = kernel(self.queue, *sizes, *arguments, rounds)
            event.wait()
            seconds = self._timer.seconds([event])
            times.append(seconds)
            if seconds < 0.7 * wanted and rounds < probe.most_rounds:
                growth = wanted / max(seconds, wanted / _MOST_GROWTH)
                rounds, times = min(probe.most_rounds, math.ceil(rounds * growth)), []
        return rounds, self._effort.pick(times)

    def _on_device(self, argument: Argument) -> Any:
        if isinstance(argument, Texels):
            return self._image(argument.words)
        if isinstance(argument, Repeated):
            return self._repeated(*argument)
        context = self.queue.context
        return argument if isinstance(argument, np.generic) else upload(context, argument)

    def _image(self, words: np.ndarray) -> cl.Image:
        context, flags = self.queue.context, cl.mem_flags.READ_ONLY
        texel = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT32)
        shape = words.shape[-2::-1]
        if len(shape) == 1:
            return cl.create_image(context, flags, texel, shape, buffer=upload(context, words))
        return cl.create_image(
            context, flags | cl.mem_flags.COPY_HOST_PTR, texel, shape, hostbuf=words
        )

    def _repeated(self, block: np.ndarray, size: int) -> cl.Buffer:
        queue = self.queue
        buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
        filled = min(size, block.nbytes)
        cl.enqueue_copy(queue, buffer, upload(queue.context, block), byte_count=filled).wait()
        while filled < size:
            count = min(filled, size - filled, _LONGEST_COPY // block.nbytes * block.nbytes)
            cl.enqueue_copy(queue, buffer, buffer, byte_count=count, dst_offset=filled)
            filled += count
        return buffer


class Microbenchmarks:
    """Measures a device's ceilings by name."""

    def __init__(self, device: cl.Device) -> None:
        self.description = describe(device)
        self._device = device
        self._probes = probes_by_key(self.description)
        self._runner: ProbeRunner | None = None
        self.keys = [*self._probes, *host.TRANSFERS, *host.LAUNCHES]

    def build(self, keys: Iterable[Key]) -> None:
        """All at once and before any timing. A failure shows when its ceiling is measured."""
        sources = sources_of(self._probes.get(key, []) for key in keys)
        with suppress(Error, cl.Error), closing(Builder(self._open().programs)) as builder:
            builder.start(sources)
            builder.finish()

    def measure(self, key: Key) -> Ceiling:
        """One of `keys`. Whatever goes wrong on the device comes back as a failed ceiling."""
        try:
            return self._measure(key)
        except (Error, cl.Error, MemoryError) as error:
            if isinstance(error, cl.Error):  # a fault can leave the whole context unusable
                self._runner = None
            return Ceiling.of(key, status="failed", reason=str(error) or "out of host memory")

    def _open(self) -> ProbeRunner:
        self._runner = self._runner or ProbeRunner(self._device, EFFORTS[self.description.kind])
        return self._runner

    def _measure(self, key: Key) -> Ceiling:
        if key in host.LAUNCHES:
            return Ceiling.of(key, measured=host.launch_microseconds(self._open().queue, key))
        if key in host.TRANSFERS:
            size = host.transfer_bytes(self.description)
            rate = host.transfer_gbs(self._open().queue, key, size)
            return Ceiling.of(key, measured=rate, working_set=size)
        rates = {}
        for probe in self._probes[key]:
            if isinstance(probe, Skip):
                return Ceiling.of(key, status="skipped", reason=probe.reason)
            rates[probe] = self._open().rate(probe)
        best = max(rates, key=rates.__getitem__)
        return Ceiling.of(
            key, measured=rates[best], working_set=best.working_set, instruction=best.instruction
        )
