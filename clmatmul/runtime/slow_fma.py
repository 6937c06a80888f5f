"""Whether a device's float32 fma() is far slower than its mad(), as where it is done in software.

It is measured once for each device and driver, and remembered, so that every process agrees.
"""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

from clmatmul.core.description import Description
from clmatmul.core.vendor import vendor_of
from clmatmul.devices.query import describe
from clmatmul.devices.queues import new_queue
from clmatmul.runtime import pyopencl_cache
from clmatmul.runtime.scratch import upload
from clmatmul.store.cache import Entry

_CODE = """#define FOUR(f) sum = f(f(f(f(sum, a, b), a, b), a, b), a, b)
kernel void race(global float4 *x, const int fused, const int trips) {
    const float4 a = x[0], b = x[1];
    float4 sum = (float)get_global_id(0);
    if (fused) for (int i = 0; i < trips; i++) FOUR(fma);
    else for (int i = 0; i < trips; i++) FOUR(mad);
    if (sum.x + sum.y + sum.z + sum.w < 0) x[2] = sum;
}"""
_LONG_ENOUGH = 0.002  # seconds, against the cost of a launch
_SLOW = 2  # where it is in hardware, the two take the same time


def is_slow(device: cl.Device) -> bool:
    facts = describe(device)
    if vendor_of(facts).has_one_fma or facts.kind == "simulator":
        return False
    if (verdict := remembered(facts)) is None:
        try:
            verdict = _loses(_stopwatch(device))
        except cl.Error:  # the real kernels will tell what is wrong
            return False
        _entry(facts).write(verdict)
    return verdict


def remembered(device: Description) -> bool | None:
    return _entry(device).read(lambda verdict: verdict is True)


def _entry(device: Description) -> Entry:
    return Entry.of("slow-fma", device, 1, warn=lambda _: None)  # measuring again is cheap


def _loses(seconds: Callable[[bool, int], float]) -> bool:
    """By the fastest of several launches, taken in turns, since other work only adds time."""
    empty = min(seconds(True, 0) for _ in range(5))
    for trips in (4**power for power in range(3, 12)):
        turns = [(seconds(True, trips), seconds(False, trips)) for _ in range(5)]
        fused, plain = map(min, zip(*turns, strict=True))
        if fused > max(_LONG_ENOUGH, 5 * empty):
            break
    return fused > _SLOW * plain


def _stopwatch(device: cl.Device) -> Callable[[bool, int], float]:
    """On the host's clock, since some drivers have no timer."""
    queue = new_queue(device)
    program: Any = cl._cl._Program(queue.context, _CODE)  # without the user's options
    program._build(b"-w", [device])
    kernel = pyopencl_cache.guarded(lambda: cl.Kernel(program, "race"))
    x = upload(queue.context, np.full(12, 0.7, np.float32))

    def seconds(fused: bool, trips: int) -> float:
        start = time.perf_counter()
        kernel(queue, (2,), None, x, np.int32(fused), np.int32(trips)).wait()
        return time.perf_counter() - start

    return seconds
