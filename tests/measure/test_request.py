"""The rows that follow from a request, on plain descriptions."""

from dataclasses import replace

import pytest
from descriptions import AVX2, DEVICES, NVIDIA

from clmatmul.bench.request import Request, default_size
from clmatmul.core.errors import Unsuitable
from clmatmul.core.precisions import FLOAT8_E4M3, FLOAT64, PRECISIONS
from clmatmul.core.problem import Problem
from clmatmul.measure.variant import Variant
from clmatmul.plan.plans import check_room, plan_product
from clmatmul.strategies import STRATEGIES

BLOCKED = ("register", "tiled", "local", "image")


def request(strategies, matched=False, **overrides):
    return Request((Problem(8, 8, 8),), tuple(strategies), overrides, matched)


def test_a_sweep_reaches_only_the_strategies_that_have_the_parameter():
    variants = request(["naive", "tiled", "local"], unroll=(1, 2), block_k=(4, 8)).variants()
    assert [(variant.name, variant.label) for variant in variants] == [
        ("naive", ""),
        ("tiled", "unroll=1"),
        ("tiled", "unroll=2"),
        *(("local", f"block_k={k} unroll={unroll}") for unroll in (1, 2) for k in (4, 8)),
    ]


@pytest.mark.parametrize("device", DEVICES[:-1], ids=lambda device: device.name)
def test_matched_gives_the_blocked_strategies_one_shape(device):
    naive, *blocked = request(["naive", *BLOCKED], matched=True).variants()
    assert (naive.label, {variant.label for variant in blocked}) == ("", {"matched"})
    for precision in PRECISIONS.values():
        if not STRATEGIES["register"].refusal(device, precision):
            each = [variant.configure(device, precision) for variant in blocked]
            assert len({(s.block_m, s.block_n, s.tile_m, s.tile_n) for s in each}) == 1


def test_a_kernel_that_borrows_registers_takes_no_cap():
    variant = Variant("tensor", {}, False, build_options="-cl-nv-maxrregcount=96")
    strategy = variant.configure(NVIDIA, FLOAT8_E4M3)
    plan = plan_product(strategy, Problem(256, 256, 256, FLOAT8_E4M3).product)
    with pytest.raises(Unsuitable, match="takes no cap"):
        variant.applied_to(plan, NVIDIA)


def test_set_wins_over_matched():
    (variant,) = request(["local"], matched=True, tile_m=(4,)).variants()
    assert (variant.label, variant.configure(NVIDIA, FLOAT64).tile_m) == ("matched tile_m=4", 4)


def test_a_setting_is_refused_for_the_users_mistake_but_not_for_the_devices_lack():
    with pytest.raises(ValueError, match="--set block_k: no such parameter in naive, tiled"):
        request(["naive", "tiled"], block_k=(8,)).check(NVIDIA)
    with pytest.raises(ValueError, match=r"--set cannot work in float32: image: block_m \(64\)"):
        request(["image"], tile_m=(12,)).check(AVX2)
    request(["image"], tile_m=(12,)).check(replace(AVX2, images=None))


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)
def test_the_default_size_fits_in_float64(device):
    size = default_size(device)
    assert size >= 1024
    check_room(device, dict.fromkeys(("A", "B", "C", "copy", "packed"), 8 * size**2))
