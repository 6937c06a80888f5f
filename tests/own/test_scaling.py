"""From Oclgrind's words and counts to the figures of a row."""

import math
from dataclasses import replace

import pytest

from clmatmul.core.ceilings import Ceiling, Key
from clmatmul.core.errors import Error
from clmatmul.core.records import Row
from clmatmul.core.views import ceil_div, round_up
from clmatmul.own.checks import oclgrind
from clmatmul.own.checks.scaling import block_side, schemes
from clmatmul.results.bounds import with_bounds
from clmatmul.results.runs import fastest


def scaled(loads, real, block):
    """What each scheme makes of a kernel whose loads are known."""
    for scheme in schemes(real, block, block):
        yield scheme.scaled({size: loads(*size) for size in scheme.sizes}, real)


@pytest.mark.parametrize("real", [(4096,) * 3, (4097,) * 3, (3000, 40, 5000), (1, 4096, 4096)])
@pytest.mark.parametrize(("block", "slab"), [(16, 16), (24, 12), (32, 64), (128, 8), (128, 32)])
def test_a_scaled_count_is_exact_or_absent(real, block, slab):
    def loads(m, n, k):  # A is guarded at its edges, and B is read in whole slabs
        return (m * k + round_up(m, block) * (round_up(k, slab) + slab)) * ceil_div(n, block)

    assert set(scaled(loads, real, block)) - {None} == {loads(*real)}


def test_a_grid_that_hides_its_blocks_is_not_believed():
    assert next(scaled(lambda m, n, k: ceil_div(m, 64) * n * k, (4096,) * 3, 16)) is None


def test_the_default_size_takes_few_terms():
    for block in 16, 64, 128:
        assert sum(map(math.prod, next(schemes((4096,) * 3, block, block)).sizes)) < 7e6


def test_the_block_follows_from_the_grid():
    assert [block_side([ceil_div(m // 8, g) for m in range(600)]) for g in (1, 12)] == [16, 96]


def test_vector_loads_are_counted_and_hidden_ones_refused():
    counts = """Instructions executed for kernel 'pack':\n 9 - load global (999 bytes)
    Instructions executed for kernel 'mm':
        3 - load local (48 bytes)\n 9 - load private (999 bytes)\n 1 - load constant (4 bytes)
        2 - call _Z6vload4mPU3AS1Kf()\n 5 - call _Z6vload2mPU3AS3Kd()
        7 - call _Z10vload_halfmPU3AS1KDh()\n 1 - call _Z12vloada_half4mPU3AS1KDh()
        6 - call _Z11read_imagef14ocl_image2d_roDv2_i()"""
    assert oclgrind.loads(counts, "mm", 16) == (48 + 80, 96, 4 + 32 + 14 + 8)
    with pytest.raises(Error, match="async_work_group_copy"):
        oclgrind.loads(f"{counts}\n 1 - call _Z21async_work_group_copyPU3AS3f()", "mm", 16)


def test_a_stray_access_is_a_finding_and_a_walk_through_an_array_is_not():
    details = "\n\tKernel: mm\n\tAt line 7 (column 4) of my file.cl:\n\t  x;\n\t\n\n"
    walk = f"Index (20) exceeds static array size (5){details}"
    stray = f"Invalid read of size 4 at global memory address 0x1ffc{details}"
    assert oclgrind.complaints(walk) == ""
    assert oclgrind.findings(walk + stray) == [
        ("Invalid read of size 4 in global memory", "mm", ["my file.cl:7"])
    ]


def test_a_kernels_row_claims_only_what_is_known():
    rates = {
        Key("fma", "float32"): 100,
        Key("matrix", "float16"): 1000,
        Key("dram"): 100,
        Key("l1"): 100,
        Key("l1", "broadcast"): 400,
    }
    ceilings = {key: Ceiling.of(key, measured=rate) for key, rate in rates.items()}
    row = Row(
        strategy="kernel", dtype="float16", m=9, n=9, k=9, status="ok",
        gflops=50, kernel_gflops=50, min_dram_gbs=1,
    )  # fmt: skip

    def told(**fields):
        bounded = with_bounds(replace(row, **fields), ceilings, "gpu")
        return bounded.peak_share, bounded.level, bounded.bound

    assert told() == told(strategy="local", variant="template=0") == (0.5, None, None)
    assert told(global_gbs=90) == (0.5, None, None)  # its reads may all be broadcast
    assert told(global_gbs=360) == (0.5, "l1", "l1")
    assert told(params={"matrix_cores": 1}) == (0.05, None, None)


def test_a_kernel_does_not_win_by_running_beside_auto():
    auto = Row(strategy="auto", dtype="float32", m=9, n=9, k=9, status="ok", gflops=50)
    assert fastest([replace(auto, strategy="kernel", gflops=5), auto]) is auto
