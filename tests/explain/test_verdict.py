"""What a row is bound by, once a trace has given it its counts."""

from dataclasses import replace

import pytest

from clmatmul.core.ceilings import Ceiling, Key
from clmatmul.core.records import Row
from clmatmul.results.bounds import with_bounds
from clmatmul.results.tables.remarks import why_slow

RATES = {Key("fma", "float32"): 1000, Key("local", "width 4 distinct"): 500, Key("dram"): 100}
CEILINGS = {key: Ceiling.of(key, measured=rate) for key, rate in RATES.items()}
ROW = Row(
    strategy="kernel", dtype="float32", m=9, n=9, k=9, status="ok", seconds=1e-3, gflops=100,
    kernel_gflops=100, min_dram_gbs=1, pipe_gbs=100, pipe_level="local", issue_gflops=200,
    load_rounds=10, groups_per_unit=32, group_waves=8, waves=64,
)  # fmt: skip


@pytest.mark.parametrize(
    ("fields", "bound", "evidence"),
    [
        (dict(pipe_gbs=480), "local", ""),
        (dict(pipe_gbs=480, pipe_level="l1"), "l1", ""),
        (dict(issue_gflops=900), "issue", ""),
        (dict(gflops=800, kernel_gflops=800, issue_gflops=850), "arithmetic", ""),
        (dict(seconds=5e-6), "launch", "so short"),
        (dict(groups_per_unit=0.25), "work-groups", "idle for 75%"),
        (dict(groups_per_unit=1), "work-groups", "too few to hide"),
        (dict(waves=8), "occupancy", "only 8 waves"),
        (dict(waves=8, load_rounds=500), "occupancy", "only 8 waves"),
        (dict(waves=16), "occupancy", "only 16 waves"),
        (dict(waves=16, load_rounds=500), "latency", "500 times in a row"),
        (dict(spilled_bytes=32), "spills", "too few registers"),
        (dict(load_rounds=500), "latency", "500 times in a row, 0.50 us apart"),
        ({}, None, ""),  # ten loads cannot account for a millisecond
        (dict(load_rounds=None, waves=8), None, ""),  # a part of it was left out
    ],
)
def test_the_verdict_has_its_evidence(fields, bound, evidence):
    row = with_bounds(replace(ROW, **fields), CEILINGS, "gpu")
    assert row.bound == bound
    assert evidence in why_slow(row) and bool(why_slow(row)) == bool(evidence)
