"""The bench on the default device. No test here depends on how fast anything is."""

import pyopencl as cl
import pytest

from clmatmul.bench import runner
from clmatmul.compile.render import Source
from clmatmul.core.errors import Error
from clmatmul.core.verify import Inputs
from clmatmul.measure.gemm import StrategyGemm, Timing
from clmatmul.measure.measurement import MIN_REPEATS

SPEEDS = ("seconds", "gflops", "kernel_gflops", "local_gbs", "global_gbs", "min_dram_gbs")
TWO_ROWS = "--set block_m=1,2"


def rewrite_kernels(monkeypatch, old, new):
    render = Source.render
    monkeypatch.setattr(Source, "render", lambda source: render(source).replace(old, new))


def has_no_speed(row):
    return all(getattr(row, name) is None for name in SPEEDS)


def test_figures_follow_from_the_times(bench, monkeypatch):
    timings = iter([Timing(9e-3, 8e-3), Timing(1e-3, 5e-4), Timing(2e-3, 1e-3)])
    monkeypatch.setattr(StrategyGemm, "time", lambda self, cold: next(timings))
    (row,) = bench("--size 10x20x30 --batch 5 --beta 2").rows
    assert (row.status, row.repeats, row.seconds, row.spread) == ("ok", 3, 2e-3, pytest.approx(2))
    assert (row.gflops, row.kernel_gflops) == pytest.approx((0.03, 0.06))
    assert (row.local_gbs, row.texture_gbs, row.global_gbs) == pytest.approx((0, 0, 0.24))
    assert row.min_dram_gbs == pytest.approx(5 * 4 * (300 + 600 + 2 * 200) / 1e6)


def test_rows_are_timed_in_rounds_of_alternating_order(bench, monkeypatch):
    order = []
    monkeypatch.setattr(
        StrategyGemm,
        "time",
        lambda self, cold: order.append(self.params["block_m"]) or Timing(1e-3),
    )
    assert bench(TWO_ROWS).statuses == ["ok"] * 2
    assert order == [1, 2, 2, 1, 1, 2]


def test_a_timer_that_gives_no_time_fails_the_row(bench, monkeypatch):
    monkeypatch.setattr(StrategyGemm, "time", lambda self, cold: Timing(0))
    (row,) = bench("").rows
    assert (row.status, row.reason) == ("failed", "the device's timer gave no time")


@pytest.mark.parametrize("cache", ["cold", "warm"])
def test_every_arrangement_is_verified_and_timed(bench, cache):
    run = bench(f"--trans NN,NT,TN,TT --order C,F --batch 2 --alpha -1.5 --beta 3 --cache {cache}")
    assert (run.code, run.statuses) == (0, ["ok"] * 8)
    for row in run.rows:
        assert (row.cache, row.repeats) == (cache, MIN_REPEATS)
        assert 0 < row.error < 1e-6
        assert 0 < row.gflops <= row.kernel_gflops * (1 + 1e-9)


@pytest.mark.parametrize(
    ("flags", "old", "new"),
    [
        ("", "write_element(c, sum", "if (row != 32 || col != 30) write_element(c, sum"),
        ("--size 33x31x4096 --dtype float16", "int k = 0;", "int k = row == 32 && col == 30;"),
    ],
    ids=["unwritten element", "dropped term"],
)
def test_a_wrong_kernel_has_no_speed_and_exits_1(bench, monkeypatch, flags, old, new):
    rewrite_kernels(monkeypatch, old, new)
    run = bench(f"{flags} --peer numpy")
    assert (run.code, run.statuses) == (1, ["wrong", "ok"])
    assert run.rows[0].reason.startswith("1 of 1023 elements are wrong")
    assert has_no_speed(run.rows[0])


def test_a_row_cannot_pass_on_what_the_one_before_left_in_c(bench, monkeypatch):
    launches = StrategyGemm._launches
    monkeypatch.setattr(
        StrategyGemm,
        "_launches",
        lambda self: launches(self) if self.params["block_m"] == 1 else iter(()),
    )
    assert bench(TWO_ROWS).statuses == ["ok", "wrong"]


