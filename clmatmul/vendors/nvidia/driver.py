"""What NVIDIA's driver tells of a card, and what to do if OpenCL does not see it."""

import ctypes
import os
from dataclasses import replace
from pathlib import Path

from clmatmul.core.description import Description
from clmatmul.core.vendor import Ask

_LIBRARY = "libnvidia-opencl.so.1"
_VENDORS = Path("/etc/OpenCL/vendors")


def recognises(ask: Ask) -> bool:
    """Rusticl and PoCL can drive these cards too, but only NVIDIA's compiler takes inline PTX."""
    return bool(ask("platform").name.startswith("NVIDIA"))


def completed(device: Description, ask: Ask) -> Description:
    if not device.pci_address and (bus := ask("pci_bus_id_nv")) is not None:
        slot = ask("pci_slot_id_nv") >> 3  # the low bits are the PCI function
        device = device.at(ask("pci_domain_id_nv") or 0, bus, slot)
    chip = f"sm_{ask('compute_capability_major_nv')}{ask('compute_capability_minor_nv')}"
    return replace(device, architecture=chip, wave=ask("warp_size_nv"))


def hints(platforms: list[str], gpus: list[Description]) -> list[str]:
    if any(name.startswith("NVIDIA") for name in platforms) or not _loads(_LIBRARY):
        return []
    if any(_VENDORS.glob("*nvidia*.icd")):
        return [
            "NVIDIA's OpenCL driver is registered but offers no GPU: check that nvidia-smi works "
            "and that CUDA_VISIBLE_DEVICES and OCL_ICD_VENDORS do not hide it."
        ]
    if _LIBRARY in os.environ.get("OCL_ICD_FILENAMES", ""):  # older loaders ignore it
        fix = f"as root, mkdir -p {_VENDORS} && echo {_LIBRARY} > {_VENDORS}/nvidia.icd"
    else:
        fix = f"export OCL_ICD_FILENAMES={_LIBRARY}"
    return [f"An NVIDIA driver is installed but not registered with OpenCL. To use the GPU: {fix}"]


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
