"""Queues and events. A gate holds the device back, so that order is seen and not guessed."""

import threading
import time

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import to_device
from runtime.arrays import assert_same, exact, whole_numbers

from clmatmul import matmul
from clmatmul.devices import queues
from clmatmul.runtime.scratch import is_done
from clmatmul.runtime.session import Session

SHAPE = (33, 33)  # every device packs it, so a product is several launches and uses scratch


@pytest.fixture(params=["new_queue", "unordered_queue"])
def any_queue(request):
    return request.getfixturevalue(request.param)


def warmed(queue, count):
    """Matrices on the host and on the device, with their product's kernels built."""
    values = [whole_numbers(*SHAPE) for _ in range(count)]
    arrays = [to_device(queue, each) for each in values]
    matmul(arrays[0], arrays[1]).finish()
    return values, arrays


def finishes(array, seconds):
    deadline = time.monotonic() + seconds
    while not all(map(is_done, array.events)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.005)
    return True


def test_the_queue_is_the_given_one_or_else_the_first_that_an_array_has(queue, new_queue):
    _, (a, b, out) = warmed(queue, 3)
    bare = a.with_queue(None)
    for result in (
        matmul(a, b, queue=new_queue),
        matmul(a.with_queue(new_queue), b),
        matmul(bare, b.with_queue(new_queue)),
        matmul(bare, bare, out.with_queue(new_queue)),
    ):
        assert result.queue == result.events[-1].command_queue == new_queue
        result.finish()


@pytest.mark.parametrize("through", ["an array", "wait_for"])
def test_a_queue_that_is_waited_for_is_flushed(queue, new_queue, new_gate, monkeypatch, through):
    _, (a, b) = warmed(queue, 2)
    gate, flushed, flush = new_gate(), [], cl.CommandQueue.flush
    pending = cl.enqueue_marker(new_queue, wait_for=[gate.event])
    monkeypatch.setattr(cl.CommandQueue, "flush", lambda each: flushed.append(each) or flush(each))
    if through == "wait_for":
        result = matmul(a, b, wait_for=[pending])
    else:
        b.add_event(pending)
        result = matmul(a, b.with_queue(new_queue))
    gate.open()
    result.finish()
    assert flushed == [new_queue, queue]


@pytest.mark.parametrize("late", ["a", "b", "out", "wait_for"])
def test_it_waits_for_an_input_that_another_queue_fills(queue, any_queue, new_gate, late):
    values, arrays = warmed(any_queue, 4)
    which = {"a": 0, "b": 1, "out": 2, "wait_for": 0}[late]
    gate = new_gate()
    filled = cl.enqueue_copy(queue, arrays[which].data, arrays[3].data, wait_for=[gate.event])
    queue.flush()
    values[which] = values[3]
    if late != "wait_for":
        arrays[which].add_event(filled)
    out = matmul(*arrays[:3], beta=1, wait_for=iter([filled] * (late == "wait_for")))
    assert not finishes(out, 0.1)
    gate.open()
    assert_same(out.get(), exact(values[0], values[1]) + values[2])


def test_the_result_is_complete_when_its_event_fires(queue, any_queue):
    a, b = whole_numbers(257, 257), whole_numbers(257, 257)
    result = matmul(to_device(any_queue, a), to_device(any_queue, b))
    read = np.empty_like(a)
    cl.enqueue_copy(queue, read, result.data, wait_for=result.events)
    assert_same(read, exact(a, b))


def test_a_long_chain_never_waits_for_the_device(any_queue, new_gate):
    (a, b, c), arrays = warmed(any_queue, 3)
    gate = new_gate()
    for _ in range(30):
        out = matmul(*arrays, beta=1, wait_for=[gate.event])
    smaller = matmul(out[:31], arrays[1])
    gate.open()
    assert len(out.events) == 1
    assert_same(out.get(), 30 * exact(a, b) + c)
    assert_same(smaller.get(), exact(out.get()[:31], b))


def test_it_does_not_wait_for_a_transfer_into_out(new_queue, new_gate):
    (a, b, _, c), (*arrays, _) = warmed(new_queue, 4)
    gate = new_gate()
    cl.enqueue_barrier(new_queue, wait_for=[gate.event])
    arrays[2].add_event(cl.enqueue_copy(new_queue, arrays[2].data, c, is_blocking=False))
    if gate.opened.locked():
        pytest.skip("this driver's transfers always block")
    out = matmul(*arrays, beta=1)
    gate.open()
    assert_same(out.get(), exact(a, b) + c)


def test_inputs_may_be_dropped_before_the_product_runs(any_queue, new_gate):
    (a, b), arrays = warmed(any_queue, 2)
    gate = new_gate()
    result = matmul(*arrays, wait_for=[gate.event])
    arrays.clear()
    gate.open()
    assert_same(result.get(), exact(a, b))


def test_products_that_start_together_do_not_share_scratch(unordered_queue, new_gate):
    values, arrays = warmed(unordered_queue, 12)
    gate = new_gate()
    results = [matmul(each, each, wait_for=[gate.event]) for each in arrays]
    gate.open()
    for result, each in zip(results, values, strict=True):
        assert_same(result.get(), exact(each, each))


def test_a_held_product_does_not_hold_an_independent_one(unordered_queue, description, new_gate):
    if description.kind != "cpu":
        pytest.skip("a driver may run an out-of-order queue in order")
    (a, b), (left, right) = warmed(unordered_queue, 2)
    gate = new_gate()
    held = matmul(left, left, wait_for=[gate.event])
    free = matmul(right, right)
    assert finishes(free, 10)
    gate.open()
    assert_same(held.get(), exact(a, a))
    assert_same(free.get(), exact(b, b))


def test_an_event_that_another_thread_adds_meanwhile_is_kept(new_queue, queue, monkeypatch):
    _, arrays = warmed(new_queue, 3)
    theirs, enqueue = cl.enqueue_marker(queue), Session.launches

    def interrupted(*arguments):
        arrays[2][0].add_event(theirs)  # views share their events
        return enqueue(*arguments)

    monkeypatch.setattr(Session, "launches", interrupted)
    assert theirs in matmul(*arrays).events


def test_numpy_arrays_are_read_only_after_wait_for(any_queue, device, new_gate):
    (a, b, late), _ = warmed(any_queue, 3)
    foreign = cl.enqueue_marker(queues.new_queue(device))
    gate = new_gate()

    def fill():
        a[...] = late
        gate.release()

    threading.Timer(0.2, fill).start()
    result = matmul(a, b, queue=any_queue, wait_for=[foreign, gate.event])
    assert_same(result, exact(late, b))
