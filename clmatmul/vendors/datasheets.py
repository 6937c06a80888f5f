"""Looks a card up in its maker's published figures."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from clmatmul.core.description import Description
from clmatmul.core.vendor import Chip, true_compute_units


def matrix_rates(half: int, int8: int, float8: int = 0, **others: int) -> dict[str, int]:
    eights = dict.fromkeys(("float8_e4m3", "float8_e5m2") if float8 else (), float8)
    return {"float16": half, "bfloat16": half, "int8": int8, **eights, **others}


class Datasheets(NamedTuple):
    chips: Mapping[str, Chip]  # by their architectures, with spaces between
    # Products that are sold with other rates than their chip's: the chips, the name, the change.
    exceptions: Sequence[tuple[str, str, dict[str, Any]]]
    # By how the name ends: the compute units of the whole product, and GB/s. A partition, or a
    # cut-down or laptop card of the same name, has other memory.
    dram: Sequence[tuple[str, int, int]]

    def chip(self, device: Description) -> Chip:
        name = device.architecture or device.name.lower()  # the oldest drivers give a code name
        chip = next((each for names, each in self.chips.items() if name in names.split()), Chip())
        for names, product, changes in self.exceptions:
            if name in names.split() and re.search(rf"\b({product})\b", device.name):
                chip = replace(chip, **changes)
        sold_as, units = device.name.partition(" (radeonsi")[0], true_compute_units(device)
        for product, its_units, rate in self.dram:
            if its_units == units and re.search(rf"\b{product}$", sold_as):
                return replace(chip, dram_gbs=rate)
        return chip


def card(
    architecture: str, name: str, units: int, clock_mhz: int, gib: int, **limits: Any
) -> Description:
    """As its driver would describe it. `limits` are the other fields."""
    sizes: dict[str, Any] = dict(compute_units=units, clock_mhz=clock_mhz, memory_bytes=gib * 2**30)
    usual: dict[str, Any] = dict(driver="none", pci_address=None, vector_bytes=16, float64=True)
    return Description(name=name, architecture=architecture, kind="gpu", **sizes, **usual, **limits)
