"""Allocators, scratch memory, and what is kept between calls."""

import gc
import sys
import time
import weakref
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from pyopencl import characterize, tools
from pyopencl.array import Array, to_device
from runtime.arrays import assert_same, exact, whole_numbers

from clmatmul import matmul
from clmatmul.runtime.scratch import ScratchPool
from clmatmul.runtime.session import Session
from clmatmul.strategies import STRATEGIES

MIB = 2**20


@pytest.fixture(params=["immediate", "pool", "svm", "svm pool"])
def allocator(request, queue):
    if "svm" not in request.param:
        plain = tools.ImmediateAllocator(queue)
        return tools.MemoryPool(plain) if request.param == "pool" else plain
    if not characterize.has_coarse_grain_buffer_svm(queue.device):
        pytest.skip("the device has no shared virtual memory")
    if request.param == "svm pool" and "PoCL 3.0" in queue.device.platform.version:
        pytest.skip("the PoCL wheel crashes when any SVMPool is freed")
    plain = tools.SVMAllocator(queue.context, queue=queue)
    return tools.SVMPool(plain) if "pool" in request.param else plain


@pytest.fixture
def scratch(monkeypatch, new_queue):
    """The size of each piece of scratch memory that is allocated."""
    sizes, allocate = [], ScratchPool._allocate

    def recorded(pool, need):
        if pool is Session.of(new_queue).scratch:  # and not the memory for NumPy's arrays
            sizes.append(need.nbytes)
        return allocate(pool, need)

    monkeypatch.setattr(ScratchPool, "_allocate", recorded)
    return sizes


@pytest.mark.parametrize("image", ["buffer", "2d"])
def test_any_memory_can_be_packed_into_an_image(queue, allocator, options_for, image):
    options = options_for("image")
    options["params"] = options.get("params", {}) | {"image": image}
    values = whole_numbers(34, 33)
    a = to_device(queue, values, allocator=allocator)
    result = matmul(a[1:], a[:-1].T, **options)
    assert_same(result.get(), exact(values[1:], values[:-1].T))


def test_the_result_comes_from_the_inputs_allocator(queue, allocator):
    values = whole_numbers(33, 33)
    plain, special = to_device(queue, values), to_device(queue, values, allocator=allocator)
    for a, b in [(special, special), (special, plain), (plain, special)]:
        result = matmul(a, b)
        assert result.allocator is allocator
        assert type(result.base_data) is type(special.base_data)
        assert_same(result.get(), exact(values, values))


def test_overlap_is_seen_in_any_allocators_memory(queue, allocator):
    values = whole_numbers(3, 64, 64)
    stack = to_device(queue, values, allocator=allocator)
    matmul(stack[:2], stack[2], stack[1:], strategy="naive")
    assert_same(stack.get()[1:], exact(values[:2], values[2]))


def test_a_pool_gets_its_blocks_back(queue):
    pool = tools.MemoryPool(tools.ImmediateAllocator(queue))
    a = to_device(queue, whole_numbers(33, 33), allocator=pool)
    for _ in range(20):
        matmul(a, a).finish()
    assert (pool.active_blocks, pool.held_blocks) == (1, 1)
    del a
    assert pool.active_blocks == 0


@pytest.mark.parametrize("out_row, copies", [(0, 1), (32, 1), (64, 0)])
def test_sub_buffers_of_one_buffer(queue, launches, out_row, copies):
    values = whole_numbers(128, 64)
    whole = to_device(queue, values)

    def square(row):
        region = whole.data.get_sub_region(row * values.strides[0], values[:64].nbytes)
        return Array(queue, (64, 64), np.float32, data=region)

    out = matmul(square(0), square(0), square(out_row), strategy="naive")
    assert_same(out.get(), exact(values[:64], values[:64]))
    assert len(launches) == 1 + copies


@pytest.mark.parametrize("strategy", ["local", "register"])
def test_a_buffer_over_unaligned_host_memory(queue, options_for, strategy):
    values = whole_numbers(1 + 32 * 32)[1:].reshape(32, 32)
    flags = cl.mem_flags.READ_ONLY | cl.mem_flags.USE_HOST_PTR
    a = Array(queue, (32, 32), np.float32, data=cl.Buffer(queue.context, flags, hostbuf=values))
    assert_same(matmul(a, a, **options_for(strategy)).get(), exact(values, values))


