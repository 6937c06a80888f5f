"""Six cards, answering as the sources of ROCm and of Mesa say that each driver does."""

from dataclasses import replace

import pytest
from descriptions import TARGETS

from clmatmul.core.precisions import FLOAT32, FLOAT64
from clmatmul.core.vendor import Chip, chip_of, true_compute_units
from clmatmul.devices.query import describe
from clmatmul.devices.targets import CHIPS
from clmatmul.plan.methods import NAMED
from clmatmul.probes import fma

# ROCm's name, Mesa's name for the chip, compute units, wave, and the published float32 TFLOP/s.
CARDS = {
    "gfx906": ("gfx906:sramecc-:xnack-", "vega20", 60, 64, 13.8),
    "gfx90a": ("gfx90a:sramecc+:xnack-", "mi200", 104, 64, 45.3),  # with packed FMA
    "gfx942": ("gfx942:sramecc+:xnack-", "gfx940", 304, 64, 163.4),
    "gfx1030": ("gfx1030", "navi21", 80, 32, 23.0),
    "gfx1100": ("gfx1100", "navi31", 96, 32, 61.4),
    "gfx1201": ("gfx1201", "gfx1201", 64, 32, 48.7),
}


def answers(target):
    return dict(
        max_clock_frequency=target.clock_mhz,
        global_mem_size=target.memory_bytes,
        local_mem_size=65536,
        image2d_max_width=16384,
    )


def on_rocm(machine, chip):
    target, (name, _, units, wave, _) = TARGETS[chip], CARDS[chip]
    return machine.rocm(
        name,
        board_name_amd=target.name,
        wavefront_width_amd=wave,
        max_compute_units=units // 2 if wave == 32 else units,
        max_work_group_size=256,
        max_mem_alloc_size=target.memory_bytes * 85 // 100,
        image_support=chip != "gfx942",
        image_max_buffer_size=1 << 27,
        **answers(target),
    )


def on_rusticl(machine, chip):
    target, (_, code_name, units, wave, _) = TARGETS[chip], CARDS[chip]
    return machine.rusticl(
        f"{target.name} (radeonsi, {code_name}, LLVM 19.1.7, DRM 3.61, 6.12.0)",
        preferred_work_group_size_multiple=wave,
        max_compute_units=units,
        global_mem_cache_size=0,
        extensions="",
        **answers(target),
    )


@pytest.mark.parametrize("driver", [on_rocm, on_rusticl])
@pytest.mark.parametrize("chip", TARGETS)
def test_both_drivers_mean_the_same_card(chip, driver, machine):
    card, (_, _, units, wave, teraflops) = describe(driver(machine, chip)), CARDS[chip]
    assert (card.maker, card.architecture, card.wave) == ("amd", chip, wave)
    assert true_compute_units(card) == units
    peak = units * chip_of(card).float32 * card.clock_mhz / 1e6
    assert peak == pytest.approx(teraflops, abs=0.06)
    assert (NAMED["image"].refusal(card, FLOAT32) is None) == (chip != "gfx942")
    assert (NAMED["local"].refusal(card, FLOAT64) is None) == (driver is on_rocm)
    chosen = (NAMED["local"].configure(each, FLOAT32).params for each in (card, TARGETS[chip]))
    assert next(chosen) == next(chosen)


@pytest.mark.parametrize("chip", TARGETS)
def test_a_target_is_the_card_as_rocm_reports_it(chip, machine):
    target, card = TARGETS[chip], describe(on_rocm(machine, chip))
    unused = {name: getattr(target, name) for name in ("vendor", "driver", "cache_bytes")}
    assert replace(card, **unused) == target


def test_the_fma_probe_works_on_pairs_where_the_chip_does():
    def width(card):
        return dict(next(fma.probes(card)).source.values)["width"]

    packed = {chip for chip, card in CHIPS.items() if width(card) == 2}
    assert packed == {"gfx90a", "gfx942", "gfx950"}


def test_mesas_older_names_are_read_too(machine):
    name = "AMD Radeon RX 6700 XT (navi22, LLVM 15.0.7, DRM 3.54, 6.5.0)"
    assert describe(machine.rusticl(name)).architecture == "gfx1031"


@pytest.mark.parametrize(
    ("name", "relative"),
    [
        ("Ellesmere", "gfx906"),
        ("gfx907:xnack-", "gfx906"),
        ("gfx960", "gfx942"),
        ("gfx1037", "gfx1030"),
        ("gfx1399", "gfx1201"),
    ],
)
def test_an_unknown_chip_gets_its_familys_parameters_and_no_peak(name, relative, machine):
    card = describe(machine.rocm(name, max_work_group_size=256, local_mem_size=65536))
    assert (card.wave, chip_of(card)) == (TARGETS[relative].wave, Chip())
    for strategy in NAMED["local"], NAMED["tiled"]:
        for dtype in FLOAT32, FLOAT64:
            wanted = strategy.configure(TARGETS[relative], dtype).params
            assert strategy.configure(card, dtype).params == wanted
