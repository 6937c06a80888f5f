"""The OpenCL drivers that are there, and notes on those that are present but of no use."""

import ctypes
import os
import re
from pathlib import Path

import pyopencl as cl

from clmatmul.devices import advice
from clmatmul.devices.query import describe, optional
from clmatmul.vendors.cpu import pocl

_NVIDIA_LIBRARY = "libnvidia-opencl.so.1"
_VENDORS = Path("/etc/OpenCL/vendors")
_AMD_NODE = Path("/dev/kfd")  # the amdgpu kernel driver's, for computing
_WSL_NODE = Path("/dev/dxg")
_LEAST_OPENCL_C = (1, 2)
_HIDING_VARIABLES = ("OCL_ICD_VENDORS", "OCL_ICD_FILENAMES", "POCL_DEVICES")


def platforms() -> list[cl.Platform]:
    pocl.provide_cache()  # a loader with several drivers starts them all now, to sort them
    try:
        return list(cl.get_platforms())
    except cl.Error:  # the loader calls an empty list an error
        return []


def devices_of(platform: cl.Platform) -> list[cl.Device]:
    try:
        return list(platform.get_devices())
    except cl.Error:  # and so do some drivers
        return []


def shortcoming(device: cl.Device) -> str | None:
    """Why no kernel can run on the device, as far as its driver says so itself."""
    driver = device.platform.name.strip()
    if optional(device, "available") == 0:
        return f"{driver} says that it is not available"
    if optional(device, "compiler_available") == 0:
        return f"{driver} has no compiler for it"
    version = re.search(r"(\d+)\.(\d+)", optional(device, "opencl_c_version") or "")
    if version and (int(version[1]), int(version[2])) < _LEAST_OPENCL_C:
        return f"{driver} offers only OpenCL C {version[0]}, and the kernels need 1.2"
    return None


def remedy() -> str:
    """For a machine with no device. It names any variable that may be the cause."""
    if missing := _vendors_hints():
        return missing[0]
    settings = [f"{name}={os.environ[name]}" for name in _HIDING_VARIABLES if os.environ.get(name)]
    hidden = f"Drivers may be hidden by {' and '.join(settings)}. " if settings else ""
    return hidden + advice.for_a_device()


def hints() -> list[str]:
    """One-line notes on hardware that OpenCL could reach but does not."""
    devices = [device for platform in platforms() for device in devices_of(platform)]
    gpus = [each for each in devices if describe(each).kind == "gpu" and not shortcoming(each)]
    served = {each.vendor_id for each in gpus}
    left_out = [
        f"{describe(each).name} is left out: {reason}."
        for each in devices
        if each.vendor_id not in served and (reason := shortcoming(each))
    ]
    hidden = _vendors_hints() if devices else []  # otherwise the error says it
    return [*hidden, *left_out, *_wsl_hints(gpus), *_nvidia_hints(), *_amd_hints(gpus)]


def _vendors_hints() -> list[str]:
    value = os.environ.get("OCL_ICD_VENDORS", "")
    # A value with no folder in it may name a library, which the loader searches for.
    if os.sep not in value or os.path.exists(value):  # noqa: PTH110 (pathlib can raise)
        return []
    return [f"OCL_ICD_VENDORS is {value}, which does not exist. Unset it to see all drivers."]


def _wsl_hints(gpus: list[cl.Device]) -> list[str]:
    if gpus or not _WSL_NODE.exists():
        return []
    return ["OpenCL sees no GPU under WSL. To use the GPU, run clmatmul with Python for Windows."]


def _amd_hints(gpus: list[cl.Device]) -> list[str]:
    if not _AMD_NODE.exists() or any(describe(each).maker == "amd" for each in gpus):
        return []
    if not os.access(_AMD_NODE, os.R_OK | os.W_OK):
        fix = f"join the group that owns {_AMD_NODE} (usually render) and log in again"
    elif any(platform.name == "rusticl" for platform in platforms()):
        fix = "export RUSTICL_ENABLE=radeonsi, or install ROCm's OpenCL runtime"
    else:
        fix = "install ROCm's OpenCL runtime (rocm-opencl-runtime, or Debian's rocm-opencl-icd)"
    return [f"There is an AMD GPU that OpenCL does not see. To use it: {fix}."]


def _nvidia_hints() -> list[str]:
    if any(p.name.startswith("NVIDIA") for p in platforms()) or not _loads(_NVIDIA_LIBRARY):
        return []
    if any(_VENDORS.glob("*nvidia*.icd")):
        return [
            "NVIDIA's OpenCL driver is registered but offers no GPU: check that nvidia-smi works "
            "and that CUDA_VISIBLE_DEVICES and OCL_ICD_VENDORS do not hide it."
        ]
    if _NVIDIA_LIBRARY in os.environ.get("OCL_ICD_FILENAMES", ""):  # older loaders ignore it
        fix = f"as root, mkdir -p {_VENDORS} && echo {_NVIDIA_LIBRARY} > {_VENDORS}/nvidia.icd"
    else:
        fix = f"export OCL_ICD_FILENAMES={_NVIDIA_LIBRARY}"
    return [f"An NVIDIA driver is installed but not registered with OpenCL. To use the GPU: {fix}"]


def _loads(library: str) -> bool:
    try:
        ctypes.CDLL(library)
    except OSError:
        return False
    return True
