"""The probes do the work that they claim, and a probe that does less is caught."""

import re
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from descriptions import AVX2, DEVICES, NVIDIA, RDNA, TINY
from simulator import simulate

from clmatmul.compile.render import Source
from clmatmul.core.ceilings import Key
from clmatmul.limits.measure import EFFORTS, Microbenchmarks, ProbeRunner
from clmatmul.probes import probes_by_key, sources_of
from clmatmul.probes.probe import TALLY, Probe, Skip, Texels

ROUNDS = 3
# One unit, so that the simulator gets through the launches of a GPU and of a CPU.
SMALL_GPU = replace(RDNA, architecture="", compute_units=1, max_work_group=64)
SMALL_CPU = replace(AVX2, compute_units=1)
SIMULATED = [
    (SMALL_GPU, Key("fma", "float32")),
    (SMALL_CPU, Key("fma", "float64")),
    (SMALL_GPU, Key("local", "width 1 distinct")),
    (SMALL_GPU, Key("local", "width 2 broadcast")),
    (SMALL_GPU, Key("local", "width 4 conflicting")),
    (SMALL_GPU, Key("texture", "2d")),
    (SMALL_GPU, Key("texture", "buffer")),
    (SMALL_GPU, Key("global", "64 KiB")),
    (SMALL_GPU, Key("l1", "broadcast")),
    (SMALL_CPU, Key("l1")),
]


def first_probe(device, key):
    return replace(probes_by_key(device)[key][0], least_rounds=ROUNDS)


def run_probe(device, key, queue):
    ProbeRunner(queue.device, EFFORTS["simulator"]).rate(first_probe(device, key))


def executed_work(key, counts):
    def total(pattern):
        return sum(map(int, re.findall(pattern, counts)))

    if key.kind == "fma":
        calls = re.findall(r"(\d+) - call _Z3fma(?:Dv(\d+))?", counts)
        return sum(2 * int(count) * int(width or 1) for count, width in calls)
    if key.kind == "texture":
        return 16 * total(r"(\d+) - call \w*read_image")
    return total(rf"load {'local' if key.kind == 'local' else 'global'} \((\d+) bytes")


def test_the_simulator_counts_the_work_that_each_probe_claims(require):
    require(shutil.which("oclgrind"), "oclgrind")
    outcome = simulate([partial(run_probe, *case) for case in SIMULATED])
    assert outcome.log == ""
    for (device, key), counts in zip(SIMULATED, outcome.counts, strict=True):
        probe = first_probe(device, key)
        route = 12 if key.kind in ("global", "l1") else 0
        claimed = (probe.work * ROUNDS + route) * probe.groups * probe.work_items
        assert executed_work(key, counts) == claimed, key


@pytest.mark.parametrize(
    "key",
    [Key("fma", "float32"), Key("local", "width 1 distinct"), Key("texture", "2d"), Key("l1")],
    ids=str,
)
def test_a_probe_that_skips_one_round_fails(key, device, description, monkeypatch):
    if isinstance(probes_by_key(description)[key][0], Skip):
        pytest.skip("the device has no such ceiling")
    render = Source.render
    monkeypatch.setattr(
        Source, "render", lambda self: render(self).replace("round = 0", "round = 1")
    )
    monkeypatch.setitem(EFFORTS, description.kind, EFFORTS["simulator"])
    ceiling = Microbenchmarks(device).measure(key)
    assert (ceiling.status, ceiling.measured) == ("failed", None)
    assert "checksums were wrong" in ceiling.reason


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)
def test_every_probe_fits_its_device(device):
    probes = [p for ways in probes_by_key(device).values() for p in ways if isinstance(p, Probe)]
    assert max(probe.work_items for probe in probes) <= device.max_work_group
    assert max(probe.working_set or 0 for probe in probes) <= device.max_buffer_bytes


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)
def test_every_probes_kernel_takes_the_launch_that_the_host_gives_it(device):
    """Most of these kernels run only on a card that the tests do not have."""
    probes = [p for ways in probes_by_key(device).values() for p in ways if isinstance(p, Probe)]
    sources = *sources_of(probes_by_key(device).values()), TALLY
    texts = {source: source.render() for source in sources}
    for probe in probes:
        text = texts[probe.source]
        (parameters,) = re.findall(r"void probe\((.*?)\)", text, re.DOTALL)
        declared = [
            "buffer" if "*" in each else "image" if re.search(r"image\dd", each) else "scalar"
            for each in parameters.split(",")
        ]
        given = [
            "image" if isinstance(each, Texels) else "scalar" if np.isscalar(each) else "buffer"
            for each in probe.arguments
        ]
        assert declared == ["buffer", *given, "scalar"], probe.key  # the checksums, and the rounds
        assert re.search(rf"#define WORK_ITEMS +{probe.work_items}\b", text), probe.key
        assert probe.checksums(ROUNDS).shape[-1] == probe.work_items, probe.key
        assert (probe.checksums(ROUNDS) != probe.checksums(ROUNDS - 1)).all(), probe.key


def test_the_dram_probe_reads_far_more_than_any_cache_holds():
    probes = probes_by_key(NVIDIA)
    assert min(probe.working_set for probe in probes[Key("dram")]) > 2 * 2**30
    assert 2**20 < probes[Key("l2")][0].working_set < 25 * 2**20


def test_what_a_device_lacks_is_skipped_with_the_reason():
    probes = probes_by_key(replace(TINY, float64=False, images=None))
    assert "no float64" in probes[Key("fma", "float64")][0].reason
    assert "no images" in probes[Key("texture", "2d")][0].reason
    assert "bytes of local memory" in probes[Key("local", "width 4 distinct")][0].reason


def test_neither_one_fast_launch_nor_a_slow_start_sets_a_gpus_ceiling():
    assert EFFORTS["gpu"].pick([9, 8, 7, 6, 5, 4, 4, 3.8, 4, 4.1]) == 4
