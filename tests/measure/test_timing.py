"""What a time covers, judged from the order of commands and the device's own time stamps."""

from dataclasses import replace
from types import SimpleNamespace

import pyopencl as cl
import pytest
from descriptions import DEVICES, NVIDIA
from exact_products import configured

from clmatmul.core.errors import Unsuitable
from clmatmul.core.precisions import FLOAT16, FLOAT32
from clmatmul.core.problem import Problem
from clmatmul.core.verify import Inputs
from clmatmul.measure import stopwatch
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import StrategyGemm
from clmatmul.measure.stopwatch import Stopwatch, flush_bytes
from clmatmul.plan import pieces


@pytest.fixture(scope="module")
def profiled(queue):
    return cl.CommandQueue(queue.context, properties=cl.command_queue_properties.PROFILING_ENABLE)


def loaded(name, description, queue, problem):
    gemm = StrategyGemm(configured(name, description, FLOAT32), Buffers(Stopwatch(queue), problem))
    gemm.compute(Inputs.draw(problem))
    return gemm


@pytest.mark.parametrize("count", ["one", "several"])
def test_time_covers_every_kernel(description, profiled, monkeypatch, count):
    problem = Problem(257, 257, 257)
    if count == "several":
        whole = configured("tiled", description, FLOAT32).costs.worst_seconds(problem.product)
        monkeypatch.setattr(pieces, "LAUNCH_SECONDS", whole / 3)
    gemm = loaded("tiled", description, profiled, problem)
    enqueue, events = cl.enqueue_nd_range_kernel, []

    def record(*arguments):
        events.append(enqueue(*arguments))
        return events[-1]

    monkeypatch.setattr(cl, "enqueue_nd_range_kernel", record)
    timing = gemm.time(cold=True)
    timed = events[-len(gemm.plan.launches) :]
    spans = {True: [], False: []}
    for launch, event in zip(gemm.plan.launches, timed, strict=True):
        spans[bool(launch.product)].append((event.profile.end - event.profile.start) * 1e-9)
    assert len(spans[False]) >= (1 if description.kind == "gpu" else 2)  # a GPU packs both at once
    assert (len(spans[True]) > 1) == (count == "several")
    assert timing.kernel_seconds == pytest.approx(sum(spans[True]))
    assert timing.seconds == pytest.approx((timed[-1].profile.end - timed[0].profile.start) * 1e-9)


def test_repeats_do_not_accumulate_into_c(description, profiled):
    problem = Problem(8, 8, 8, beta=2)
    gemm = loaded("naive", description, profiled, problem)
    wanted = gemm.compute(Inputs.draw(problem))
    for _ in range(2):
        gemm.time(cold=True)
    got = wanted.copy()
    cl.enqueue_copy(profiled, got, gemm._buffers.memory["c"])
    assert (got == wanted).all()


@pytest.mark.parametrize(
    ("cold", "order"), [(True, ["flush", "hold", "timed"]), (False, ["warm-up", "hold", "timed"])]
)
def test_caches_are_flushed_or_warmed_before_the_timed_run(profiled, monkeypatch, cold, order):
    monkeypatch.setattr(stopwatch, "is_done", lambda event: False)
    watch, calls = Stopwatch(profiled), []
    watch._kernels = [lambda *_, name=name: calls.append(name) for name in ("flush", "hold")]
    buffers = Buffers(watch, Problem(1, 1, 1))
    buffers.time(lambda: calls.append("warm-up"), lambda: calls.append("timed"), cold)
    assert calls == order


def test_a_run_that_waited_for_the_host_is_repeated(profiled):
    attempts = []

    def start():
        if not attempts:
            profiled.finish()  # as if the host had stalled
        attempts.append("enqueued")
        return len(attempts)

    assert Stopwatch(profiled).run(start, prepare=list, cold=False) == len(attempts) > 1


@pytest.mark.parametrize(("result", "gibibytes"), [(FLOAT16.result, 6), (FLOAT16.sums, 8)])
def test_the_hosts_memory_must_hold_c_in_the_results_type(monkeypatch, result, gibibytes):
    monkeypatch.setattr("os.sysconf", lambda name: 2**15)
    problem = Problem(2**14, 2**14, 1, replace(FLOAT16, result=result))
    with pytest.raises(Unsuitable, match=f"about {gibibytes} GiB of host memory, and there are 1"):
        Buffers(SimpleNamespace(queue=None, device=NVIDIA), problem).check_room()


def test_the_flush_outgrows_a_gpus_real_cache_and_fits_every_device():
    assert flush_bytes(replace(NVIDIA, cache_bytes=0)) == flush_bytes(NVIDIA) >= 2 * 256 * 2**20
    assert all(0 < flush_bytes(device) <= device.max_buffer_bytes for device in DEVICES)
