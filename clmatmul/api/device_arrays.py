"""matmul on pyopencl's arrays: nothing is copied to the host and nothing waits for the device."""

import functools
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyopencl as cl
from pyopencl.array import Array

from clmatmul.api.calls import Aliasing, Call, Options, prepare, remember
from clmatmul.api.operands import Fields, Operand
from clmatmul.api.weights import Transposed
from clmatmul.plan.plans import Plan
from clmatmul.runtime.scratch import is_done
from clmatmul.runtime.session import Executable, Session
from clmatmul.vendors.cpu import pocl

_WIDEST_VECTOR = 128  # bytes
_USE_HOST_PTR = cl.mem_flags.USE_HOST_PTR
_PARENT = cl.mem_info.ASSOCIATED_MEMOBJECT


@dataclass(frozen=True, eq=False, slots=True)  # quicker to read than a named tuple
class _Place:
    """Where an array's memory is. No two memory objects ever share one of these."""

    home: int  # the allocation that it is part of
    origin: int  # where in that it starts
    is_aligned: bool
    is_svm: bool
    is_kept: bool = False  # on the memory's object, so that a later call finds this very one


def multiply(
    queue: cl.CommandQueue,
    a: Array,
    b: Array | Transposed,
    out: Array | None,
    alpha: complex,
    beta: complex,
    options: Options,
    wait_for: Sequence[cl.Event],
) -> Array:
    session = Session.of(queue)
    context = session.programs.context
    for event in wait_for:
        if event.get_info(cl.event_info.CONTEXT) != context:
            raise ValueError("wait_for has an event of another context than the queue's")
    of_a, of_b = _place(a.base_data), _place(b.base_data)
    left = a.shape, a.strides, a.dtype, a.offset, of_a.is_aligned
    right: Fields
    if isinstance(b, Transposed):
        right = b.operand
    else:
        right = b.shape, b.strides, b.dtype, b.offset, of_b.is_aligned
    target = places = None
    if out is not None:
        of_out = _place(out.base_data)
        places = of_a, of_b, of_out
        target = out.shape, out.strides, out.dtype, out.offset, of_out.is_aligned
    asked = left, right, target, options, alpha, beta

    with session.lock:
        # The same call on the same memory needs no checks, which take a third of its time.
        known = session.repeats.get(places)
        if known and out is not None and known[0] == asked:
            _, executable, alpha, beta = known
            memory = {"a": a.base_data, "b": b.base_data, "c": out.base_data}
        else:
            _check_contexts(context, a, b, out)
            aliasing: Aliasing = "shared" if a.base_data is b.base_data else "none"
            if out is not None and of_out.home in (of_a.home, of_b.home) and out.size and a.size:
                assert target
                if _overlap(of_out, target, of_a, left) or _overlap(of_out, target, of_b, right):
                    aliasing = "overlapping"
                elif out.base_data is a.base_data or out.base_data is b.base_data:
                    aliasing = "shared"
            call = prepare(session, left, right, target, options, alpha, beta, aliasing)
            alpha, beta = call.checked(alpha, beta)
            if out is None:
                out = _new_result(context, queue, call, a.allocator or b.allocator)
            if call.executable is None:
                return out
            memory = {"a": a.base_data, "b": b.base_data, "c": out.base_data}
            executable = call.executable
            if of_a.is_svm or of_b.is_svm or isinstance(out.base_data, cl.SVMPointer):
                executable = _for_svm(session, call, memory)
            elif places and of_a.is_kept and of_b.is_kept and of_out.is_kept:
                remember(session.repeats, places, (asked, executable, alpha, beta))
        earlier = out.events[:]
        before = [*wait_for, *a.events, *b.events, *earlier]
        if session.is_in_order and len(before) == 1 and before[0] is session.last_call:
            before = []  # the queue sees to that, and sooner
        if wait_for or not a.queue is b.queue is out.queue is queue:
            _flush_others(queue, before)
        for _, done in session.launches(queue, executable, memory, alpha, beta, before, places):
            session.last_call = done
        _supersede(out.events, earlier, done)
    queue.flush()
    return out


def _check_contexts(
    context: cl.Context, a: Array, b: Array | Transposed, out: Array | None
) -> None:
    if not (a.context == b.context == context and (out is None or out.context == context)):
        name = "a" if a.context != context else "b" if b.context != context else "out"
        raise ValueError(f"{name} belongs to another context than the queue that was to run it")


def _new_result(context: cl.Context, queue: cl.CommandQueue, call: Call, allocator: Any) -> Array:
    """pyopencl's own operators take this short cut; the checks cost more than a launch."""
    shape, strides, dtype, _, _, _ = call.result
    return Array(
        None, shape, dtype, allocator=allocator, strides=strides,
        _fast=True, _size=call.size, _context=context, _queue=queue,
    )  # fmt: skip


def _for_svm(session: Session, call: Call, memory: dict[str, Any]) -> Executable:
    assert call.executable
    plan = call.executable.plan
    svm = tuple(name for name in memory if isinstance(memory[name], cl.SVMPointer))
    if pocl.needs_buffers_beside_images(session.device):
        svm = _wrap_packed_inputs(session.programs.context, plan, memory, svm)
    if svm not in call.for_svm:
        call.for_svm[svm] = session.build(plan, svm)
    return call.for_svm[svm]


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
        if type(event) is cl.Event or not isinstance(event, cl.NannyEvent) or is_done(event):
            try:  # noqa: SIM105 (contextlib.suppress is slow)
                events.remove(event)
            except ValueError:
                pass


def _place(data: Any) -> _Place:
    """Kept on the memory's own object, since asking the driver takes much of a short call."""
    place: _Place | None = getattr(data, "_clmatmul", None)
    if place is not None:
        return place
    if not isinstance(data, cl.MemoryObjectHolder):
        address = 0 if data is None else data.svm_ptr
        return _Place(0, address, address % _WIDEST_VECTOR == 0, data is not None)
    parent: Any = data.get_info(_PARENT)
    home, origin = (data.int_ptr, 0) if parent is None else (parent.int_ptr, data.offset)
    is_kept = hasattr(data, "__dict__")  # a pool's buffers have none
    place = _Place(home, origin, not data.flags & _USE_HOST_PTR, False, is_kept)
    if is_kept:
        vars(data)["_clmatmul"] = place
    return place


def _overlap(place: _Place, fields: Fields, other_place: _Place, other_fields: Fields) -> bool:
    if place.home != other_place.home:
        return False
    (start, stop), (other_start, other_stop) = _span(fields), _span(other_fields)
    apart = place.origin - other_place.origin
    return other_start - stop < apart < other_stop - start


@functools.lru_cache
def _span(fields: Fields) -> tuple[int, int]:
    return Operand(*fields).span()
