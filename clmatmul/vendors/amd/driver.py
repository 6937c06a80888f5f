"""What ROCm and Mesa tell of a card, and what to do if OpenCL does not see it."""

import os
from dataclasses import replace
from pathlib import Path

from clmatmul.core.description import Description
from clmatmul.core.vendor import Ask
from clmatmul.vendors.amd import chips

_VENDOR_ID = 0x1002
_NODE = Path("/dev/kfd")  # the amdgpu kernel driver's, for computing


def recognises(ask: Ask) -> bool:
    return bool(ask("vendor_id") == _VENDOR_ID)


def completed(device: Description, ask: Ask) -> Description:
    if not device.pci_address and (topology := ask("topology_amd")):
        device = device.at(0, topology.bus & 0xFF, topology.device)  # the bus is a signed char
    chip = chips.architecture_in(device.name)
    wave = ask("wavefront_width_amd") or ask("preferred_work_group_size_multiple")
    return replace(
        device,
        name=(ask("board_name_amd") or "").strip() or device.name,
        architecture=chip,
        wave=wave or (32 if chips.is_rdna(chip) else 64),
        images=device.images if chips.has_texture_units(chip) else None,
    )


def is_amds_own(device: Description) -> bool:
    """ROCm or its like, as opposed to Mesa's Rusticl and Clover."""
    return device.platform.lower() not in ("rusticl", "clover")


def compute_units(device: Description) -> int:
    """On RDNA, ROCm reports workgroup processors, which hold two."""
    in_pairs = chips.is_rdna(device.architecture) and is_amds_own(device)
    return device.compute_units * (2 if in_pairs else 1)


def hints(platforms: list[str], gpus: list[Description]) -> list[str]:
    if not _NODE.exists() or any(each.maker == "amd" for each in gpus):
        return []
    if not os.access(_NODE, os.R_OK | os.W_OK):
        fix = f"join the group that owns {_NODE} (usually render) and log in again"
    elif "rusticl" in platforms:
        fix = "export RUSTICL_ENABLE=radeonsi, or install ROCm's OpenCL runtime"
    else:
        fix = "install ROCm's OpenCL runtime (rocm-opencl-runtime, or Debian's rocm-opencl-icd)"
    return [f"There is an AMD GPU that OpenCL does not see. To use it: {fix}."]
