"""How NumPy's arrays reach a device: in place on a CPU, and in chunks over a GPU's bus."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from pyopencl.array import to_device
from runtime.arrays import assert_same, exact, whole_numbers

from clmatmul import matmul
from clmatmul.api import host_arrays
from clmatmul.runtime import transfers
from clmatmul.runtime.session import Session


@pytest.fixture
def cpu(description, monkeypatch):
    if description.kind != "cpu":
        pytest.skip("needs a CPU")
    monkeypatch.setattr(host_arrays, "_WORTH_LENDING", 1)


def at_offset(values, elements):
    moved = np.empty(values.size + elements, values.dtype)[elements:].reshape(values.shape)
    moved[...] = values
    return moved


def test_a_cpu_copies_nothing(cpu, queue, monkeypatch):
    monkeypatch.setattr(host_arrays, "upload", None)
    a, b, c = (whole_numbers(50, 3, 3) for _ in "abc")
    a.flags.writeable, wanted = False, exact(a, b)
    monkeypatch.setattr(host_arrays._Transfer, "receive", None)
    assert matmul(a, b, c, queue=queue) is c
    assert_same(c, wanted)


@pytest.mark.parametrize("least_lent", [1, 2**18])
def test_dense_arrays_in_any_order_of_axes(cpu, queue, monkeypatch, least_lent):
    monkeypatch.setattr(host_arrays, "_WORTH_LENDING", least_lent)
    for order in permutations(range(4)):
        a, b, c = (
            np.ascontiguousarray(each.transpose(order)).transpose(np.argsort(order))[:, ::-1]
            for each in (whole_numbers(2, 1, *sides) for sides in ((3, 4), (4, 5), (3, 5)))
        )
        assert_same(matmul(a, b, c, strategy="naive", queue=queue), exact(a, b))
        matmul(a, b, c, beta=1, strategy="naive", queue=queue)
        assert_same(c, 2 * exact(a, b))


def test_an_arrays_address_does_not_change_the_bits(cpu, queue):
    a, b = np.random.default_rng(0).standard_normal((2, 64, 640), np.float32)
    results = (matmul(at_offset(a[:1], n), at_offset(b, n).T, queue=queue) for n in range(9))
    assert len({each.tobytes() for each in results}) == 1


def test_out_may_be_an_input_that_is_used_in_place(cpu, queue):
    a = whole_numbers(70, 70)
    wanted = exact(a, a)
    assert_same(matmul(a, a, a, strategy="naive", queue=queue), wanted)


def test_out_may_be_another_mapping_of_an_inputs_file(cpu, queue, tmp_path):
    values = whole_numbers(70, 70)
    np.save(tmp_path / "a.npy", values)
    a, out = (np.load(tmp_path / "a.npy", mmap_mode=mode) for mode in ("r", "r+"))
    assert_same(matmul(a, a, out, strategy="naive", queue=queue), exact(values, values))


@pytest.mark.parametrize("has_threads", [True, False])
def test_chunks_arrive_whole_and_in_order(new_queue, monkeypatch, has_threads):
    monkeypatch.setattr("concurrent.futures.thread._shutdown", not has_threads)
    session = Session.of(new_queue)
    session.device = replace(session.device, kind="gpu")
    monkeypatch.setattr(transfers, "_CHUNK_BYTES", 1000)
    monkeypatch.setattr(transfers, "_WORTH_PINNING", 3000)
    for rows in 300, 20, 431:  # the memory on the device is used again, and then grows
        a, b, c = whole_numbers(rows, 9), whole_numbers(9, 22), whole_numbers(rows, 44)[:, ::2]
        wanted = exact(a, b) + 2 * c
        assert_same(matmul(a, b, c, beta=2, strategy="naive", queue=new_queue), wanted)


def test_a_kernel_keeps_no_argument_of_an_earlier_call(new_queue):
    arrays = [whole_numbers(rows, 5) + shift for rows, shift in ((4, 0), (4, 1), (7, 0))]
    b = whole_numbers(5, 6)
    on_device = [to_device(new_queue, each) for each in (*arrays, b)]
    for index, alpha in (0, 1), (1, 1), (1, 2), (2, 2), (1, 2), (0, 2), (0, 1):
        result = matmul(on_device[index], on_device[-1], alpha=alpha, strategy="naive")
        assert_same(result.get(), alpha * exact(arrays[index], b))


def test_a_kernel_keeps_no_memory_of_an_earlier_call_into_out(new_queue):
    values = [whole_numbers(5, 5) + shift for shift in range(3)]
    inputs = [to_device(new_queue, each) for each in values]
    outs = [to_device(new_queue, values[0]) for _ in range(2)]
    calls = (0, 1, 0), (0, 1, 0), (0, 1, 1), (2, 1, 1), (2, 0, 1), (0, 1, 0), (1, 0, 0), (1, 0, 0)
    for a, b, c in calls:
        outs[c].set(values[0])
        matmul(inputs[a], inputs[b], outs[c], strategy="naive")
        assert_same(outs[c].get(), exact(values[a], values[b]))
    # Nor of a call with a new result in between, nor of a buffer whose address is used again.
    for shift in range(3):
        matmul(inputs[1], inputs[0], strategy="naive")
        matmul(to_device(new_queue, values[shift]), inputs[0], outs[0], strategy="naive")
        assert_same(outs[0].get(), exact(values[shift], values[0]))


def test_a_repeated_call_is_given_scratch_memory_that_has_been_replaced(new_queue):
    values, larger = whole_numbers(5, 5), whole_numbers(300, 300).astype(np.float16)
    a, out, large = (to_device(new_queue, each) for each in (values, values, larger))
    matmul(a, a, out, strategy="tiled")
    (call,) = Session.of(new_queue).calls.values()
    kernel = call.executable.steps[-1].kernel
    first = kernel.memory_key
    matmul(a, a, out, strategy="tiled")
    assert kernel.memory_key == first is not None
    matmul(large, large, strategy="tiled")
    assert_same(matmul(a, a, out, strategy="tiled").get(), exact(values, values))
    assert kernel.memory_key != first
