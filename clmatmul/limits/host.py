"""What the host pays to reach the device: transfers and launches, by the host's clock."""

import statistics
import timeit
from typing import Any

import numpy as np
import pyopencl as cl

from clmatmul.core.ceilings import Key
from clmatmul.core.description import Description
from clmatmul.core.errors import Error
from clmatmul.measure.timer import timer_of
from clmatmul.probes.probe import TALLY, random_words
from clmatmul.runtime.build import programs_for
from clmatmul.runtime.scratch import mapped, upload

TRANSFERS = tuple(
    Key("transfer", f"{memory} to {target}")
    for memory in ("pinned", "pageable")
    for target in ("device", "host")
)
LAUNCHES = tuple(Key("launch", variant) for variant in ("on the device", "queued", "round trip"))

_TRANSFER_REPEATS = 8
_LAUNCH_REPEATS = 200
_QUEUED = 100


def transfer_bytes(device: Description) -> int:
    wanted = 4096 if device.kind == "simulator" else 64 * 2**20
    return min(wanted, device.max_buffer_bytes) // 4 * 4


def transfer_gbs(queue: cl.CommandQueue, key: Key, size: int) -> float:
    """The fastest of several blocking copies. An event would miss the staging of pageable data."""
    data = random_words(size // 4)
    if key.variant.startswith("pageable"):
        return size / _copy_seconds(queue, key, data, np.empty_like(data)) / 1e9
    pinned = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size)
    host = mapped(queue, pinned)
    try:
        return size / _copy_seconds(queue, key, data, host.view(data.dtype)) / 1e9
    finally:
        host.base.release(queue).wait()


def _copy_seconds(queue: cl.CommandQueue, key: Key, data: np.ndarray, host: np.ndarray) -> float:
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, data.nbytes)
    # A buffer that the device has never touched may still live on the host.
    cl.enqueue_fill_buffer(queue, buffer, np.zeros(1, np.uint32), 0, data.nbytes).wait()

    def copy(target: Any, source: Any, is_timed: bool) -> float:
        def once() -> None:
            cl.enqueue_copy(queue, target, source)
            queue.finish()  # a blocking write may return as soon as the data is staged

        return min(timeit.repeat(once, number=1, repeat=_TRANSFER_REPEATS if is_timed else 1))

    upwards = key.variant.endswith("device")
    host[:] = data
    up = copy(buffer, host, upwards)
    host[:] = 0
    down = copy(host, buffer, not upwards)
    if not np.array_equal(host, data):
        raise Error("the data changed on its way to the device and back")
    return up if upwards else down


def launch_microseconds(queue: cl.CommandQueue, key: Key) -> float:
    """The median for a kernel of one work-item."""
    kernel = programs_for(queue.context, queue.device).kernel(TALLY)
    tally = np.zeros(1, np.uint32)
    buffer = upload(queue.context, tally)
    kernel.set_args(buffer)
    batch = _QUEUED if key.variant == "queued" else 1
    events = []

    def launch() -> None:
        for _ in range(batch):
            events.append(cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,)))
        queue.finish()

    times = timeit.repeat(launch, number=1, repeat=max(9, _LAUNCH_REPEATS // batch))
    cl.enqueue_copy(queue, tally, buffer)
    if tally[0] != len(events):
        raise Error(f"{tally[0]} of {len(events)} launches ran")
    if key.variant == "on the device":
        times = [timer_of(queue).seconds([event]) for event in events]
    return statistics.median(times) / batch * 1e6
