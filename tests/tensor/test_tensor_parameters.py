"""Which matrix-core kernel a device gets, and what is refused."""

from dataclasses import replace

import pytest
from descriptions import AVX2
from matrix_cores import (
    GFX90A,
    GFX908,
    GFX942,
    GFX1100,
    GFX1201,
    SM_75,
    SM_80,
    SM_86,
    SM_89,
    SM_90,
    VARIANTS,
    default,
    named,
    shape,
)

from clmatmul.core.ceilings import Key
from clmatmul.core.errors import BrokenConstraint, Unsuitable
from clmatmul.core.precisions import (
    BFLOAT16,
    FLOAT8_E4M3,
    FLOAT8_E5M2,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    TF32,
)
from clmatmul.probes import probes_by_key
from clmatmul.probes.probe import Probe, Skip
from clmatmul.strategies.tensor import Tensor, matrix_kernels

MMA, WGMMA = (SM_80, "mma", FLOAT16), (SM_90, "wgmma", FLOAT16)
MFMA, WMMA = (GFX942, "mfma", FLOAT16), (GFX1100, "wmma", FLOAT16)


@pytest.mark.parametrize(
    ("device", "precision", "instruction"),
    [
        (SM_90, FLOAT16, "wgmma"),
        (SM_90, TF32, "wgmma"),
        (SM_90, FLOAT64, "mma"),
        (SM_80, FLOAT64, "mma"),
        (SM_86, BFLOAT16, "mma"),
        (replace(SM_90, architecture="sm_100"), FLOAT16, "mma"),
        (replace(SM_90, architecture="sm_120"), TF32, "mma"),
        (GFX908, BFLOAT16, "mfma"),
        (GFX90A, FLOAT64, "mfma"),
        (GFX1100, FLOAT16, "wmma"),
        (replace(GFX1100, architecture="gfx1151"), FLOAT16, "wmma"),
        (GFX1201, BFLOAT16, "wmma"),
    ],
)
def test_a_device_gets_its_best_instruction(device, precision, instruction):
    assert Tensor.refusal(device, precision) is None
    assert Tensor.configure(device, precision).params["instruction"] == instruction


@pytest.mark.parametrize("variant", VARIANTS, ids=named)
def test_every_built_in_shape_fits(variant):
    """A slip in one would otherwise fall back to a slower one in silence."""
    device, instruction, precision = variant
    first, *others = matrix_kernels()[instruction].candidates(device, precision)
    assert first.items() <= default(variant).params.items()
    for params in others:
        assert params.items() <= default(variant, **params).params.items()


def test_a_chip_with_less_local_memory_gets_a_smaller_block():
    strategy = Tensor.configure(SM_86, FLOAT16)
    assert strategy.local_bytes <= 99 * 1024 < Tensor.configure(SM_80, FLOAT16).local_bytes


@pytest.mark.parametrize(
    ("device", "precision", "params", "reason"),
    [
        (AVX2, FLOAT16, {}, "matrix cores"),
        (replace(SM_80, architecture="sm_70"), FLOAT16, {}, "NVIDIA's RTX 20, T4 or later"),
        (replace(SM_75, name="NVIDIA GeForce GTX 1650"), FLOAT16, {}, "needs matrix cores"),
        (SM_75, BFLOAT16, {}, "takes only float16 and int8"),
        (SM_90, FLOAT32, {}, "round float32 to TF32"),
        (SM_86, FLOAT64, {}, "mma has no float64 on this device"),
        (SM_80, FLOAT16, dict(instruction="wgmma"), "wgmma needs compute capability 9.0"),
        (SM_90, FLOAT64, dict(instruction="wgmma"), "wgmma has no float64"),
        (SM_90, FLOAT16, dict(instruction="mfma"), "mfma needs AMD's CDNA"),
        (GFX942, FLOAT16, dict(instruction="wmma"), "wmma needs AMD's RDNA 3 or 4"),
        (GFX1100, FLOAT16, dict(instruction="mma"), "needs NVIDIA's matrix cores"),
        (replace(GFX1100, architecture="gfx1030"), FLOAT16, {}, "needs matrix cores"),
        (replace(GFX1100, architecture="gfx1250"), FLOAT16, {}, "needs matrix cores"),
        (replace(GFX1100, platform="rusticl"), FLOAT16, {}, "only AMD's own driver"),
        (replace(GFX1100, wave=64), FLOAT16, {}, "waves of 32, and the driver runs 64"),
        (replace(SM_90, float64=False), FLOAT64, {}, "no float64"),
        (replace(GFX942, float64=False), FLOAT64, {}, "no float64"),
        (GFX908, FLOAT64, {}, "takes only float16, bfloat16 and int8"),
        (GFX942, TF32, {}, "takes only float16, bfloat16, float64 and int8"),
        (GFX942, FLOAT8_E4M3, {}, "takes only float16, bfloat16, float64 and int8"),
        (SM_86, FLOAT8_E5M2, {}, "mma has no float8_e5m2 on this device"),
        (GFX1201, FLOAT32, {}, "takes only float16, bfloat16, int8, float8_e4m3 and float8_e5m2"),
    ],
)
def test_what_a_device_lacks_is_named(device, precision, params, reason):
    with pytest.raises(Unsuitable, match=reason):
        Tensor.configure(device, precision, params)


