"""The vendor peer over a stand-in for PyTorch on ROCm, which goes by CUDA's names."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from descriptions import TARGETS

from clmatmul.measure.peers.vendor import VendorLibrary


@pytest.mark.parametrize(
    ("chip", "backend", "version", "clocks_a_tick"),
    [
        ("gfx942", "Cublaslt", "PyTorch 2.7, ROCm 6.3, through hipBLASLt", 1),
        ("gfx1100", "Cublas", "PyTorch 2.7, ROCm 6.3", 20),
    ],
)
def test_a_card_under_mesa_is_found_by_name(chip, backend, version, clocks_a_tick, monkeypatch):
    card = TARGETS[chip]
    cards = [SimpleNamespace(name="AMD Radeon Graphics"), SimpleNamespace(name=card.name)]
    blas = SimpleNamespace(preferred_blas_library=lambda: SimpleNamespace(name=backend))
    torch = SimpleNamespace(
        __version__="2.7",
        version=SimpleNamespace(cuda=None, hip="6.3"),
        backends=SimpleNamespace(cuda=blas),
        device=lambda kind, index: index,
        cuda=SimpleNamespace(
            is_available=lambda: True,
            device_count=cards.__len__,
            get_device_properties=cards.__getitem__,
        ),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    peer = VendorLibrary(replace(card, name=f"{card.name} (radeonsi, chip, ACO, DRM 3.61)"))
    assert (peer.name, peer.card, peer.version) == ("rocblas", 1, version)
    assert peer.clocks_a_tick == clocks_a_tick
