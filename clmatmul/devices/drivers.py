"""The OpenCL drivers that are there, and notes on those that are present but of no use."""

import os
import re
from pathlib import Path

import pyopencl as cl

from clmatmul.core.vendor import vendors
from clmatmul.devices import advice
from clmatmul.devices.query import describe, optional
from clmatmul.vendors.cpu import pocl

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
    seen = [platform.name for platform in platforms()], [*map(describe, gpus)]
    unreached = [hint for vendor in vendors().values() for hint in vendor.hints(*seen)]
    return [*hidden, *left_out, *_wsl_hints(gpus), *unreached]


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
