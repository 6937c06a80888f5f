"""Temporary device memory, kept between products because allocating it can stall the device."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clmatmul.core.description import Description
from clmatmul.core.dtypes import UCHAR, HostArray, as_bytes
from clmatmul.strategies.layouts import Scratch


def is_done(event: cl.Event) -> bool:
    return bool(event.command_execution_status <= cl.command_execution_status.COMPLETE)


def is_in_order(queue: cl.CommandQueue) -> bool:
    return not queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE


def upload(context: cl.Context, dense: HostArray) -> cl.Buffer:
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    return cl.Buffer(context, flags, hostbuf=as_bytes(dense))


def mapped(queue: cl.CommandQueue, buffer: cl.Buffer) -> Any:
    """Its bytes, as an array. `base.release` ends the mapping."""
    access: Any = cl.map_flags.READ | cl.map_flags.WRITE
    found: Any = cl.enqueue_map_buffer(queue, buffer, access, 0, (buffer.size,), UCHAR.numpy)
    return found[0]


class ScratchPool:
    """One queue's scratch memory. Whoever uses it sets `last_use`."""

    def __init__(self, queue: cl.CommandQueue, device: Description) -> None:
        self._context = queue.context
        self._in_order = is_in_order(queue)
        self._most_kept = device.memory_bytes // 16
        self._kept: dict[str, tuple[Scratch, cl.MemoryObject]] = {}
        self._last_taken: tuple[object, dict[str, cl.MemoryObject]] = None, {}
        self.last_use: cl.Event | None = None
        self.allocations = 0  # while this stays the same, equal needs get the same memory

    def take(
        self, needs: Mapping[str, Scratch], wait_for: Sequence[cl.Event]
    ) -> dict[str, cl.MemoryObject]:
        """Memory for launches that will run after `wait_for`."""
        last = self.last_use
        if not (self._in_order or last is None or last in wait_for or is_done(last)):
            # Waiting for it would tie together products that the caller left independent.
            self._kept.clear()
        elif needs is self._last_taken[0]:
            return self._last_taken[1]
        self._last_taken, taken = (None, {}), {}
        for name, need in needs.items():
            slot = f"{name} {need.image}"
            if slot not in self._kept or not self._kept[slot][0].holds(need):
                self._kept.pop(slot, None)  # freed first, to make room
                self._kept[slot] = need, self._allocate(need)
                self.allocations += 1
            taken[name] = self._kept[slot][1]
        if sum(scratch.nbytes for scratch, _ in self._kept.values()) > self._most_kept:
            self._kept.clear()
        else:
            self._last_taken = needs, taken
        return taken

    def _allocate(self, need: Scratch) -> cl.MemoryObject:
        flags = cl.mem_flags.READ_WRITE
        if need.zeroed:
            return upload(self._context, np.zeros(need.nbytes, np.uint8))
        if not need.image:
            return cl.Buffer(self._context, flags, need.nbytes)
        channel = f"UNSIGNED_INT{need.dtype.channel_bits}"
        if need.floats:
            channel = "FLOAT" if need.dtype.size == 4 else "HALF_FLOAT"
        texel = cl.ImageFormat(cl.channel_order.RGBA, getattr(cl.channel_type, channel))
        if need.image == "2d":
            return cl.create_image(self._context, flags, texel, (need.width, need.height))
        backing = cl.Buffer(self._context, flags, need.nbytes)
        return cl.create_image(self._context, flags, texel, (need.width,), buffer=backing)
