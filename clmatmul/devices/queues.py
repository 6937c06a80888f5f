"""Queues that keep their contexts alive."""

from typing import Any

import pyopencl as cl


def new_queue(device: cl.Device, *, profiling: bool = False) -> cl.CommandQueue:
    """In a context of its own."""
    context = cl.Context([device])
    properties: Any = cl.command_queue_properties.PROFILING_ENABLE if profiling else 0
    queue = cl.CommandQueue(context, properties=properties)
    # On Intel's CPU runtime a context ends with its last reference, and a queue's does not count.
    vars(queue)["_clmatmul_context"] = context
    return queue


def has_context(queue: cl.CommandQueue) -> bool:
    """False of a queue that has outlived its context, on which nothing more can be made."""
    try:
        return queue.context is not None
    except cl.LogicError:
        return False
