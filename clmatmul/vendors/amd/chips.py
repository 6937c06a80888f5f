"""Which AMD chip a driver's name for a device means, and its family."""

import re
from enum import Enum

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


def has_texture_units(architecture: str) -> bool:
    """Without them, clang turns a read of an image into zeros and says nothing."""
    return not 0x940 <= _number(architecture) < 0x1000


def is_integrated(architecture: str) -> bool:
    return re.fullmatch("gfx(90[29c]|103[356]|1103|115.)", architecture) is not None


def _number(architecture: str) -> int:
    return int(architecture.removeprefix("gfx") or "0", 16)
