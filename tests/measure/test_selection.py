"""--matched, --tuned, and what a table says about where its parameters come from."""

from dataclasses import replace

import pytest
from descriptions import AVX2, NVIDIA, RDNA

from clmatmul.auto.candidates import was_measured
from clmatmul.bench import selection
from clmatmul.core.precisions import FLOAT32
from clmatmul.measure.gemm import StrategyGemm, Timing
from clmatmul.measure.variant import Variant
from clmatmul.plan.methods import NAMED
from clmatmul.store.tunings import Tuning, TuningStore
from clmatmul.strategies.direct import Direct

SMALL_TILE = "--set block_m=8 --set block_n=16 --set tile_m=4 --set tile_n=16"


@pytest.mark.parametrize("best", [1, 2])
def test_a_matched_row_runs_its_fastest_schedule(bench, monkeypatch, best):
    schedules = [dict(prefetch=0, unroll=1), dict(prefetch=0, unroll=2)]
    monkeypatch.setattr(Direct, "schedules", lambda device: schedules)
    monkeypatch.setattr(
        StrategyGemm, "time", lambda self, cold: Timing(1 if self.params["unroll"] == best else 2)
    )
    (row,) = bench(f"--strategy tiled --matched {SMALL_TILE}").rows
    assert (row.status, row.params["unroll"], row.params_origin) == ("ok", best, "tried")


@pytest.mark.parametrize("name", ["register", "tiled", "image", "local"])
def test_matched_configurations_share_the_tile_and_obey_set(name):
    free, fixed = (
        Variant(name, overrides, matched=True).configurations(RDNA, FLOAT32)
        for overrides in ({}, {"unroll": 5})
    )
    assert len(free) > len(fixed) > 1 and {each.unroll for each in fixed} == {5}
    shapes = {(each.block_m, each.block_n, each.tile_m, each.tile_n) for each in free + fixed}
    assert shapes == {(128, 128, 8, 8)}


def test_tuned_runs_the_stored_winner_and_says_so(bench, description, monkeypatch, tmp_path):
    monkeypatch.setenv("CLMATMUL_CACHE", str(tmp_path))
    run = bench("--tuned")
    assert run.rows[0].variant == "" and "tune --strategy naive` has stored nothing" in run.messages
    params = dict(block_m=2, block_n=4)
    TuningStore(description, tuned="naive").save(
        Tuning(
            dtype="float32", m=33, n=31, k=17, batch=1, trans="NN", order="C", strategy="naive",
            params=params, seconds=1, speedup=2, driver=description.driver,
        )
    )  # fmt: skip
    (row,) = bench("--tuned").rows
    assert (row.status, row.variant, row.params_origin) == ("ok", "tuned", "tuned")
    assert row.params == params
    (row,) = bench("--tuned --set block_m=1").rows
    assert (row.variant, row.params) == ("tuned block_m=1", params | {"block_m": 1})
    (row,) = bench("").rows
    assert (row.variant, row.params) == ("", NAMED["naive"].configure(description, FLOAT32).params)


def test_tuned_and_matched_exclude_each_other(bench):
    run = bench("--tuned --matched")
    assert run.code == 2 and "give one of them" in run.messages


def test_only_an_architecture_that_was_timed_counts_as_measured():
    on_pocl = replace(AVX2, platform="Portable Computing Language")
    assert was_measured(NVIDIA) and was_measured(on_pocl)
    others = (
        RDNA,
        replace(NVIDIA, name="RTX", architecture="sm_89"),
        replace(AVX2, platform="Intel(R) OpenCL"),
    )
    assert not any(map(was_measured, (*others, replace(on_pocl, vector_bytes=16))))


def test_a_row_records_that_its_parameters_are_guesses(bench, monkeypatch):
    monkeypatch.setattr(selection, "was_measured", lambda device: False)
    assert [row.params_origin for row in bench("--peer numpy").rows] == ["guessed", None]


def test_a_gpu_row_that_lost_a_work_group_to_its_registers_says_so(bench, gpu, description):
    if description.architecture != "sm_90":
        pytest.skip("the registers are those of Hopper's compiler")
    flags = "--size 4096 --strategy tiled --matched --set prefetch=3 --set unroll=4"
    for _ in range(2):  # the second time, from the driver's cache
        (row,) = bench(flags).rows
        assert (row.registers > 128, row.spilled_bytes, row.waves) == (True, 0, 8)
