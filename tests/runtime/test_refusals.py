"""Each refusal names its cause and leaves out as it was."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import Array, to_device
from runtime.arrays import GUARD, assert_same, exact, whole_numbers

from clmatmul import Error, matmul
from clmatmul.devices import queues
from clmatmul.runtime.session import Session

SQUARE = np.ones((4, 4), np.float32)


def ones(*shape):
    return np.ones(shape, np.float32)


def pretend(queue, **facts):
    session = Session.of(queue)
    session.device = replace(session.device, **facts)


@pytest.mark.parametrize(
    "a, b, options, error, cause",
    [
        (ones(4, 3), SQUARE, {}, ValueError, r"\(4, 3\) and \(4, 4\)"),
        (ones(2, 4, 4), ones(3, 4, 4), {}, ValueError, "do not broadcast"),
        (ones(), SQUARE, {}, ValueError, "a is a scalar"),
        (ones(5, 4), SQUARE, {}, ValueError, r"out has shape \(4, 4\)"),
        (SQUARE.astype("c8"), SQUARE, {}, TypeError, "out has dtype float32.*complex64"),
        (SQUARE, SQUARE.astype("m8[s]"), {}, TypeError, "b has dtype timedelta64"),
        (SQUARE, SQUARE, dict(alpha=1j), TypeError, "alpha must be a real number"),
        (SQUARE, SQUARE, dict(beta="1"), TypeError, "beta must be a real number"),
        (SQUARE, SQUARE, dict(alpha=1e39), ValueError, "alpha .* too large for float32"),
        (SQUARE, SQUARE, dict(alpha=np.nan, beta=-1e39), ValueError, "beta .* too large"),
        (SQUARE, SQUARE, dict(beta=10**400), ValueError, "beta is too large"),
        (SQUARE, SQUARE, dict(strategy="fast"), ValueError, "'fast'; there are auto, naive"),
        (SQUARE, SQUARE, dict(strategy=None), TypeError, "strategy must be a name"),
        (SQUARE, SQUARE, dict(params={"size": 1}), ValueError, "^(tiled|local) has no .* 'size'"),
        (SQUARE, SQUARE, dict(params={"block_m": 0}), ValueError, "block_m must be"),
        (SQUARE, SQUARE, dict(params={"block_m": 8.0}), TypeError, "block_m must be"),
        (SQUARE, SQUARE, dict(params=[8]), TypeError, "params must be a mapping"),
        (SQUARE, SQUARE, dict(wait_for=[1]), TypeError, "wait_for must be"),
        (SQUARE, SQUARE, dict(device=1.5), TypeError, "device must be"),
        (SQUARE, SQUARE, dict(device="abacus"), ValueError, "abacus"),
    ],
)
def test_bad_arguments(multiply, a, b, options, error, cause):
    out = np.full((4, 4), GUARD, np.float32)
    with pytest.raises(error, match=cause):
        multiply(a, b, out, **options)
    assert (out == GUARD).all()


def test_bad_out(multiply):
    with pytest.raises(TypeError, match="out has dtype int32"):
        multiply(SQUARE, SQUARE, SQUARE.astype("i4"))
    with pytest.raises(ValueError, match="stride of zero"):
        multiply(SQUARE, SQUARE, np.ndarray((4, 4), np.float32, ones(4), strides=(0, 4)))
    with pytest.raises(ValueError, match="beta scales out"):
        multiply(SQUARE, SQUARE, beta=1)


def test_bad_numpy_arrays(queue):
    with pytest.raises(TypeError, match="a has dtype object"):
        matmul(SQUARE.astype(object), SQUARE, queue=queue)
    with pytest.raises(TypeError, match="would ignore an array's mask"):
        matmul(SQUARE, np.ma.masked_equal(SQUARE, 1), queue=queue)
    with pytest.raises(ValueError, match="out is read-only"):
        matmul(SQUARE, SQUARE, np.broadcast_to(SQUARE, (4, 4)), queue=queue)


def test_bad_device_arrays(queue):
    a = to_device(queue, SQUARE)
    for arrays in [(a, SQUARE), (SQUARE, a), (a, a, SQUARE), (SQUARE, SQUARE, a)]:
        with pytest.raises(TypeError, match="all NumPy's or all pyopencl's"):
            matmul(*arrays)
    with pytest.raises(ValueError, match="pass queue="):
        matmul(a.with_queue(None), a.with_queue(None))
    with pytest.raises(TypeError, match="queue must be"):
        matmul(a, a, queue=queue.context)
    with pytest.raises(ValueError, match="not whole elements"):
        matmul(Array(queue, (3, 4), np.float32, data=a.data, offset=2), a)
    with pytest.raises(ValueError, match="overlap each other"):
        matmul(a, a, Array(queue, (4, 4), np.float32, data=a.copy().data, strides=(8, 4)))


@pytest.mark.parametrize("stranger", ["a", "b", "out", "wait_for"])
def test_mixed_contexts(queue, device, stranger):
    other = queues.new_queue(device)
    arrays = {name: to_device(other if name == stranger else queue, SQUARE) for name in "ab"}
    out = to_device(other if stranger == "out" else queue, SQUARE)
    marker = cl.enqueue_marker(other if stranger == "wait_for" else queue)
    with pytest.raises(ValueError, match=f"^{stranger} .* another context"):
        matmul(**arrays, out=out, queue=queue, wait_for=[marker])
    assert_same(out.get(), SQUARE)


def test_a_result_too_large_is_refused_before_anything_is_allocated(queue):
    column, requests = ones(2**20, 1), []
    on_device = to_device(queue, column)
    on_device.allocator = requests.append
    tracemalloc.start()
    try:
        for a in (column, on_device):
            with pytest.raises(Error, match=r"result needs 4,096.00 GiB.*max_mem_alloc_size"):
                matmul(a, a.T, queue=queue)
        assert tracemalloc.get_traced_memory()[1] < column.nbytes
    finally:
        tracemalloc.stop()
    assert not requests


def test_arrays_that_do_not_fit_together(new_queue):
    a, b, out = (whole_numbers(64, 64) for _ in range(3))
    before = out.copy()
    pretend(new_queue, memory_bytes=3 * a.nbytes - 1)
    with pytest.raises(Error, match=r"a, b, out need .*global_mem_size"):
        matmul(a, b, out, queue=new_queue)
    assert_same(out, before)


def test_a_buffer_that_is_used_twice_counts_once(new_queue):
    values = whole_numbers(1000, 4)
    a = to_device(new_queue, values)
    pretend(new_queue, memory_bytes=values.nbytes * 3 // 2)
    assert_same(matmul(a.T, a, strategy="naive").get(), exact(values.T, values))


def test_features_that_the_device_lacks(new_queue):
    pretend(new_queue, float64=False, images=None)
    double = SQUARE.astype(float)
    for arrays in [(double, SQUARE), (SQUARE, SQUARE, double)]:
        with pytest.raises(Error, match="no float64"):
            matmul(*arrays, queue=new_queue)
    with pytest.raises(Error, match="no float64"):
        matmul(SQUARE, SQUARE.astype(complex), queue=new_queue)
    with pytest.raises(Error, match="no images"):
        matmul(SQUARE, SQUARE, strategy="image", queue=new_queue)


def test_a_driver_failure_is_our_error(new_queue):
    a = to_device(new_queue, SQUARE)
    a.allocator = lambda size: cl.Buffer(new_queue.context, cl.mem_flags.READ_WRITE, 0)
    with pytest.raises(Error, match=r"driver failed.*INVALID_BUFFER_SIZE"):
        matmul(a, a)
