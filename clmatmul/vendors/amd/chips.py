"""AMD's chips, and which of them a driver's name for a device means."""

import re
from enum import Enum

from clmatmul.core.description import Description, ImageLimits
from clmatmul.core.vendor import Chip
from clmatmul.vendors.amd.cards import CARDS
from clmatmul.vendors.datasheets import Card, Datasheets, matrix_rates

_CDNA_MATRIX = (
    matrix_rates(1024, 1024, bfloat16=512),
    matrix_rates(1024, 1024, float64=256),
    matrix_rates(2048, 4096, float64=256),
)
_CHIPS = {
    "cypress": Chip("TeraScale 2", 160, 32, local=128, l1=64, texture=64),
    "gfx803": Chip("GCN", 128, 8, local=128, l1=64, l2_mib=0.5),
    "gfx900 gfx902 gfx904 gfx90c": Chip("GCN", 128, 8, local=128, l1=64, l2_mib=1),
    "gfx909": Chip("GCN", 128, 8, local=128, l1=64),
    "gfx906": Chip("GCN", 128, local=128, l1=64, l2_mib=4),
    "gfx908": Chip("CDNA 1", 128, 64, _CDNA_MATRIX[0], 128, 64, l2_mib=8, has_fast_float64=True),
    "gfx90a": Chip("CDNA 2", 256, 128, _CDNA_MATRIX[1], 128, 64, l2_mib=8, has_fast_float64=True),
    "gfx942": Chip("CDNA 3", 256, 128, _CDNA_MATRIX[2], 128, 128, l2_mib=4, has_fast_float64=True),
    "gfx950": Chip("CDNA 4", has_fast_float64=True),
    "gfx1010 gfx1011 gfx1012": Chip("RDNA 1", 128, 8, local=128, l2_mib=2),
    "gfx1036": Chip("RDNA 2", 128, 8, local=128, l2_mib=0.25),
    "gfx1033 gfx1034": Chip("RDNA 2", 128, 8, local=128, l2_mib=1),
    "gfx1031 gfx1032 gfx1035": Chip("RDNA 2", 128, 8, local=128, l2_mib=2),
    "gfx1030": Chip("RDNA 2", 128, 8, local=128, l2_mib=4),
    "gfx1100 gfx1101": Chip("RDNA 3", 256, 4, matrix_rates(512, 512), 128, l2_mib=4),
    "gfx1102 gfx1150 gfx1151": Chip("RDNA 3", 256, 4, matrix_rates(512, 512), 128, l2_mib=2),
    "gfx1103 gfx1152 gfx1153": Chip("RDNA 3", 256, 4, matrix_rates(512, 512), 128, l2_mib=1),
    "gfx1200 gfx1201": Chip("RDNA 4", 256, None, matrix_rates(1024, 2048, 2048), 128, l2_mib=4),
}
_EXCEPTIONS: tuple[tuple[str, str, dict], ...] = (
    ("gfx906", "VII", {"float64": 32}),
    ("gfx906", "Pro VII|MI50|MI60", {"float64": 64}),
    ("gfx942", "MI308X", {"float32": None, "float64": None, "matrix": {}}),
)
_DRAM = (
    ("MI250X?", 104, 1638),  # a device is one of the card's two dies
    ("MI250X?", 110, 1638),
    ("MI325X", 304, 6000),
)
DATASHEETS = Datasheets(_CHIPS, _EXCEPTIONS, CARDS, _DRAM)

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


def _described(card: Card) -> Description:
    """As by ROCm, which on RDNA counts pairs of compute units."""
    chip = card.architecture
    return card.described(
        vendor="Advanced Micro Devices, Inc.",
        platform="AMD Accelerated Parallel Processing",
        maker="amd",
        compute_units=card.units // (2 if is_rdna(chip) else 1),
        wave=32 if is_rdna(chip) else 64,
        max_work_group=256,
        local_bytes=(160 if chip == "gfx950" else 64) * 2**10,
        cache_bytes=16 * 2**10,
        max_buffer_bytes=card.gib * 2**30 * 85 // 100,
        images=ImageLimits(16384, 16384, 2**27) if has_texture_units(chip) else None,
    )


TARGETS = tuple(map(_described, CARDS))
