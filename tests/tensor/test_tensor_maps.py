"""The host writes `wgmma`'s tensor maps and schedule, and passes them as arguments."""

import ctypes
import sys
from dataclasses import replace

import numpy as np
import pytest
from exact_products import Case
from hypothesis import given
from hypothesis import strategies as st
from matrix_cores import SM_90, default, smallest
from model.products import multiply
from pyopencl.array import to_device

from clmatmul import matmul
from clmatmul.core.dtypes import CHAR, FLOAT, HALF, TFLOAT
from clmatmul.core.precisions import FLOAT16
from clmatmul.core.problem import Problem
from clmatmul.core.views import View
from clmatmul.vendors.nvidia.schedule import schedule
from clmatmul.vendors.nvidia.tensor_maps import REACH, tensor_map

WGMMA = default((SM_90, "wgmma", FLOAT16))


@given(st.integers(1, 2**23), st.integers(0, 2**31 - 1))
def test_an_inverse_divides_exactly(across, count):
    product = Problem(1, across * WGMMA.block_n, 8, FLOAT16).product
    words = schedule(WGMMA, product, band=16, stage_bytes=0, starts=1).words
    value, low, high = (words[f"band_blocks{part}"] for part in ("", ".low", ".high"))
    for each in count, count // value * value, max(0, count // value * value - 1):
        assert (2 * each * high + (2 * each * low >> 32)) >> 32 == each // (16 * across)


def test_an_operand_that_starts_beyond_a_maps_reach_is_packed():
    near = View("b", HALF, (64, 64), (64, 1), offset=REACH // 2 - 64 * 64)
    far = View("b", HALF, (64, 64), (64, 1), offset=REACH // 2 + 8)
    assert WGMMA.packing("b", near) is None and WGMMA.packing("b", far)


@pytest.mark.parametrize(("dtype", "cudas_type"), [(CHAR, 0), (HALF, 1), (FLOAT, 2), (TFLOAT, 11)])
def test_a_map_is_what_cuda_writes(hopper, dtype, cudas_type):
    try:
        cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        pytest.skip("needs CUDA's driver")
    context, address = ctypes.c_void_p(), ctypes.c_uint64()
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    assert cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(256)) == 0
    room = np.zeros(192, np.uint8)
    theirs = room[-room.ctypes.data % 64 :]
    sizes, strides = np.uint64([1008, 77, 2**31 - 1]), np.uint64([2000 * dtype.size, 16])
    box, steps, swizzle_128_bytes = np.uint32([128 // dtype.size, 48, 1]), np.uint32([1, 1, 1]), 3
    promote_128_bytes = 2
    status = cuda.cuTensorMapEncodeTiled(
        theirs.ctypes, cudas_type, 3, address, sizes.ctypes, strides.ctypes, box.ctypes,
        steps.ctypes, 0, swizzle_128_bytes, promote_128_bytes, 0,
    )  # fmt: skip
    cuda.cuMemFree_v2(address)
    ours = tensor_map(View("a", dtype, (77, 1008), (2000, 1)), dtype, 48)
    assert status == 0 and theirs[:64].tobytes() == bytes(address) + ours.to_bytes()


def placed_cases(device):
    """Offsets and stacks use a map's third axis. A narrow B staggers the blocks' starts in K."""
    strategy = smallest((device, "wgmma", FLOAT16))
    return [
        Case(strategy, Problem(72, 80, 136, FLOAT16, batch, beta=-1), (8, 24, 40), gap=8)
        for batch in (1, 3)
    ] + [Case(strategy.with_split(each), Problem(328, 8, 520, FLOAT16)) for each in (1, 2)]


@pytest.mark.slow
def test_offsets_stacks_and_staggered_starts_on_the_model(model):
    for case in placed_cases(replace(SM_90, compute_units=4)):
        assert not any(launch.packs for launch in case.plan.launches)
        multiply(model, case)


def test_offsets_stacks_and_staggered_starts_on_a_gpu(hopper, description, queue):
    for case in placed_cases(description):
        case.run(queue)


def test_no_launch_reads_an_earlier_ones_maps(hopper, queue):
    """The driver uses the memory for arguments again, and the copy engine has a cache of maps."""
    random = np.random.default_rng(0)
    values = [random.integers(-3, 4, (64 + 8 * i, 64)).astype(np.float16) for i in range(7)]
    arrays = [to_device(queue, each) for each in values]
    order = random.integers(len(values), size=5000)
    results = [matmul(arrays[i], arrays[i].T, strategy="tensor") for i in order]
    wanted = [each @ each.T for each in values]
    for i, result in zip(order, results, strict=True):
        assert np.array_equal(result.get(), wanted[i])