def test_a_kernel_that_does_not_build_fails_alone(bench, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # pyopencl saves the source there
    rewrite_kernels(monkeypatch, "#define BLOCK_M 2\n", "#error sabotage\n")
    run = bench(TWO_ROWS)
    assert (run.code, run.statuses) == (1, ["ok", "failed"])
    assert "sabotage" in run.rows[1].reason


def test_a_failure_on_exact_inputs_leaves_the_others_timed_on_random_ones(bench, monkeypatch):
    """A GPU draws less power on +1 and -1, and so runs faster."""
    compute, timed_on_exact = StrategyGemm.compute, []

    def fail_the_second(self, inputs):
        if self.params["block_m"] == 2:
            raise Error("launch failed")
        return compute(self, inputs)

    def note_inputs(self, cold):
        timed_on_exact.append(self._buffers._loaded.exact)
        return Timing(1e-3)

    monkeypatch.setattr(StrategyGemm, "compute", fail_the_second)
    monkeypatch.setattr(StrategyGemm, "time", note_inputs)
    assert bench(f"{TWO_ROWS} --alpha 1e-9 --beta 1").statuses == ["ok", "failed"]
    assert timed_on_exact == [False] * MIN_REPEATS


def test_a_row_over_the_time_limit_names_the_flag(bench):
    run = bench("--time-limit 1e-12")
    assert (run.code, run.statuses) == (0, ["skipped"])
    assert "bench --time-limit 0" in run.rows[0].reason
    assert has_no_speed(run.rows[0])


def test_a_large_problem_is_judged_from_a_small_one(bench, monkeypatch):
    timed = []
    monkeypatch.setattr(runner, "default_size", lambda device: 16)
    monkeypatch.setattr(
        StrategyGemm, "time", lambda self, cold: timed.append(self.plan) or Timing(1)
    )
    (row,) = bench("--size 64").rows
    assert row.reason.startswith("one product takes about 512 s, over the limit of 5 s")
    assert [plan.launches[-1].product.c.shape for plan in timed] == [(8, 8)]
    assert bench("--size 64 --time-limit 0").statuses == ["ok"]


def test_a_problem_too_large_is_skipped_before_any_matrix_is_drawn(bench, monkeypatch):
    monkeypatch.setattr(Inputs, "draw", lambda *_, **__: pytest.fail("drew inputs"))
    run = bench("--size 1000000x1000000x1 --peer numpy")
    assert (run.code, run.statuses) == (0, ["skipped"] * 2)
    assert "C needs 3,725.29 GiB" in run.rows[0].reason


def test_a_result_that_would_overflow_is_skipped(bench):
    run = bench("--dtype float16 --alpha 1e6 --peer numpy")
    assert run.code == 0
    assert [row.reason for row in run.rows] == ["the result would overflow float16"] * 2


def test_ctrl_c_keeps_the_rows_that_were_verified(bench, monkeypatch):
    compute = StrategyGemm.compute

    def interrupt(self, inputs):
        if (self._buffers.problem.m, self.params["block_m"]) == (9, 2):
            raise KeyboardInterrupt
        return compute(self, inputs)

    monkeypatch.setattr(StrategyGemm, "compute", interrupt)
    run = bench(f"--size 8,9,10 {TWO_ROWS}")
    assert (run.code, run.statuses) == (130, ["ok"] * 3)
    assert [(row.m, row.repeats) for row in run.rows] == [(8, 3), (8, 3), (9, 1)]


def test_an_impossible_point_is_skipped_in_a_sweep_and_refused_alone(bench):
    run = bench("--set block_m=1,1024")
    assert (run.code, run.statuses) == (0, ["ok", "skipped"])
    assert [row.variant for row in run.rows] == ["block_m=1", "block_m=1024"]
    assert run.rows[0].params["block_m"] == 1
    assert "work-items" in run.rows[1].reason
    alone = bench("--set block_m=1024")
    assert (alone.code, alone.rows) == (2, [])
    assert run.rows[1].reason in alone.messages


def test_running_out_of_device_memory_is_a_skip(bench, monkeypatch):
    def exhaust(self, inputs):
        raise cl.MemoryError("allocation failed")

    monkeypatch.setattr(StrategyGemm, "compute", exhaust)
    run = bench("")
    assert (run.code, run.statuses) == (0, ["skipped"])
    assert run.rows[0].reason.startswith("out of memory")
