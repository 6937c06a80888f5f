"""What makers publish about their chips. A fact that is unknown or unconfirmed is left out."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from clmatmul.core.description import Description

_MIB = 2**20


@dataclass(frozen=True)
class Architecture:
    """Rates are for one compute unit in one clock, in FLOP (an FMA is two) or in bytes."""

    name: str
    float32: int | None = None
    float64: int | None = None
    matrix: Mapping[str, int] = field(default_factory=dict)  # by type; dense, sums of 32 or 64 bits
    local: int | None = None
    l1: int | None = None
    texture: int | None = None
    l2_bytes: int | None = None  # that one unit can fill, on the family's smallest product


def _matrix(half: int, int8: int, float8: int = 0, **others: int) -> dict[str, int]:
    eights = dict.fromkeys(("float8_e4m3", "float8_e5m2") if float8 else (), float8)
    return {"float16": half, "bfloat16": half, "int8": int8, **eights, **others}


_HOPPER = _matrix(4096, 8192, 8192, tf32=2048)
_ADA = _matrix(1024, 2048, 2048, tf32=512)


_FAMILIES = {
    "sm_13": Architecture("Tesla", 16, 2, local=32),
    "sm_20": Architecture("Fermi", 64, local=64),
    "sm_30 sm_35 sm_37": Architecture("Kepler", 384, local=256),
    "sm_50 sm_52": Architecture("Maxwell", 256, 8, local=128, l2_bytes=_MIB),
    "sm_60": Architecture("Pascal", 128, 64, local=128, l2_bytes=3 * _MIB),
    "sm_61": Architecture("Pascal", 256, 8, local=128, l2_bytes=_MIB // 2),
    "sm_70": Architecture("Volta", 128, 64, {"float16": 1024}, 128, l2_bytes=4 * _MIB),
    "sm_75": Architecture("Turing", 128, 4, local=64, l2_bytes=_MIB // 2),
    "sm_80": Architecture(
        "Ampere", 128, 64, _matrix(2048, 4096, tf32=1024, float64=128), 128, l2_bytes=12 * _MIB
    ),
    "sm_86": Architecture("Ampere", 256, 4, _matrix(1024, 2048, tf32=512), 128, l2_bytes=_MIB),
    "sm_89": Architecture("Ada", 256, 4, _ADA, 128, l2_bytes=12 * _MIB),
    "sm_90": Architecture(
        "Hopper", 256, 128, _HOPPER | {"float64": 256}, 128, 128, l2_bytes=25 * _MIB
    ),
    "sm_100": Architecture("Blackwell", 256, 128, local=128, l2_bytes=25 * _MIB),
    "sm_120": Architecture("Blackwell", 256, 4, _ADA, 128, l2_bytes=24 * _MIB),
    "cypress": Architecture("TeraScale 2", 160, 32, local=128, l1=64, texture=64),
    "gfx803 gfx900": Architecture("GCN", 128, local=128, l1=64, l2_bytes=_MIB // 2),
    "gfx906": Architecture("GCN", 128, local=128, l1=64, l2_bytes=4 * _MIB),
    "gfx908": Architecture(
        "CDNA 1", 128, 64, _matrix(1024, 1024, bfloat16=512), 128, 64, None, 8 * _MIB
    ),
    "gfx90a": Architecture(
        "CDNA 2", 256, 128, _matrix(1024, 1024, float64=256), 128, 64, l2_bytes=8 * _MIB
    ),
    "gfx942": Architecture(
        "CDNA 3", 256, 128, _matrix(2048, 4096, float64=256), 128, 128, l2_bytes=4 * _MIB
    ),
    "gfx1010 gfx1011 gfx1012": Architecture("RDNA 1", 128, 8, l2_bytes=2 * _MIB),
    "gfx1030": Architecture("RDNA 2", 128, 8, l2_bytes=4 * _MIB),
    "gfx1031 gfx1032": Architecture("RDNA 2", 128, 8, l2_bytes=2 * _MIB),
    "gfx1100 gfx1101": Architecture("RDNA 3", 256, 4, _matrix(512, 512), l2_bytes=4 * _MIB),
    "gfx1102": Architecture("RDNA 3", 256, 4, _matrix(512, 512), l2_bytes=2 * _MIB),
    "gfx1200 gfx1201": Architecture(
        "RDNA 4", 256, None, _matrix(1024, 2048, 2048), l2_bytes=4 * _MIB
    ),
}
ARCHITECTURES = {chip: facts for chips, facts in _FAMILIES.items() for chip in chips.split()}

# Products that are sold with other rates than their chip's: the chips, the name, the change.
_EXCEPTIONS: tuple[tuple[str, str, dict], ...] = (
    ("sm_20", "Tesla", {"float64": 32}),
    ("sm_86", "GeForce", {"matrix": _matrix(512, 2048, tf32=256)}),
    ("sm_89 sm_120", "GeForce", {"matrix": _matrix(512, 2048, 1024, tf32=256)}),
    ("sm_89 sm_120", "L2|L20|L40|6000D", {"matrix": {}}),
    ("sm_90", "H800", {"float64": None, "matrix": _HOPPER}),
    ("sm_90", "H20", {"float64": None, "matrix": {}}),
    ("gfx906", "MI50|MI60", {"float64": 64}),
    ("gfx942", "MI308X", {"float32": None, "float64": None, "matrix": {}}),
)

# GB/s from the datasheet, by how the name ends, with the compute units of the whole product: a
# partition, or a cut-down or laptop card of the same name, has other memory.
_DRAM = (
    ("Tesla C1060", 30, 102),
    ("Tesla C2050( / C2070)?", 14, 144),
    ("V100-(SXM2|PCIE)-(16|32)GB", 80, 900),
    ("Tesla T4", 40, 320),
    ("A10", 72, 600),
    ("A40", 84, 696),
    ("A100-(SXM4|PCIE)-40GB", 108, 1555),
    ("A100 80GB PCIe", 108, 1935),
    ("A100-SXM4-80GB", 108, 2039),
    ("L4", 58, 300),
    ("L40S?", 142, 864),
    ("H100 PCIe", 114, 2000),
    ("H100 80GB HBM3", 132, 3350),
    ("H100 NVL", 132, 3900),
    ("H200( NVL)?", 132, 4800),
    ("RTX A6000", 84, 768),
    ("RTX 3090", 82, 936),
    ("RTX 4090", 128, 1008),
    ("RTX 5090", 170, 1792),
    ("MI100", 120, 1229),
    ("MI210", 104, 1638),
    ("MI250X?", 104, 1638),  # a device is one of the card's two dies
    ("MI250X?", 110, 1638),
    ("MI300X", 304, 5300),
    ("MI325X", 304, 6000),
    ("Radeon VII", 60, 1024),
    ("RX 6800 XT", 72, 512),
    ("RX 6900 XT", 80, 512),
    ("RX 7800 XT", 60, 624),
    ("RX 7900 XT", 84, 800),
    ("RX 7900 XTX", 96, 960),
    ("RX 9070", 56, 640),
    ("RX 9070 XT", 64, 640),
)


def architecture_of(device: Description) -> Architecture | None:
    chip = device.architecture or device.name.lower()  # AMD's oldest drivers give only a code name
    facts = ARCHITECTURES.get(chip)
    for chips, name, changes in _EXCEPTIONS:
        if facts and chip in chips.split() and re.search(rf"\b({name})\b", device.name):
            facts = replace(facts, **changes)
    return facts


def has_amd_driver(device: Description) -> bool:
    """ROCm or its like, as opposed to Mesa's Rusticl and Clover."""
    return device.maker == "amd" and device.platform.lower() not in ("rusticl", "clover")


def true_compute_units(device: Description) -> int:
    """As the datasheet counts them. On RDNA, ROCm reports workgroup processors, which hold two."""
    is_rdna = re.fullmatch("gfx1[0-9][0-9a-f]{2}", device.architecture)
    return device.compute_units * (2 if is_rdna and has_amd_driver(device) else 1)


def datasheet_dram_gbs(device: Description) -> int | None:
    product = device.name.partition(" (radeonsi")[0]
    for name, units, rate in _DRAM:
        if units == true_compute_units(device) and re.search(rf"\b{name}$", product):
            return rate
    return None
