"""AMD's chips and cards, and which of them a driver's name for a device means."""

import re
from enum import Enum

from clmatmul.core.description import Description, ImageLimits
from clmatmul.core.vendor import Chip
from clmatmul.vendors.datasheets import Datasheets, card, matrix_rates

_CDNA_MATRIX = (
    matrix_rates(1024, 1024, bfloat16=512),
    matrix_rates(1024, 1024, float64=256),
    matrix_rates(2048, 4096, float64=256),
)
_CHIPS = {
    "cypress": Chip("TeraScale 2", 160, 32, local=128, l1=64, texture=64),
    "gfx803 gfx900": Chip("GCN", 128, local=128, l1=64, l2_mib=0.5),
    "gfx906": Chip("GCN", 128, local=128, l1=64, l2_mib=4),
    "gfx908": Chip("CDNA 1", 128, 64, _CDNA_MATRIX[0], 128, 64, l2_mib=8, has_fast_float64=True),
    "gfx90a": Chip("CDNA 2", 256, 128, _CDNA_MATRIX[1], 128, 64, l2_mib=8, has_fast_float64=True),
    "gfx942": Chip("CDNA 3", 256, 128, _CDNA_MATRIX[2], 128, 128, l2_mib=4, has_fast_float64=True),
    "gfx950": Chip("CDNA 4", has_fast_float64=True),
    "gfx1010 gfx1011 gfx1012": Chip("RDNA 1", 128, 8, local=128, l2_mib=2),
    "gfx1031 gfx1032": Chip("RDNA 2", 128, 8, local=128, l2_mib=2),
    "gfx1030": Chip("RDNA 2", 128, 8, local=128, l2_mib=4),
    "gfx1100 gfx1101": Chip("RDNA 3", 256, 4, matrix_rates(512, 512), 128, l2_mib=4),
    "gfx1102": Chip("RDNA 3", 256, 4, matrix_rates(512, 512), 128, l2_mib=2),
    "gfx1200 gfx1201": Chip("RDNA 4", 256, None, matrix_rates(1024, 2048, 2048), 128, l2_mib=4),
}
_EXCEPTIONS: tuple[tuple[str, str, dict], ...] = (
    ("gfx906", "MI50|MI60", {"float64": 64}),
    ("gfx942", "MI308X", {"float32": None, "float64": None, "matrix": {}}),
)
_DRAM = (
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
DATASHEETS = Datasheets(_CHIPS, _EXCEPTIONS, _DRAM)

# Mesa names most chips by their code names.
_CODE_NAMES = {
    "gfx803": "fiji polaris10 polaris11 polaris12 vegam",
    "gfx900": "vega10",
    "gfx902": "raven",
    "gfx904": "vega12",
    "gfx906": "vega20",
    "gfx908": "mi100 arcturus",
    "gfx909": "raven2",
    "gfx90a": "mi200 aldebaran",
    "gfx90c": "renoir",
    "gfx942": "gfx940",
    "gfx1010": "navi10",
    "gfx1011": "navi12",
    "gfx1012": "navi14",
    "gfx1030": "navi21",
    "gfx1031": "navi22",
    "gfx1032": "navi23",
    "gfx1033": "vangogh",
    "gfx1034": "navi24",
    "gfx1035": "rembrandt",
    "gfx1036": "raphael_mendocino",
    "gfx1100": "navi31",
    "gfx1101": "navi32",
    "gfx1102": "navi33",
    "gfx1103": "phoenix phoenix2",
    "gfx1150": "strix1",
    "gfx1151": "strix_halo",
    "gfx1152": "krackan1",
}
_BY_CODE_NAME = {name: chip for chip, names in _CODE_NAMES.items() for name in names.split()}
_IN_MESAS_NAME = re.compile(r"\((?:radeonsi, )?(\w+), ")
_GFX = re.compile(r"\bgfx[0-9]{2,3}[0-9a-f](?![0-9a-f])")


class Family(Enum):
    """As far as a kernel's parameters care."""

    GCN = "64 lanes, 256 registers for each lane of a SIMD"
    CDNA = "64 lanes, 512 registers, FMA on pairs; from the MI200 on"
    RDNA = "32 lanes, at least 1024 registers"
    DUAL_RDNA = "RDNA 3 and later, which issue two FMAs at once"


def architecture_in(name: str) -> str:
    """From `gfx90a:sramecc+:xnack-` or `AMD Radeon (radeonsi, navi31, ACO, ...)`, or else ""."""
    name = name.lower()
    if (code := _IN_MESAS_NAME.search(name)) and code[1] in _BY_CODE_NAME:
        return _BY_CODE_NAME[code[1]]
    return found[0] if (found := _GFX.search(name)) else ""


def family_of(architecture: str) -> Family:
    """A chip that is not known goes by its number, and one with no number is taken for old."""
    number = _number(architecture)
    if number >= 0x1000:
        return Family.DUAL_RDNA if number >= 0x1100 else Family.RDNA
    return Family.CDNA if number == 0x90A or number >= 0x940 else Family.GCN


def is_rdna(architecture: str) -> bool:
    return _number(architecture) >= 0x1000


def has_texture_units(architecture: str) -> bool:
    """Without them, clang turns a read of an image into zeros and says nothing."""
    return not 0x940 <= _number(architecture) < 0x1000


def is_integrated(device: Description) -> bool:
    return re.fullmatch("gfx(90[29c]|103[356]|1103|115.)", device.architecture) is not None


def _number(architecture: str) -> int:
    return int(architecture.removeprefix("gfx") or "0", 16)


def _card(architecture: str, name: str, units: int, clock_mhz: int, gib: int) -> Description:
    """On RDNA, `units` are workgroup processors."""
    return card(
        *(architecture, name, units, clock_mhz, gib),
        vendor="Advanced Micro Devices, Inc.",
        platform="AMD Accelerated Parallel Processing",
        maker="amd",
        wave=32 if is_rdna(architecture) else 64,
        max_work_group=256,
        local_bytes=(160 if architecture == "gfx950" else 64) * 2**10,
        cache_bytes=16 * 2**10,
        max_buffer_bytes=gib * 2**30 * 85 // 100,
        images=ImageLimits(16384, 16384, 2**27) if has_texture_units(architecture) else None,
    )


_SHARED_GIB = 8  # assumed for an integrated GPU, which takes a share of the host's memory
TARGETS = (
    _card("gfx803", "AMD Radeon RX 580", 36, 1340, 8),
    _card("gfx900", "AMD Radeon RX Vega 64", 64, 1546, 8),
    _card("gfx902", "AMD Radeon RX Vega 11", 11, 1400, _SHARED_GIB),
    _card("gfx904", "AMD Radeon Pro Vega 20", 20, 1283, 4),
    _card("gfx906", "AMD Radeon VII", 60, 1800, 16),
    _card("gfx908", "AMD Instinct MI100", 120, 1502, 32),
    _card("gfx909", "AMD Radeon Vega 3", 3, 1100, _SHARED_GIB),
    _card("gfx90a", "AMD Instinct MI210", 104, 1700, 64),
    _card("gfx90c", "AMD Ryzen 7 5700G graphics", 8, 2000, _SHARED_GIB),
    _card("gfx942", "AMD Instinct MI300X", 304, 2100, 192),
    _card("gfx950", "AMD Instinct MI355X", 256, 2400, 288),
    _card("gfx1010", "AMD Radeon RX 5700 XT", 20, 1905, 8),
    _card("gfx1011", "AMD Radeon Pro V520", 18, 1600, 8),
    _card("gfx1012", "AMD Radeon RX 5500 XT", 11, 1845, 4),
    _card("gfx1030", "AMD Radeon RX 6900 XT", 40, 2250, 16),
    _card("gfx1031", "AMD Radeon RX 6700 XT", 20, 2581, 12),
    _card("gfx1032", "AMD Radeon RX 6600 XT", 16, 2589, 8),
    _card("gfx1033", "Steam Deck graphics", 4, 1600, _SHARED_GIB),
    _card("gfx1034", "AMD Radeon RX 6500 XT", 8, 2815, 4),
    _card("gfx1035", "AMD Radeon 680M", 6, 2200, _SHARED_GIB),
    _card("gfx1036", "AMD Ryzen 7000 graphics", 1, 2200, _SHARED_GIB),
    _card("gfx1100", "AMD Radeon RX 7900 XTX", 48, 2500, 24),
    _card("gfx1101", "AMD Radeon RX 7800 XT", 30, 2430, 16),
    _card("gfx1102", "AMD Radeon RX 7600", 16, 2655, 8),
    _card("gfx1103", "AMD Radeon 780M", 6, 2700, _SHARED_GIB),
    _card("gfx1150", "AMD Radeon 890M", 8, 2900, _SHARED_GIB),
    _card("gfx1151", "AMD Radeon 8060S", 20, 2900, _SHARED_GIB),
    _card("gfx1152", "AMD Radeon 860M", 4, 3000, _SHARED_GIB),
    _card("gfx1200", "AMD Radeon RX 9060 XT", 16, 3130, 16),
    _card("gfx1201", "AMD Radeon RX 9070 XT", 32, 2970, 16),
)
