"""The architecture facts against the peaks that makers publish."""

from dataclasses import replace

import pytest
from descriptions import AVX2, CDNA, NVIDIA, RDNA

from clmatmul.core.ceilings import Ceiling, Key
from clmatmul.core.vendor import Chip, chip_of, true_compute_units
from clmatmul.limits.theory import with_theory


def card(like, name, architecture, units, clock_mhz=1000, **more):
    return replace(
        like, name=name, architecture=architecture, compute_units=units, clock_mhz=clock_mhz, **more
    )


C1060 = card(NVIDIA, "Tesla C1060", "sm_13", 30, 1300)
C2050 = card(NVIDIA, "Tesla C2050 / C2070", "sm_20", 14, 1150)
A100 = card(NVIDIA, "NVIDIA A100-SXM4-40GB", "sm_80", 108, 1410)
H200 = card(NVIDIA, "NVIDIA H200", "sm_90", 132, 1980)
RTX4090 = card(NVIDIA, "NVIDIA GeForce RTX 4090", "sm_89", 128, 2520)
HD5870 = card(RDNA, "Cypress", "", 20, 850)
XTX = card(RDNA, "AMD Radeon RX 7900 XTX", "gfx1100", 48, 2500)
MI300X = card(CDNA, "AMD Instinct MI300X", "gfx942", 304, 2100)


def theory(device, kind, variant="", clock_mhz=None):
    return with_theory(Ceiling.of(Key(kind, variant), measured=1), device, clock_mhz).theory


@pytest.mark.parametrize(
    ("device", "kind", "variant", "published"),
    [
        (C1060, "fma", "float32", 624),
        (C2050, "fma", "float32", 1030),
        (C2050, "fma", "float64", 515),
        (HD5870, "fma", "float32", 2720),
        (HD5870, "local", "width 4 distinct", 20 * 108.8),
        (HD5870, "texture", "2d", 20 * 54.4),
        (A100, "fma", "float32", 19_500),
        (A100, "matrix", "float16", 312_000),
        (A100, "matrix", "tf32", 156_000),
        (A100, "matrix", "float64", 19_500),
        (H200, "fma", "float32", 67_000),
        (H200, "dram", "", 4800),
        (RTX4090, "fma", "float32", 82_600),
        (RTX4090, "matrix", "float16", 165_200),
        (XTX, "fma", "float32", 61_400),
        (XTX, "dram", "", 960),
        (MI300X, "fma", "float64", 81_700),
        (MI300X, "matrix", "float16", 1_307_400),
    ],
    ids=lambda value: getattr(value, "name", None),
)
def test_the_formula_gives_the_published_peak(device, kind, variant, published):
    assert theory(device, kind, variant) == pytest.approx(published, rel=0.002)


def test_rdna_units_are_counted_as_the_datasheet_does_under_either_driver():
    rusticl = card(RDNA, "AMD Radeon RX 9070 XT (radeonsi, gfx1201)", "gfx1201", 64)
    rusticl = replace(rusticl, platform="rusticl")
    assert [true_compute_units(each) for each in (XTX, rusticl, MI300X)] == [96, 64, 304]
    assert chip_of(rusticl).dram_gbs == 640


@pytest.mark.parametrize("device", [AVX2, card(NVIDIA, "NVIDIA Z9000", "sm_200", 500)])
def test_an_unknown_chip_gets_no_guess(device):
    assert chip_of(device) == Chip()
    assert theory(device, "fma", "float32") is theory(device, "dram") is None


def test_a_part_of_a_card_does_not_get_the_whole_cards_memory():
    assert chip_of(replace(H200, compute_units=60)).dram_gbs is None
    assert chip_of(replace(RTX4090, name=f"{RTX4090.name} Laptop GPU")).dram_gbs is None


def test_a_cut_down_product_does_not_get_its_chips_rate():
    assert theory(replace(H200, name="NVIDIA H20"), "matrix", "float16") is None
    assert theory(H200, "matrix", "float16") == pytest.approx(132 * 4096 * 1.98)


def test_a_given_clock_replaces_the_drivers_but_not_the_datasheet():
    stopped = replace(H200, clock_mhz=0)
    assert theory(stopped, "fma", "float32") is None
    assert theory(stopped, "fma", "float32", 1000) == 132 * 256
    assert theory(H200, "dram", clock_mhz=1000) == theory(stopped, "dram") == 4800