@pytest.mark.parametrize(
    ("variant", "params", "rule"),
    [
        (MMA, dict(instruction="sse"), "instruction must be one of mfma, wmma, dpas, wgmma, mma"),
        (MMA, dict(stages=1), "stages must be a whole number from 2 to 16, not 1"),
        (MMA, dict(split_k=0), "split_k must be a whole number from 1"),
        (MMA, dict(block_m=192), "block_m (192) must be a power of two"),
        (MMA, dict(tile_n=4), "the tile must be at least 2x8"),
        (MMA, shape(32, 128, 2, 8, 3), "block_m (32) must be at least 64"),
        (MMA, shape(64, 64, 8, 16, 3), "at least two waves' tiles"),
        (MMA, shape(256, 256, 16, 16, 2), "takes 256 registers"),
        (MMA, shape(128, 256, 8, 16, 4), "196608 bytes of local memory, and the device has 166912"),
        (WGMMA, dict(tile_m=4), "tile_m (4) must be 2"),
        (WGMMA, shape(96, 128, 24, 2, 4), "gather must be inside"),
        (WGMMA, shape(24, 128, 6, 2, 4), "tile_m (6) must be a multiple of"),
        ((GFX942, "mfma", FLOAT16), dict(gather="inside"), "with mfma, gather must be launch"),
        (WGMMA, dict(tile_n=24), "tile_n (24) must be 16, 32, 48 or 64"),
        (WGMMA, dict(block_m=96), "block_m (96) must be a multiple of 64"),
        (WGMMA, dict(block_n=512), "and at most 256"),
        (WGMMA, shape(256, 256, 2, 16, 2), "work-items, and the device allows 1024"),
        (WGMMA, shape(256, 256, 2, 64, 2), "takes 128 registers"),
        (WGMMA, shape(192, 128, 2, 16, 2), "bytes of C for each of the 24 waves"),
        (WGMMA, dict(stages=12), "bytes of local memory, and the device has 232448"),
        (MFMA, dict(stages=3), "with mfma, stages (3) must be 2"),
        (MFMA, dict(tile_m=6), "multiple of a lane's sums in one instruction (4)"),
        (MFMA, dict(block_n=96), "block_n (96) must be a multiple of a wave's columns (64)"),
        (MFMA, shape(32, 128, 8, 2, 2), "block_m (32) must be a multiple of half the work-items"),
        (MFMA, shape(256, 256, 64, 8, 2), "takes 512 registers"),
        (WMMA, dict(tile_m=4), "multiple of a lane's sums in one instruction (8)"),
        (WMMA, shape(256, 128, 32, 4, 2), "needs 132 more, and 256 work-items get 256 each"),
    ],
)
def test_a_broken_constraint_is_named(variant, params, rule):
    with pytest.raises(BrokenConstraint) as broken:
        default(variant, **params)
    assert str(broken.value).startswith("tensor: ")
    assert rule in str(broken.value)


@pytest.mark.parametrize(
    ("card", "instruction", "precision", "old", "least"),
    [(SM_89, "mma", FLOAT8_E4M3, "545.29.06", 550), (SM_90, "wgmma", FLOAT16, "520.61.05", 525)],
)
def test_a_driver_too_old_for_an_instruction_is_named(card, instruction, precision, old, least):
    key, params = Key("matrix", precision.name), {"instruction": instruction}
    too_old, new_enough = replace(card, driver=old), replace(card, driver=f"{least}.14")
    with pytest.raises(Unsuitable, match=f"driver {least} or later, and this is {old}") as refusal:
        Tensor.configure(too_old, precision, params)
    assert probes_by_key(too_old)[key] == [Skip(key, str(refusal.value))]
    assert not Tensor.refusal(too_old, FLOAT16)
    assert Tensor.configure(new_enough, precision, params)
    assert isinstance(probes_by_key(new_enough)[key][0], Probe)
