"""Rows against made-up ceilings."""

from dataclasses import asdict, replace

import pytest

from clmatmul.core.ceilings import Ceiling, Key, ceilings_of
from clmatmul.core.records import Row
from clmatmul.results import Results
from clmatmul.results.bounds import peak_keys, with_bounds
from clmatmul.results.tables.blocks import as_text
from clmatmul.results.tables.explain import explanation

RATES = {
    Key("fma", "float32"): 1000,
    Key("fma", "float64"): 500,
    Key("matrix", "float16"): 8000,
    Key("local", "width 4 distinct"): 400,
    Key("local", "width 4 broadcast"): 800,
    Key("texture", "2d"): 100,
    Key("texture", "buffer"): 200,
    Key("l1"): 400,
    Key("l1", "broadcast"): 600,
    Key("dram"): 50,
}
CEILINGS = {key: Ceiling.of(key, measured=rate, working_set=2**30) for key, rate in RATES.items()}
DEVICE = {"name": "card", "kind": "gpu", "ceilings": list(map(asdict, CEILINGS.values()))}
ROW = Row(
    strategy="local",
    dtype="float32",
    m=64,
    n=64,
    k=64,
    status="ok",
    gflops=100,
    kernel_gflops=100,
    min_dram_gbs=1,
)


def verdict(kind="gpu", ceilings=CEILINGS, **fields):
    row = with_bounds(replace(ROW, **fields), ceilings, kind)
    return row.peak_share, row.level, row.level_share, row.bound


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (dict(gflops=800, kernel_gflops=900, local_gbs=600), (0.8, "local", 0.75, "arithmetic")),
        (dict(local_gbs=720, global_gbs=40), (0.1, "local", 0.9, "local")),
        (dict(global_gbs=300), (0.1, "l1", 0.75, "l1")),
        (dict(global_gbs=270), (0.1, "l1", 0.675, None)),
        (dict(texture_gbs=90, params={"image": "2d"}), (0.1, "texture", 0.9, "texture")),
        (dict(texture_gbs=90, params={"image": "buffer"}), (0.1, "texture", 0.45, None)),
        (dict(strategy="skinny", global_gbs=90, min_dram_gbs=45), (0.1, "dram", 0.9, "dram")),
        (dict(kernel_gflops=900, min_dram_gbs=45), (0.1, "dram", 0.1, "packing")),
        (dict(global_gbs=100, waves=8), (0.1, "l1", 0.25, "occupancy")),
        (dict(global_gbs=100, waves=16), (0.1, "l1", 0.25, None)),
        (dict(global_gbs=240, waves=8), (0.1, "l1", 0.6, "occupancy")),
        (dict(global_gbs=100, waves=8, spilled_bytes=600), (0.1, "l1", 0.25, "spills")),
        (dict(global_gbs=100, spilled_bytes=16), (0.1, "l1", 0.25, None)),
        (dict(local_gbs=380), (0.1, "local", 0.475, None)),
        (dict(strategy="tiled", global_gbs=360), (0.1, "l1", 0.6, None)),
        (dict(global_gbs=500), (0.1, "l1", None, None)),
        (dict(min_dram_gbs=70), (0.1, "dram", None, None)),
        (dict(min_dram_gbs=45, cache="warm"), (0.1, None, None, None)),
        (dict(min_dram_gbs=45, cache="warm", k=2**22), (0.1, "dram", 0.9, "dram")),
        (dict(gflops=1200, kernel_gflops=1200), (None, "dram", 0.02, None)),
        (dict(strategy="auto", picked="tensor", dtype="float16"), (0.0125, "dram", 0.02, None)),
        (dict(strategy="cublas", kernel_gflops=None), (0.1, "dram", 0.02, None)),
        (dict(strategy="tensor", dtype="tf32", local_gbs=360), (None, "local", 0.9, None)),
        (dict(strategy="numpy"), (None,) * 4),
        (dict(status="wrong", gflops=None), (None,) * 4),
        (dict(kind="cpu", local_gbs=500), (0.1, "local", None, "none")),
        (dict(ceilings={}), (None,) * 4),
    ],
    ids=str,
)
def test_shares_and_bound(fields, expected):
    assert verdict(**fields) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("dtype", "strategy", "peak"),
    [
        ("float16", "local", 1000),
        ("float32", "volkov", 1000),
        ("float16", "tensor", 8000),
        ("float16", "cublas", 8000),
        ("float16", "clblast", 1000),
        ("bfloat16", "cublas", None),
        ("float64", "cublas", 500),
        ("float32", "numpy", None),
    ],
)
def test_the_peak_is_that_of_the_units_which_do_the_work(dtype, strategy, peak):
    share, *_ = verdict(dtype=dtype, strategy=strategy)
    assert share == pytest.approx(peak and ROW.gflops / peak)


def test_a_failed_matrix_probe_does_not_hand_a_peer_the_lower_peak():
    key = Key("matrix", "float64")
    ceilings = CEILINGS | {key: Ceiling.of(key, status="failed")}
    assert verdict(ceilings=ceilings, dtype="float64", strategy="cublas")[0] is None


@pytest.mark.parametrize("change", [{"measured": "fast"}, {"measured": -1}, {"kind": []}])
def test_a_damaged_ceiling_is_refused_by_name(change):
    with pytest.raises(ValueError, match=rf"ceilings\[0\] has .+ as its {next(iter(change))}$"):
        ceilings_of({"ceilings": [DEVICE["ceilings"][0] | change]})


def test_the_explanation_has_intensities_and_says_why_a_share_is_over_one():
    row = with_bounds(replace(ROW, local_gbs=50, global_gbs=500), CEILINGS, "gpu")
    text = as_text(explanation(Results(devices=[DEVICE], rows=[row])))
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert "local arithmetic fma float32 100 1000 10% - - not known" in lines
    assert "local local width 4 broadcast 50.0 800 6% 2.00 1.25" in lines
    assert "l1 l1 500 400 (1) 125% 0.20 2.50" in lines
    assert any(line.startswith("(1)") and "broadcast" in line for line in lines)


@pytest.mark.parametrize(
    ("dtype", "strategy", "first"),
    [
        ("complex64", "cublas", "fma float32"),
        ("complex128", "tensor", "matrix float64"),
        ("int8", "cublas", "matrix int8"),
        ("int8", "local", "fma int32"),
        ("int8", "numpy", "fma float32"),
        ("float8_e4m3", "local", "fma float32"),
    ],
)
def test_a_row_is_held_to_the_units_that_did_its_work(dtype, strategy, first):
    assert str(peak_keys(dtype, strategy, "cpu")[0]) == first
