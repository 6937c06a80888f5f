"""NVIDIA's chips."""

from dataclasses import replace

from clmatmul.core.description import Description
from clmatmul.core.vendor import Chip
from clmatmul.vendors.datasheets import Datasheets, matrix_rates
from clmatmul.vendors.nvidia.cards import CARDS

_AMPERE = matrix_rates(2048, 4096, tf32=1024, float64=128)
_HOPPER = matrix_rates(4096, 8192, 8192, tf32=2048)
_ADA = matrix_rates(1024, 2048, 2048, tf32=512)


def _data_centre(chip: Chip) -> Chip:
    return replace(chip, has_fast_float64=True)


_CHIPS = {
    "sm_13": Chip("Tesla", 16, 2, local=32),
    "sm_20": Chip("Fermi", 64, local=64),
    "sm_30 sm_35 sm_37": Chip("Kepler", 384, local=256),
    "sm_50 sm_52": Chip("Maxwell", 256, 8, local=128, l2_mib=1),
    "sm_60": _data_centre(Chip("Pascal", 128, 64, local=128, l2_mib=3)),
    "sm_61": Chip("Pascal", 256, 8, local=128, l2_mib=0.5),
    "sm_70": _data_centre(Chip("Volta", 128, 64, {"float16": 1024}, 128, l2_mib=4)),
    "sm_75": Chip("Turing", 128, 4, {"float16": 1024, "int8": 2048}, 64, l2_mib=0.5),
    "sm_80": _data_centre(Chip("Ampere", 128, 64, _AMPERE, 128, l2_mib=12)),
    "sm_86": Chip("Ampere", 256, 4, matrix_rates(1024, 2048, tf32=512), 128, l2_mib=1),
    "sm_89": Chip("Ada", 256, 4, _ADA, 128, l2_mib=12),
    "sm_90": _data_centre(Chip("Hopper", 256, 128, _HOPPER | {"float64": 256}, 128, 128, None, 25)),
    "sm_100": _data_centre(Chip("Blackwell", 256, 128, local=128, l2_mib=25)),
    "sm_120 sm_121": Chip("Blackwell", 256, 4, _ADA, 128, l2_mib=24),
}
_EXCEPTIONS: tuple[tuple[str, str, dict], ...] = (
    ("sm_20", "Tesla", {"float64": 32}),
    ("sm_75", "GeForce", {"matrix": {"float16": 512, "int8": 2048}}),
    ("sm_75", r"GTX|MX\d+|T\d{3,4}", {"matrix": {}}),  # these have no matrix cores
    ("sm_86", "GeForce", {"matrix": matrix_rates(512, 2048, tf32=256)}),
    ("sm_89 sm_120", "GeForce", {"matrix": matrix_rates(512, 2048, 1024, tf32=256)}),
    ("sm_89 sm_120", "L2|L20|L40|6000D", {"matrix": {}}),
    ("sm_90", "H800", {"float64": None, "matrix": _HOPPER}),
    ("sm_90", "H20", {"float64": None, "matrix": {}}),
)
_DRAM = (
    ("Tesla C1060", 30, 102),
    ("Tesla C2050( / C2070)?", 14, 144),
    ("V100-(SXM2|PCIE)-(16|32)GB", 80, 900),
    ("A10", 72, 600),
    ("A40", 84, 696),
    ("A100-(SXM4|PCIE)-40GB", 108, 1555),
    ("A100 80GB PCIe", 108, 1935),
    ("A100-SXM4-80GB", 108, 2039),
    ("L40S?", 142, 864),
    ("H100 PCIe", 114, 2000),
    ("H100 80GB HBM3", 132, 3350),
    ("H100 NVL", 132, 3900),
    ("H200 NVL", 132, 4800),
    ("RTX A6000", 84, 768),
)
DATASHEETS = Datasheets(_CHIPS, _EXCEPTIONS, CARDS, _DRAM)


def capability(device: Description) -> int:
    """The compute capability times ten, and 0 on another maker's device."""
    return int(device.architecture.removeprefix("sm_")) if device.maker == "nvidia" else 0
