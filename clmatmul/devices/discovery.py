"""List the OpenCL devices, and pick from them by a `--device` value."""

import os
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

import pyopencl as cl

from clmatmul.core.errors import NoDevice
from clmatmul.devices import drivers
from clmatmul.devices.architecture import check_applies
from clmatmul.devices.query import describe, is_integrated, is_layered
from clmatmul.vendors.cpu import pocl

_KIND_ORDER = ("gpu", "cpu", "simulator")


class _BadChoice(Exception):
    """A part of a device spec matches nothing, or too much."""


def list_devices() -> list[cl.Device]:
    """Every device that can run kernels, once: cards, integrated GPUs, CPUs, then simulators."""
    return list(_usable_devices())


def select_devices(spec: str | int | None = None) -> list[cl.Device]:
    """The devices meant by `0`, `0,1`, `all`, `platform:device` or part of a name."""
    check_applies(describe(d) for each in drivers.platforms() for d in drivers.devices_of(each))
    origin = f"device {spec!r}"
    if spec is None and (context := os.environ.get("PYOPENCL_CTX")):
        origin = f"PYOPENCL_CTX={context}"
        spec = context if ":" in context else f"{context}:"  # a lone value is a platform there
    elif spec is None:
        spec = 0
    try:
        chosen = _select(str(spec).strip().lower())
    except _BadChoice as cause:
        listing = (f"  {i}: {describe(device).name}" for i, device in enumerate(list_devices()))
        raise ValueError("\n".join([f"{origin}: {cause}. The devices are:", *listing])) from None
    for device in chosen:
        if fault := drivers.shortcoming(device):
            raise NoDevice(f"Cannot use {describe(device).name}: {fault}.")
        if fault := pocl.fault(device):
            raise _no_device(f"Cannot use {describe(device).name}: {fault}.")
    return list(dict.fromkeys(chosen))


def _usable_devices() -> Iterator[cl.Device]:
    """Lazy, so that choosing a GPU never pays for a trial launch on PoCL."""
    found = False
    cause = "no OpenCL driver offers one"
    for twins in _twins_in_order():
        for device in twins:
            if fault := _fault(device):
                cause = fault
            else:
                found = True
                yield device
                break
    if not found:
        raise _no_device(f"No device can run kernels: {cause}.")


def _no_device(problem: str) -> NoDevice:
    return NoDevice(f"{problem} {drivers.remedy()}")


def _fault(device: cl.Device) -> str | None:
    return drivers.shortcoming(device) or pocl.fault(device)


def _twins_in_order() -> list[list[cl.Device]]:
    """For each distinct device, every listing of it, the newest driver first."""
    twins: dict[Hashable, list[cl.Device]] = {}
    for platform in drivers.platforms():
        seen: Counter[Hashable] = Counter()  # partitions of one card differ only in their order
        for device in drivers.devices_of(platform):
            seen[identity := _identity(device)] += 1
            twins.setdefault((identity, seen[identity]), []).append(device)
    groups = [sorted(group, key=_driver_version, reverse=True) for group in twins.values()]
    # A layer tells neither a card's address nor always the same name, so the vendor has to do.
    natively = {
        device.vendor_id
        for device, *_ in groups
        if describe(device).kind == "gpu" and not (is_layered(device) or _fault(device))
    }
    kept = (each for each in groups if not (is_layered(each[0]) and each[0].vendor_id in natively))
    return sorted(kept, key=lambda group: _rank(group[0]))


def _identity(device: cl.Device) -> Hashable:
    facts = describe(device)
    if facts.kind == "cpu":  # each PoCL release spells the CPU's name its own way
        return facts.platform
    return facts.platform, facts.name, facts.pci_address


def _driver_version(device: cl.Device) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", device.driver_version)]


def _rank(device: cl.Device) -> tuple[int, bool, bool, bool, str, str]:
    """The loader's order of platforms follows a directory listing, so it is not relied on."""
    facts = describe(device)
    return (
        _KIND_ORDER.index(facts.kind),
        facts.kind == "gpu" and is_integrated(device),
        is_layered(device),
        facts.maker == "other",
        facts.platform,
        facts.pci_address or "",
    )


def _select(spec: str) -> list[cl.Device]:
    if spec == "all":
        return list_devices()
    # AMD's names hold colons under ROCm and commas under Rusticl.
    if re.search("[a-z]", spec) and any(_named(spec, twins) for twins in _twins_in_order()):
        return [_listed_device(spec)]
    if ":" in spec:
        platform_part, _, device_parts = spec.partition(":")
        devices = drivers.devices_of(_platform(platform_part.strip() or "0"))
        return [_device_among(part.strip() or "0", devices) for part in device_parts.split(",")]
    return [_listed_device(part.strip()) for part in spec.split(",")]


def _listed_device(part: str) -> cl.Device:
    if _is_index(part):
        for device in islice(_usable_devices(), int(part), None):
            return device
        raise _BadChoice(f"there is no device {part}")
    groups = [twins for twins in _twins_in_order() if _named(part, twins)]
    # One that cannot run is chosen only if it is alone, so that the reason is told.
    groups = [twins for twins in groups if not drivers.shortcoming(twins[0])] or groups
    _require_one(groups, part, "device")
    return next((device for device in groups[0] if not _fault(device)), groups[0][0])


def _platform(part: str) -> cl.Platform:
    platforms = drivers.platforms()
    if _is_index(part):
        if int(part) >= len(platforms):
            raise _BadChoice(f"there is no platform {part}")
        return platforms[int(part)]
    matches = [platform for platform in platforms if part in platform.name.lower()]
    if len(matches) > 1:  # drop those that are empty, or repeat another's devices
        matches = list(dict.fromkeys(d.platform for d in list_devices() if d.platform in matches))
    _require_one(matches, part, "platform")
    return matches[0]


def _device_among(part: str, devices: list[cl.Device]) -> cl.Device:
    if _is_index(part):
        if int(part) >= len(devices):
            raise _BadChoice(f"that platform has no device {part}")
        return devices[int(part)]
    matches = _named(part, devices)
    _require_one(matches, part, "device")
    return matches[0]


def _is_index(part: str) -> bool:
    """Longer numbers are model names. Short ones never are, or `1` would pick an H100."""
    return re.fullmatch("[0-9]{1,2}", part) is not None


def _named(part: str, devices: list[cl.Device]) -> list[cl.Device]:
    return [d for d in devices if part in d.name.lower() or part in describe(d).name.lower()]


def _require_one(matches: Sequence[object], part: str, noun: str) -> None:
    if not part:
        raise _BadChoice("an index or a name is missing")
    if not matches:
        raise _BadChoice(f"no {noun} has {part!r} in its name")
    if len(matches) > 1:
        raise _BadChoice(f"{len(matches)} {noun}s have {part!r} in their names; give an index")
