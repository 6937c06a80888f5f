"""An NVIDIA card's meter, through the library that nvidia-smi uses."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from clmatmul.core.description import Description
from clmatmul.vendors.meter import EnergyCounter, Gauge, Meter, answers, card_at, limit_from
from clmatmul.vendors.recording import NoFigure


def open_meter(device: Description) -> Meter:
    try:
        nvml = importlib.import_module("pynvml")
    except ImportError:
        raise NoFigure("it needs NVIDIA's package (pip install nvidia-ml-py)") from None
    try:
        nvml.nvmlInit()  # it counts its calls, and ends with the process
        card = card_at(device.pci_address or "", _cards(nvml), "NVML")
        with suppress(nvml.NVMLError_NotSupported, nvml.NVMLError_FunctionNotFound):
            if nvml.nvmlDeviceGetMigMode(card)[0] == nvml.NVML_DEVICE_MIG_ENABLE:
                raise NoFigure("it is a MIG slice, and the meter is that of the whole card")
    except nvml.NVMLError as error:
        raise NoFigure(f"NVML: {error}") from None

    def reader(function: Callable[..., int], unit: float, *arguments: int) -> Callable[[], float]:
        def read() -> float:
            try:
                return function(card, *arguments) * unit
            except nvml.NVMLError as error:
                raise NoFigure(str(error)) from None

        return read

    energy = EnergyCounter(
        "NVML's energy counter", reader(nvml.nvmlDeviceGetTotalEnergyConsumption, 1e-3)
    )
    milliwatts = reader(nvml.nvmlDeviceGetPowerUsage, 1e-3)
    limit = limit_from(reader(nvml.nvmlDeviceGetEnforcedPowerLimit, 1e-3))
    power = Gauge("NVML's power reading", milliwatts, averages_over=1, steady_for=1.2, limit=limit)
    clock = Gauge("NVML's clock", reader(nvml.nvmlDeviceGetClockInfo, 1, nvml.NVML_CLOCK_SM))
    return Meter(
        (energy,) if answers(energy) and energy.read() else (),
        power if answers(power) else None,
        clock if answers(clock) else None,
    )


def _cards(nvml: Any) -> Iterator[tuple[tuple[int, ...], Any]]:
    for index in range(nvml.nvmlDeviceGetCount()):
        with suppress(nvml.NVMLError_NoPermission):  # another job's card, on a cluster
            card = nvml.nvmlDeviceGetHandleByIndex(index)
            pci = nvml.nvmlDeviceGetPciInfo(card)
            yield (pci.domain, pci.bus, pci.device), card
