"""`bench --sustain`, from the flag to the table."""

import math
import threading
from contextlib import nullcontext
from dataclasses import replace
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from descriptions import NVIDIA
from saved_runs import ROW, results

from clmatmul.core.problem import Problem
from clmatmul.core.verify import Inputs
from clmatmul.measure import sustained
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import PlanGemm, Timing
from clmatmul.measure.load import ContinuousLoad, steady_factors
from clmatmul.measure.measurement import Measurement
from clmatmul.measure.peers import numpy as host
from clmatmul.measure.peers import vendor
from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.plan.methods import NAMED
from clmatmul.plan.plans import plan_product
from clmatmul.results import to_table
from clmatmul.vendors.meter import Meter
from clmatmul.vendors.nvidia.chips import capability
from clmatmul.vendors.recording import NoFigure, Recording, Sensor, Window

KERNEL = """
// launch: sgemm(m, n, k, a, b, c) global=(n, m)
kernel void sgemm(int m, int n, int k, global float *a, global float *b, global float *c)
{
    int j = get_global_id(0), i = get_global_id(1);
    float sum = 0;
    for (int p = 0; p < k; p++) sum += a[i * k + p] * b[p * n + j];
    c[i * n + j] = sum;
}
"""


@pytest.fixture
def sustain(bench, monkeypatch):
    """Whether the host keeps up depends on the machine."""
    monkeypatch.setattr(sustained, "MOST_IDLE", math.inf)
    monkeypatch.setattr("clmatmul.limits.shares.add_shares", lambda *arguments: None)
    return lambda flags: bench(f"--sustain 0.02 {flags}")


def test_every_kind_of_row_is_sustained(sustain, tmp_path):
    (tmp_path / "own.cl").write_text(KERNEL)
    run = sustain(f"--peer numpy --kernel {tmp_path / 'own.cl'}")
    assert [row.strategy for row in run.rows if row.sustained_gflops] == [
        "kernel",
        "naive",
        "numpy",
    ]
    assert "too short for the clocks" in run.messages


def test_a_large_beta_leaves_c_finite(sustain, monkeypatch):
    finite, compute = [], host._NumPyGemm.compute

    def watch(gemm, inputs):
        finite.append(np.isfinite(getattr(gemm, "_c", 0)).all())
        return compute(gemm, inputs)

    monkeypatch.setattr(host._NumPyGemm, "compute", watch)
    assert sustain("--peer numpy --beta 1e20").statuses == ["ok", "ok"]
    assert len(finite) > 1 and all(finite)


def test_a_load_with_a_wrong_result_makes_the_row_wrong(sustain, monkeypatch):
    monkeypatch.setattr(
        "clmatmul.measure.buffers.steady_factors", lambda *_: iter(lambda: (2, 0), None)
    )
    (row,) = sustain("").rows
    assert (row.status, row.gflops, row.sustained_gflops) == ("wrong", None, None)
    assert row.reason.startswith("after the sustained run, ")


