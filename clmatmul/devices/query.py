"""Ask a live OpenCL device what it is."""

import ctypes
import sys
from typing import Any, Literal

import pyopencl as cl

from clmatmul.core.description import Description, ImageLimits
from clmatmul.vendors.amd import chips as amd_chips

_AMD_VENDOR_ID = 0x1002
_MICROSOFT_VENDOR_ID = 0x1414  # its renderer runs on the CPU, and may claim to be a GPU
_PCI_BUS_INFO_KHR = 0x410F
_LAYERS = ("OpenCLOn12", "clvk")


def describe(device: cl.Device) -> Description:
    kind = _kind(device)
    maker = _maker(device) if kind == "gpu" else "other"
    architecture = _architecture(device, maker)
    board_name = optional(device, "board_name_amd") if maker == "amd" else None
    has_texture_units = maker != "amd" or amd_chips.has_texture_units(architecture)
    return Description(
        name=(board_name or "").strip() or device.name.strip(),
        vendor=device.vendor.strip(),
        driver=device.driver_version.strip(),
        platform=device.platform.name.strip(),
        kind=kind,
        maker=maker,
        architecture=architecture,
        pci_address=_pci_address(device, maker),
        compute_units=device.max_compute_units,
        clock_mhz=device.max_clock_frequency,
        wave=_wave(device, maker, architecture) if kind == "gpu" else 1,
        vector_bytes=max(16, 4 * device.native_vector_width_float) if kind == "cpu" else 16,
        max_work_group=_max_work_group(device),
        local_bytes=device.local_mem_size,
        cache_bytes=device.global_mem_cache_size,
        memory_bytes=device.global_mem_size,
        max_buffer_bytes=device.max_mem_alloc_size,
        float64="cl_khr_fp64" in device.extensions.split(),
        images=_image_limits(device) if has_texture_units else None,
    )


def is_layered(device: cl.Device) -> bool:
    """Whether the driver only translates OpenCL, to Direct3D or Vulkan."""
    return device.platform.name.strip() in _LAYERS


def is_integrated(device: cl.Device) -> bool:
    """Of a GPU. Mesa does not always say so of AMD's, so their chips count too."""
    unified = optional(device, "host_unified_memory")
    return bool(unified) or amd_chips.is_integrated(describe(device).architecture)


def optional(device: cl.Device, attribute: str) -> Any:
    """A vendor's attribute, or None where this driver does not answer."""
    try:
        return getattr(device, attribute)
    except (cl.Error, AttributeError):
        return None


def _kind(device: cl.Device) -> Literal["gpu", "cpu", "simulator"]:
    # Oclgrind claims every device type. Intel's CPU runtime can come with an emulated FPGA.
    if any(word in device.platform.name.lower() for word in ("oclgrind", "emulation")):
        return "simulator"
    on_host = device.type & cl.device_type.CPU or device.vendor_id == _MICROSOFT_VENDOR_ID
    return "cpu" if on_host else "gpu"


def _max_work_group(device: cl.Device) -> int:
    """Our work-groups have one dimension, which has a limit of its own."""
    sides = optional(device, "max_work_item_sizes") or ()
    return min((device.max_work_group_size, *sides[:1]))


def _maker(device: cl.Device) -> Literal["nvidia", "amd", "other"]:
    # Rusticl and PoCL can drive NVIDIA cards too, but only NVIDIA's compiler takes inline PTX.
    if device.platform.name.startswith("NVIDIA"):
        return "nvidia"
    return "amd" if device.vendor_id == _AMD_VENDOR_ID and not is_layered(device) else "other"


def _architecture(device: cl.Device, maker: str) -> str:
    if maker == "nvidia":
        return f"sm_{device.compute_capability_major_nv}{device.compute_capability_minor_nv}"
    return amd_chips.architecture_in(device.name) if maker == "amd" else ""


def _wave(device: cl.Device, maker: str, architecture: str) -> int:
    if maker == "nvidia":
        return device.warp_size_nv
    if maker == "amd" and (width := optional(device, "wavefront_width_amd")):
        return int(width)
    if multiple := optional(device, "preferred_work_group_size_multiple"):  # OpenCL 3.0
        return int(multiple)
    is_rdna = len(architecture) == len("gfx1010")
    return 64 if maker == "amd" and not is_rdna else 32


def _pci_address(device: cl.Device, maker: str) -> str | None:
    if khr_info := _pci_bus_info(device):
        domain, bus, slot = khr_info
    elif maker == "nvidia" and (bus := optional(device, "pci_bus_id_nv")) is not None:
        domain = optional(device, "pci_domain_id_nv") or 0
        slot = device.pci_slot_id_nv >> 3  # the low bits are the PCI function
    elif maker == "amd" and (topology := optional(device, "topology_amd")):
        domain, bus, slot = 0, topology.bus & 0xFF, topology.device  # the bus is a signed char
    else:
        return None
    return f"{domain:04x}:{bus:02x}:{slot:02x}"


def _pci_bus_info(device: cl.Device) -> tuple[int, int, int] | None:
    if "cl_khr_pci_bus_info" not in device.extensions.split():
        return None
    words = _raw_info(device, _PCI_BUS_INFO_KHR, words=4)
    return (words[0], words[1], words[2]) if words else None


def _raw_info(device: cl.Device, name: int, words: int) -> list[int] | None:
    """A query that pyopencl does not wrap, sent through the ICD loader that it is linked to."""
    try:
        # Windows does not search the libraries that a library depends on.
        library = "OpenCL" if sys.platform == "win32" else cl._cl.__file__
        get_info = ctypes.CDLL(library).clGetDeviceInfo
    except (OSError, AttributeError):
        return None
    answer = (ctypes.c_uint32 * words)()
    size = ctypes.c_size_t(ctypes.sizeof(answer))
    status = get_info(ctypes.c_void_p(device.int_ptr), name, size, answer, None)
    return list(answer) if status == 0 else None


def _image_limits(device: cl.Device) -> ImageLimits | None:
    if not device.image_support:
        return None
    return ImageLimits(
        width=device.image2d_max_width,
        height=device.image2d_max_height,
        buffer=optional(device, "image_max_buffer_size") or 0,
    )
