"""Choosing and checking parameters, on plain descriptions."""

from dataclasses import replace

import pytest
from descriptions import AVX2, DEVICES, NVIDIA, RDNA, TINY

from clmatmul.core.errors import BrokenConstraint, Unsuitable
from clmatmul.core.precisions import FLOAT32, FLOAT64, PRECISIONS
from clmatmul.strategies import STRATEGIES
from clmatmul.strategies.blocked import shape


@pytest.mark.parametrize("device", DEVICES, ids=lambda device: device.name)
@pytest.mark.parametrize("family", STRATEGIES.values(), ids=STRATEGIES)
def test_the_defaults_fit_or_the_device_is_refused(family, device):
    for precision in PRECISIONS.values():
        if reason := family.refusal(device, precision):
            with pytest.raises(Unsuitable) as refusal:
                family.configure(device, precision)
            assert str(refusal.value) == reason
        else:
            strategy = family.configure(device, precision)
            assert strategy.work_items <= device.max_work_group
            assert family.configure(device, precision, strategy.params) == strategy


@pytest.mark.parametrize("device", DEVICES[:-1], ids=lambda device: device.name)
@pytest.mark.parametrize("name", ["naive", "register", "tiled", "local", "image"])
def test_known_devices_get_their_first_choice(name, device):
    """A slip in a tuned entry would otherwise fall back to a slow one in silence."""
    for precision in (FLOAT32, FLOAT64):
        family = STRATEGIES[name]
        first = next(family.candidates(device, precision))
        assert family.configure(device, precision).params.items() >= first.items()


@pytest.mark.parametrize(
    ("name", "params", "rule"),
    [
        ("naive", dict(block_m=32, block_n=32), "needs 1024 work-items, and the device allows 256"),
        ("register", dict(tile_m=7), "block_m (128) must be a multiple of tile_m (7)"),
        ("tiled", dict(tile_n=2), "tile_n (2) must be a multiple of the vector width (4)"),
        ("image", dict(tile_m=2), "tile_m (2) must be a multiple of the vector width (4)"),
        ("tiled", dict(tile_m=32, tile_n=32), "tile_m x tile_n (1024) must be at most 512"),
        ("tiled", shape(512, 512, 16, 32), "block_m x block_n (262144) must be at most"),
        ("local", dict(block_k=64), "bytes of local memory, and the device has 65536"),
        ("local", dict(vector=3), "vector must be one of 1, 2, 4, 8, 16, not 3"),
        ("local", dict(block_k=0), "block_k must be a whole number from 1 to 256, not 0"),
        ("local", dict(unroll=True), "unroll must be a whole number"),
        ("local", dict(block_m="wide"), "block_m must be a whole number"),
        ("image", dict(image="3d"), "image must be one of 2d, buffer, not '3d'"),
    ],
)
def test_a_broken_constraint_is_named(name, params, rule):
    with pytest.raises(BrokenConstraint) as broken:
        STRATEGIES[name].configure(RDNA, FLOAT32, params)
    assert str(broken.value).startswith(f"{name}: ")
    assert rule in str(broken.value)


def test_an_unknown_parameter_lists_the_known():
    with pytest.raises(ValueError, match="no parameter 'block_k'; it has block_m, block_n"):
        STRATEGIES["naive"].configure(AVX2, FLOAT32, {"block_k": 8})


@pytest.mark.parametrize(
    ("name", "device", "precision", "reason"),
    [
        ("image", replace(NVIDIA, images=None), FLOAT32, "no images"),
        ("image", replace(NVIDIA, float64=False), FLOAT64, "no float64"),
        ("naive", replace(AVX2, float64=False), FLOAT64, "no float64"),
        ("local", replace(TINY, local_bytes=0), FLOAT32, "local memory"),
    ],
)
def test_what_a_device_lacks_is_named(name, device, precision, reason):
    with pytest.raises(Unsuitable, match=reason):
        STRATEGIES[name].configure(device, precision)
