"""Inputs whose products are exact, and NumPy views mirrored on a device, strides and all."""

import numpy as np
import pyopencl as cl
from exact_products import assert_between, widened
from pyopencl.array import Array, to_device

GUARD = 77
_random = np.random.default_rng(0)


def whole_numbers(*shape, dtype=np.float32):
    real, imag = _random.choice([-3, -2, -1, 1, 2, 3], (2, *shape))
    return np.asarray(real + 1j * imag if np.dtype(dtype).kind == "c" else real).astype(dtype)


def exact(a, b):
    return np.matmul(widened(a), widened(b))


def assert_same(got, wanted, drift=0):
    """NaN equals NaN, and nothing is broadcast. `drift` is for inexact matrix cores."""
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert got.shape == wanted.shape
    if drift:
        assert_between(got, (wanted - drift).astype(got.dtype), (wanted + drift).astype(got.dtype))
    else:
        np.testing.assert_array_equal(widened(got), widened(wanted.astype(got.dtype)))


def owner(view):
    """The array that owns the view's memory."""
    return view if view.base is None else owner(view.base)


def memory_of(view):
    return owner(view).ravel("K").view(np.uint8)


def mirrored(queue, *views):
    """Views that share memory on the host share a buffer on the device."""
    buffers = {id(owner(view)): to_device(queue, memory_of(view)).base_data for view in views}
    return [
        Array(
            queue,
            view.shape,
            view.dtype,
            data=buffers[id(owner(view))],
            offset=view.ctypes.data - owner(view).ctypes.data,
            strides=view.strides,
        )
        for view in views
    ]


def copy_back(array, view):
    """All of a mirrored view's buffer, so that a stray write shows."""
    if array.base_data is not None:
        cl.enqueue_copy(array.queue, memory_of(view), array.base_data, wait_for=array.events)
