"""Whether fma() is replaced: on simulated clocks, and on the real device."""

import random
from dataclasses import replace

import pytest
from descriptions import NVIDIA, RDNA

from clmatmul.compile.render import Source
from clmatmul.core.errors import Error
from clmatmul.own.kernel import PlainSource
from clmatmul.runtime import build, slow_fma


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLMATMUL_CACHE", str(tmp_path))


def stopwatch(slowdown, launch=1e-5, seed=0):
    """Other work holds up one launch in ten."""
    noise = random.Random(seed).random

    def seconds(fused, trips):
        work = trips * 2e-8 * (slowdown if fused else 1)
        assert work < 0.1
        return launch + work + 0.01 * noise() * (noise() < 0.1)

    return seconds


@pytest.mark.parametrize("launch", [1e-5, 2e-3])
@pytest.mark.parametrize(("slowdown", "loses"), [(0.5, False), (1.2, False), (4, True), (99, True)])
def test_only_a_far_slower_fma_loses_however_busy_the_machine(slowdown, loses, launch):
    assert {slow_fma._loses(stopwatch(slowdown, launch, seed)) for seed in range(200)} == {loses}


def test_it_is_measured_once_for_a_driver_and_never_on_nvidia(monkeypatch):
    measured = []
    monkeypatch.setattr(slow_fma, "describe", lambda device: device)
    monkeypatch.setattr(slow_fma, "_stopwatch", lambda each: measured.append(each) or stopwatch(30))
    updated = replace(RDNA, driver="2")
    assert [slow_fma.is_slow(each) for each in (NVIDIA, RDNA, RDNA, updated)] == [0, 1, 1, 1]
    assert measured == [RDNA, updated]


def test_the_real_device_does_the_work_that_is_timed(device):
    seconds = slow_fma._stopwatch(device)
    for fused in True, False:
        assert seconds(fused, 2**20) > 2**20 * 4e-10  # no clock runs at 10 GHz


def test_the_replacement_reaches_any_kernel_and_keeps_its_lines(queue, description, monkeypatch):
    if description.maker == "nvidia":
        pytest.skip("its driver never gets a prelude")
    monkeypatch.setattr(slow_fma, "is_slow", lambda device: True)
    monkeypatch.setattr(build, "driver_prelude", build.driver_prelude.__wrapped__)
    programs = build.Programs(queue.context, queue.device)
    programs.get(Source.of("probes/hold"))
    code = "#undef mad\n#define mad replaced\nkernel void k(global float *x) { *x = fma; }"
    with pytest.raises(Error, match=r":3:\d+.*'replaced'"):
        programs.get(PlainSource("mine", (), code=code))
