"""matmul on pyopencl's arrays: nothing is copied to the host and nothing waits for the device."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pyopencl as cl
from pyopencl.array import Array

from clmatmul.hardware import pocl
from clmatmul.runtime.calls import Aliasing, Options, prepare
from clmatmul.runtime.operands import Fields, Operand
from clmatmul.runtime.plan import Plan
from clmatmul.runtime.scratch import is_done
from clmatmul.runtime.session import Session

_WIDEST_VECTOR = 128  # bytes
_USE_HOST_PTR = cl.mem_flags.USE_HOST_PTR
_PARENT = cl.mem_info.ASSOCIATED_MEMOBJECT


def multiply(
    queue: cl.CommandQueue,
    a: Array,
    b: Array,
    out: Array | None,
    alpha: complex,
    beta: complex,
    options: Options,
    wait_for: Sequence[cl.Event],
) -> Array:
    session = Session.of(queue)
    context = session.programs.context
    if not (a.context == b.context == context and (out is None or out.context == context)):
        name = "a" if a.context != context else "b" if b.context != context else "out"
        raise ValueError(f"{name} belongs to another context than the queue that was to run it")
    for event in wait_for:
        if event.get_info(cl.event_info.CONTEXT) != context:
            raise ValueError("wait_for has an event of another context than the queue's")
    left, right = _fields(a), _fields(b)
    target = None if out is None else _fields(out)
    aliasing = _aliasing(a, b, out)

    with session.lock:
        call = prepare(session, left, right, target, options, alpha, beta, aliasing)
        alpha, beta = call.checked(alpha, beta)
        if out is None:
            shape, strides, dtype = call.result[:3]
            # pyopencl's own operators take this short cut; the checks cost more than a launch.
            out = Array(
                None, shape, dtype, allocator=a.allocator or b.allocator, strides=strides,
                _fast=True, _size=call.size, _context=context, _queue=queue,
            )  # fmt: skip
        if call.executable is None:
            return out
        memory = {"a": a.base_data, "b": b.base_data, "c": out.base_data}
        executable = call.executable
        if in_svm := [name for name in memory if isinstance(memory[name], cl.SVMPointer)]:
            svm = tuple(in_svm)
            if pocl.needs_buffers_beside_images(session.device):
                svm = _wrap_packed_inputs(context, executable.plan, memory, svm)
            if svm not in call.for_svm:
                call.for_svm[svm] = session.build(executable.plan, svm)
            executable = call.for_svm[svm]
        earlier = out.events[:]
        before = [*wait_for, *a.events, *b.events, *earlier]
        if wait_for or not a.queue is b.queue is out.queue is queue:
            _flush_others(queue, before)
        *_, (_, done) = session.launches(queue, executable, memory, alpha, beta, before)
        _supersede(out.events, earlier, done)
    queue.flush()
    return out


def _wrap_packed_inputs(
    context: cl.Context, plan: Plan, memory: dict[str, Any], svm: tuple[str, ...]
) -> tuple[str, ...]:
    """Makes buffers, without a copy, of inputs that go into buffer images. Returns the others."""
    if not any(scratch.image == "buffer" for scratch in plan.scratch.values()):
        return svm
    for name in {"a", "b"}.intersection(svm):
        memory[name] = memory[name].as_buffer(context)
    return tuple(name for name in svm if name == "c")


def _flush_others(queue: cl.CommandQueue, events: Sequence[cl.Event]) -> None:
    """A driver need not start a command until its queue is flushed, so a wait could never end."""
    for event in events:
        with suppress(cl.LogicError):  # its queue has been released, which flushed it
            if not is_done(event) and event.command_queue not in (None, queue):
                event.command_queue.flush()


def _supersede(events: list[cl.Event], earlier: list[cl.Event], done: cl.Event) -> None:
    """Lets `done` stand for the events it follows; add_event blocks once a dozen are pending.

    All views of an array share `events`, so another thread may be changing it.
    """
    events.append(done)
    for event in earlier:
        # A transfer's event must stay, because dropping it waits for it.
        if not isinstance(event, cl.NannyEvent) or is_done(event):
            try:  # noqa: SIM105 (contextlib.suppress is slow)
                events.remove(event)
            except ValueError:
                pass


def _fields(array: Array) -> Fields:
    data: Any = array.base_data
    if isinstance(data, cl.MemoryObjectHolder):
        aligned = not data.flags & _USE_HOST_PTR
    else:
        aligned = data is None or data.svm_ptr % _WIDEST_VECTOR == 0
    return array.shape, array.strides, array.dtype, array.offset, aligned


def _aliasing(a: Array, b: Array, out: Array | None) -> Aliasing:
    shared = a.base_data is b.base_data
    if out is not None and out.size and a.size:
        home, origin = _home(out.base_data)
        for array in (a, b):
            its_home, its_origin = _home(array.base_data)
            if its_home == home:
                (start, stop), (its_start, its_stop) = _span(_fields(out)), _span(_fields(array))
                if its_start - stop < origin - its_origin < its_stop - start:
                    return "overlapping"
                shared |= array.base_data is out.base_data
    return "shared" if shared else "none"


def _home(data: Any) -> tuple[int, int]:
    """The allocation that this memory is part of, and where in it it starts."""
    if not isinstance(data, cl.MemoryObjectHolder):
        return 0, 0 if data is None else data.svm_ptr
    parent: Any = data.get_info(_PARENT)
    return (data.int_ptr, 0) if parent is None else (parent.int_ptr, data.offset)


@functools.lru_cache
def _span(fields: Fields) -> tuple[int, int]:
    return Operand(*fields).span()
