"""CLMATMUL_ARCHITECTURE, with which a device is taken for another chip."""

import os
from collections.abc import Iterable
from dataclasses import replace

from clmatmul.core.description import Description
from clmatmul.core.errors import NoDevice
from clmatmul.core.vendor import vendor_of
from clmatmul.devices.targets import CHIPS

VARIABLE = "CLMATMUL_ARCHITECTURE"
GENERIC = "generic"  # a device that nobody knows


def _wanted() -> str:
    name = os.environ.get(VARIABLE, "").strip().lower()
    if name not in ("", GENERIC, *CHIPS):
        raise NoDevice(f"{VARIABLE} must be {GENERIC} or one of {', '.join(CHIPS)}, not {name!r}.")
    return name


def as_wanted(device: Description) -> Description:
    """A chip's name applies only to its maker's GPUs, since a machine may have several kinds."""
    name = _wanted()
    maker = CHIPS[name].maker if name in CHIPS else "other"
    if name in ("", device.architecture) or maker not in ("other", device.maker):
        return device
    return replace(
        device,
        name=f"{device.name} (as {name})",  # so that no table mixes it up with the device itself
        maker=maker,
        architecture=name,
        reported_architecture=device.architecture,
    )


def check_applies(devices: Iterable[Description]) -> None:
    if (name := _wanted()) in CHIPS and not any(each.architecture == name for each in devices):
        maker = vendor_of(CHIPS[name]).title
        raise NoDevice(f"{VARIABLE} is {name}, which needs a GPU from {maker}, and there is none.")