def test_ctrl_c_keeps_the_timed_rows(sustain, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    monkeypatch.setattr(PlanGemm, "_load", lambda *_: ContinuousLoad(interrupt))
    run = sustain("--peer numpy")
    assert (run.code, [row.repeats for row in run.rows]) == (130, [3, 3])


@pytest.mark.parametrize("seconds", ["-1", "nan", "3601", "long"])
def test_bad_seconds_are_refused(bench, seconds):
    run = bench(f"--sustain={seconds}")
    assert run.code == 2 and "--sustain" in run.messages


def test_a_product_of_several_launches_is_counted_once(queue, description):
    problem = Problem(33, 31, 17, beta=1)
    plan = plan_product(NAMED["naive"].configure(description, problem.precision), problem.product)
    buffers, inputs = Buffers(Stopwatch(queue), problem), Inputs.draw(problem)
    gemm = PlanGemm(replace(plan, launches=plan.launches * 3), buffers)
    thrice = gemm.compute(inputs)
    load = gemm._load(queue, steady_factors(*buffers.factors, problem.precision.sums))
    for _ in range(2 * load.pieces):  # one product, and one that takes it back
        load.enqueue()
    load.mark().wait()
    assert load.pieces == 3
    np.testing.assert_allclose(buffers._result(inputs), thrice, atol=1e-4)


def test_the_vendors_load_ends_with_the_true_factors():
    calls = []
    event = SimpleNamespace(record=lambda: None, query=lambda: True, synchronize=lambda: None)
    peer = SimpleNamespace(torch=SimpleNamespace(cuda=SimpleNamespace(Event=lambda: event)))
    gemm = vendor._VendorGemm(peer, Problem(8, 8, 8, alpha=3, beta=2), (None, {}))
    vars(gemm).update(
        _on_card=nullcontext,
        _result=lambda: None,
        _first_c="reset",
        _c=SimpleNamespace(copy_=calls.append),
        _multiply=lambda alpha, beta: calls.append((alpha, beta)),
    )
    gemm.sustain(0.001, 1)
    assert calls[:3] + calls[-2:] == ["reset", (3, 0.5), (-3, 0.5), "reset", (3, 2)]


def test_each_row_gets_the_meter_of_its_own_hardware(monkeypatch):
    class Card(Meter):
        sensors = (Sensor("card", lambda: 1),)

        def watts(self, recording, window):
            return 250, "card"

    def open_meter(device, of_host):
        card = None if of_host else device
        if not card:
            raise NoFigure("no RAPL")
        return Card()

    monkeypatch.setattr(sustained, "open_meter", open_meter)
    monkeypatch.setattr(sustained, "_LONGEST_REST", 0)
    inputs, notes = Inputs.draw(Problem(10, 10, 5)), []

    def row(is_on_host=False, idle=0):
        run = Window(1, 3, 10**9, idle), inputs.a @ inputs.b
        gemm = SimpleNamespace(is_on_host=is_on_host, sustain=lambda *_: run)
        return Measurement(ROW, None, gemm, [Timing(1)])

    rows = [row(), row(is_on_host=True), row(idle=0.1)]
    with pytest.warns(RuntimeWarning, match="could not keep the device's queue full"):
        sustained.Sustainer(NVIDIA, 3, notes.append).run(rows, inputs)
    figures = [(r.sustained_gflops, r.gflops_per_watt, r.meter) for r in (x.row for x in rows)]
    assert figures == [(500, 2, "card"), (500, None, None), (None, None, None)]
    assert notes == ["No watts for the CPU: no RAPL."]


def test_a_recording_reads_in_the_background():
    values, third = iter(range(10**6)), threading.Event()

    def read():
        if (value := next(values)) == 2:
            third.set()
        return value

    sensor = Sensor("count", read)
    with Recording([sensor]) as recording:
        assert third.wait(30)
    assert [sample.value for sample in islice(recording.of(sensor), 2)] == [0, 1]


@pytest.mark.parametrize("sizes", [[64], [64, 100_000]])
def test_the_table(sizes):
    figures = dict(sustained_gflops=645e3, watts=699.6, running_mhz=1250, gflops_per_watt=922)
    row = replace(ROW, **figures, meter="amdgpu's power1_average, which includes the CPU")
    rows = [replace(row, m=size, variant=words) for size in sizes for words in ("", "long " * 30)]
    lines = to_table(results(*rows)).splitlines()
    assert max(map(len, lines)) <= 120 and any("includes the CPU" in line for line in lines)
    assert sum("500 645000 700 1250 922" in " ".join(line.split()) for line in lines) == len(rows)
    assert "ustained" not in to_table(results(ROW))


def test_on_a_gpu(gpu, description, bench):
    run = bench("--strategy auto --peer vendor --size 4096 --beta 1 --sustain 3")
    assert set(run.statuses) == {"ok"}, run.messages
    for row in run.rows:
        assert row.sustained_gflops, run.messages
        if description.maker == "nvidia" and capability(description) >= 70:  # it has a counter
            assert 5 < (row.watts or 0) < 2000 and 100 < row.running_mhz < 4000, run.messages
