"""From Oclgrind's words to a row, and what a row with no trace may claim."""

from dataclasses import replace

from clmatmul.core.ceilings import Ceiling, Key
from clmatmul.core.records import Row
from clmatmul.core.views import ceil_div
from clmatmul.own.checks import oclgrind
from clmatmul.own.checks.inspection import block_side
from clmatmul.results.bounds import with_bounds
from clmatmul.results.runs import fastest


def test_the_block_follows_from_the_grid():
    assert [block_side([ceil_div(m // 8, g) for m in range(600)]) for g in (1, 12)] == [16, 96]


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
