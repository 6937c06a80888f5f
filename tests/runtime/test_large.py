"""Products too long for one launch, too large for an image, or past 32-bit indices."""

import itertools
import math

import numpy as np
import pyopencl as cl
import pytest
from pyopencl.array import Array, empty, to_device
from runtime.arrays import assert_same, exact, whole_numbers

from clmatmul import matmul
from clmatmul.plan import pieces
from clmatmul.runtime.scratch import is_done
from clmatmul.runtime.session import Session
from clmatmul.strategies import STRATEGIES

PERIOD = 1_000_003  # a prime, so that an index that wraps finds other values


def terms(launches):
    products = [launch.product for launch in launches if launch.product]
    return [math.prod(each.c.shape) * each.extent("k") for each in products]


@pytest.fixture
def short_launches(monkeypatch):
    """As on a device so slow that hardly anything fits in a launch."""
    monkeypatch.setattr(pieces, "LAUNCH_SECONDS", 1e-7)


@pytest.mark.parametrize("strategy", ["auto", *STRATEGIES])
def test_a_split_product_is_right(new_queue, options_for, short_launches, launches, strategy):
    a, b, c = whole_numbers(2, 20, 150), whole_numbers(150, 30), whole_numbers(2, 20, 30)
    arrays = [to_device(new_queue, each) for each in (a, b, c)]
    out = matmul(*arrays, alpha=2, beta=-3, **options_for(strategy))
    assert_same(out.get(), 2 * exact(a, b) - 3 * c)
    assert len(terms(launches)) > 1


def test_a_split_sum_is_not_rounded_on_the_way(new_queue, short_launches, launches):
    a = np.ones(3000, np.float16)
    b = np.concatenate([a[:1] * 2**15, a[2:], a[:1] * -(2**15)])
    assert matmul(a, b, strategy="naive", queue=new_queue) == 2998
    assert len(terms(launches)) > 1


def test_ctrl_c_leaves_little_running_and_out_untouched(new_queue, short_launches, monkeypatch):
    a, out = whole_numbers(16, 4000), np.zeros((16, 16), np.float32)
    multiplies, enqueue = [], Session.launches

    def interrupted(*arguments):
        for launch, event in enqueue(*arguments):
            multiplies.extend([event] if launch.product else [])
            assert all(map(is_done, multiplies[:-2]))
            if len(multiplies) == 20:
                raise KeyboardInterrupt
            yield launch, event

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Session, "launches", interrupted)
        matmul(a, a.T, out, strategy="naive", queue=new_queue)
    assert not out.any()
    assert_same(matmul(a, a.T, out, strategy="naive", queue=new_queue), exact(a, a.T))


def test_naive_at_8192_is_many_launches_on_a_cpu(new_queue, description, launches, monkeypatch):
    if description.kind != "cpu":
        pytest.skip("needs a slow device")
    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", lambda queue, *_: cl.enqueue_marker(queue))
    a = empty(new_queue, (8192, 8192), np.float32)
    matmul(a, a, strategy="naive")
    assert sum(terms(launches)) == 8192**3
    # One term a clock is more than the naive kernel manages.
    assert max(terms(launches)) <= description.compute_units * 5e9


def test_a_fast_gpu_takes_8192_in_one_launch(gpu, description, new_queue, launches):
    if description.maker == "other" or description.compute_units < 32:
        pytest.skip("needs a fast GPU")
    values = whole_numbers(8192, 8192)
    a = to_device(new_queue, values)
    assert_same(matmul(a, a)[-3:].get(), exact(values[-3:], values))
    assert len(terms(launches)) == 1


@pytest.mark.parametrize("long_side", "mnk")
def test_a_side_past_the_image_limit(queue, description, options_for, long_side):
    options = options_for("image")
    options["params"] = options.get("params", {}) | dict(image="2d", layout="linear")
    past = 4 * max(description.images.width, description.images.height) + 5
    m, n, k = (past if side == long_side else 4 for side in "mnk")
    a, b = whole_numbers(m, k), whole_numbers(k, n)
    assert_same(matmul(a, b, queue=queue, **options), exact(a, b))


@pytest.mark.parametrize("strategy", ["naive", "auto"])
def test_a_row_stride_of_2_to_the_30(new_queue, description, strategy):
    size = 2**32 + 8  # of which a CPU touches three pages
    if description.max_buffer_bytes < size:
        pytest.skip("the device has no buffer of 4 GiB")
    buffer = cl.Buffer(new_queue.context, cl.mem_flags.READ_WRITE, size)
    wide = Array(new_queue, (3, 4), np.float16, data=buffer, strides=(2**31, 2))
    a, b = whole_numbers(3, 4, dtype=np.float16), whole_numbers(4, 4, dtype=np.float16)
    for row in range(3):
        wide[row].set(a[row])
    right = to_device(new_queue, b)
    product = matmul(wide, right, strategy=strategy)
    assert_same(product.get(), exact(a, b))
    matmul(product, right, wide, strategy=strategy)
    assert_same([wide[row].get() for row in range(3)], exact(exact(a, b), b))


def repeating(queue, shape, pattern):
    """`pattern` over and over, doubled on the device so that the host never holds it all."""
    array = empty(queue, shape, pattern.dtype)
    cl.enqueue_copy(queue, array.data, pattern)
    filled = pattern.nbytes
    while filled < array.nbytes:
        count = min(filled, array.nbytes - filled)
        cl.enqueue_copy(queue, array.data, array.data, byte_count=count, dst_offset=filled)
        filled += count
    return array


def check_huge(queue, huge, line, dtype):
    """Matrix `huge` has lines of `line` elements, and more than 2^31 in all."""
    lines = 2**31 // line + 1000
    depth, width = (4, line) if huge == "c" else (line, 4)
    pattern, small = whole_numbers(PERIOD, dtype=dtype), whole_numbers(depth, width, dtype=dtype)
    tall, right = repeating(queue, (lines, depth), pattern), to_device(queue, small)
    result = matmul(right.T, tall.T) if huge == "b" else matmul(tall, right)
    for start in (0, *(2**power // line - 100 for power in (29, 30, 31)), lines - 200):
        rows = slice(start, start + 200)
        if huge == "b":
            got = np.transpose([result[row, rows].get() for row in range(width)])
        else:
            got = result[rows].get()
        values = pattern[np.arange(rows.start * depth, rows.stop * depth) % PERIOD]
        assert_same(got, exact(values.reshape(-1, depth), small))


def test_more_than_2_to_the_31_elements(gpu, description, new_queue):
    """One test for all cases, so that parallel workers never hold several at once."""
    if description.max_buffer_bytes < 9 * 2**30 or description.memory_bytes < 24 * 2**30:
        pytest.skip("needs 24 GiB of device memory")
    kinds = [(64, np.float32), (61, np.float32), (64, np.float16)]  # lines of 61 are packed
    for huge, (line, dtype) in itertools.product("abc", kinds):
        check_huge(new_queue, huge, line, dtype)