def test_device_arrays_never_pass_through_the_host(queue, monkeypatch):
    values = whole_numbers(33, 33)
    a = to_device(queue, values)
    with monkeypatch.context() as patch:
        for name in ("enqueue_copy", "enqueue_map_buffer", "wait_for_events"):
            patch.delattr(cl, name)
        result = matmul(a.T, a[::-1])
    assert_same(result.get(), exact(values.T, values[::-1]))


@pytest.mark.parametrize("strategy", ["auto", *STRATEGIES])
@pytest.mark.slow
def test_padding_stays_within_the_scratch_bound(new_queue, options_for, scratch, strategy):
    for m, n, k in [(8, 8, 1_000_000), (1, 1, 5_000_000)]:
        a, b = whole_numbers(m, k), whole_numbers(k, n)
        scratch.clear()
        result = matmul(a, b, queue=new_queue, **options_for(strategy))
        assert_same(result, exact(a, b))
        assert sum(scratch) <= 2 * (a.nbytes + b.nbytes + result.nbytes) + 64 * MIB


def test_a_narrow_out_stays_within_the_scratch_bound(new_queue, options_for, scratch):
    options = options_for("naive", np.float64)
    a, out = whole_numbers(4608, 1, dtype=float), np.empty((4608, 4608), np.float16)
    matmul(a, a.T, out, queue=new_queue, **options)
    assert_same(out[::97], exact(a[::97], a.T))
    assert sum(scratch) <= 2 * (2 * a.nbytes + out.nbytes) + 64 * MIB


def test_so_does_one_that_overlaps_an_input(new_queue, options_for, scratch):
    size = 1024
    memory = to_device(new_queue, whole_numbers(size, size, dtype=np.float16))
    a, b = memory[:, :2], whole_numbers(2, size, dtype=float)
    before = memory.get()
    scratch.clear()
    matmul(a, to_device(new_queue, b), memory, beta=2, **options_for("naive", np.float64))
    assert_same(memory.get(), exact(before[:, :2], b) + 2 * before)
    assert sum(scratch) <= 2 * (memory.nbytes + 2 * b.nbytes)


def test_scratch_is_reused_unless_it_is_a_large_share_of_memory(new_queue, options_for, scratch):
    a, packing = to_device(new_queue, whole_numbers(33, 33)), options_for("tiled")
    for _ in range(3):
        matmul(a, a, **packing)
        matmul(a[:9], a, **packing)
    assert len(scratch) == 2
    Session.of(new_queue).scratch._most_kept = sum(scratch) - 1
    for _ in range(3):
        matmul(a, a, **packing).finish()
    assert len(scratch) == 6


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.slow
def test_memory_is_flat_over_thousands_of_calls(new_queue):
    values = whole_numbers(700, 65)
    a = to_device(new_queue, values)
    out = matmul(a[:65], a[:65])

    def use_after(rows):
        for row in rows:
            matmul(a[row : row + 65], a[:65], out)  # an offset that was not prepared
            for _ in range(4):
                matmul(a[:65], a[:65]).finish()
            matmul(values[:65], values[:65], queue=new_queue)
        for _ in range(8):  # each pass stops counting one more level of nested tuples
            gc.collect()
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        return np.array([len(gc.get_objects()), resident_pages])

    before = use_after(range(300))
    objects, pages = use_after([*range(300, 600), *range(300)]) - before
    assert objects < 1000  # of 3,600 calls
    assert pages < 1500  # a leak of one matrix in each call would be 15,000


def test_a_dropped_context_is_not_kept(device):
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    unused = context.reference_count
    values = whole_numbers(33, 33)
    a = to_device(queue, values)
    gc.disable()  # device memory must not have to wait for the collector
    try:
        matmul(a, a, a).finish()
        matmul(values, values, queue=queue)
        session = Session.of(queue)
        kept = [weakref.ref(each) for each in (session, session.programs, session.scratch)]
        queue.finish()
        del a, queue, session
        assert [each() for each in kept] == [None] * 3
    finally:
        gc.enable()
    deadline = time.monotonic() + 10  # the driver's threads let go in their own time
    while context.reference_count > unused and time.monotonic() < deadline:
        time.sleep(0.01)
    assert context.reference_count <= unused


def test_new_shapes_factors_and_queues_build_nothing(queue, new_queue, options_for, builds):
    options = options_for("tiled")
    matmul(whole_numbers(9, 9), whole_numbers(9, 9), queue=queue, **options)
    builds.clear()
    for m, n, k in [(35, 79, 19), (128, 64, 32), (2, 300, 5)]:
        a, b = whole_numbers(2, m, k), whole_numbers(k, n)
        assert_same(matmul(a, b, alpha=m, queue=new_queue, **options), m * exact(a, b))
    assert not builds
