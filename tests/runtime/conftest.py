import faulthandler
import sys
import threading

import numpy as np
import pyopencl as cl
import pytest
from runtime.arrays import copy_back, mirrored

import clmatmul
from clmatmul.runtime.build import Programs
from clmatmul.runtime.session import Session
from clmatmul.strategies import STRATEGIES

GATE_SECONDS = 30


@pytest.fixture(scope="session", params=["numpy", "pyopencl"])
def multiply(request, queue):
    """matmul of NumPy views, through each kind of array in turn."""

    def on_host(*views, **options):
        return clmatmul.matmul(*views, queue=queue, **options)

    def on_device(*views, **options):
        arrays = mirrored(queue, *views)
        try:
            result = clmatmul.matmul(*arrays, **options)
        finally:
            for array, view in zip(arrays[2:], views[2:], strict=True):
                copy_back(array, view)
        if len(views) == 2:
            return result.get()
        assert result is arrays[2]
        return views[2]

    return on_host if request.param == "numpy" else on_device


@pytest.fixture(scope="session")
def options_for(queue, description):
    """A strategy's keywords, with tiles that a CPU driver builds quickly. Skips a refusal."""

    def options(name, dtype=np.float32):
        chosen = dict(strategy=name)
        if description.kind == "cpu" and name not in ("auto", "naive"):
            small = dict(block_m=8, block_n=8, block_k=4, tile_m=4, tile_n=4, vector=4, unroll=1)
            known = STRATEGIES[name].allowed()
            chosen["params"] = {key: value for key, value in small.items() if key in known}
        if name == "tensor":  # whole numbers are exact in tf32 too
            chosen["allow_tf32"] = True
        try:
            clmatmul.matmul(np.ones((0, 1), dtype), np.ones(1, dtype), queue=queue, **chosen)
        except clmatmul.Error as refusal:
            pytest.skip(str(refusal))
        return chosen

    return options


@pytest.fixture
def new_queue(queue):
    """With nothing prepared and no scratch memory, but with the programs already built."""
    return cl.CommandQueue(queue.context)


@pytest.fixture
def unordered_queue(queue):
    unordered = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    if not queue.device.queue_properties & unordered:
        pytest.skip("the device has no out-of-order queues")
    return cl.CommandQueue(queue.context, properties=unordered)


@pytest.fixture
def launches(monkeypatch):
    """Every launch, as it is enqueued."""
    seen, enqueue = [], Session.launches

    def recorded(*arguments):
        for launch, event in enqueue(*arguments):
            seen.append(launch)
            yield launch, event

    monkeypatch.setattr(Session, "launches", recorded)
    return seen


@pytest.fixture
def builds(monkeypatch):
    """Every source that goes to the compiler."""
    seen, build = [], Programs._build

    def recorded(programs, source):
        seen.append(source)
        return build(programs, source)

    monkeypatch.setattr(Programs, "_build", recorded)
    return seen


class Gate:
    """A user event that holds commands back. It opens by itself rather than let a test hang."""

    def __init__(self, context):
        self.event = cl.UserEvent(context)
        self.opened = threading.Lock()
        self._timer = threading.Timer(GATE_SECONDS, self.release)
        self._timer.start()

    def release(self):
        self._timer.cancel()
        was_shut = self.opened.acquire(blocking=False)
        if was_shut:
            self.event.set_status(cl.command_execution_status.COMPLETE)
        return was_shut

    def open(self):
        assert self.release(), "the host waited for the device"


@pytest.fixture
def new_gate(queue):
    gates = []
    # The last resort, for a driver that blocks while Python's lock is held.
    faulthandler.dump_traceback_later(6 * GATE_SECONDS, exit=True, file=sys.__stderr__)
    yield lambda: gates.append(Gate(queue.context)) or gates[-1]
    for gate in gates:
        gate.release()
    faulthandler.cancel_dump_traceback_later()
