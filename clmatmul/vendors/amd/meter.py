"""An AMD card's meter, in the files of Linux's amdgpu driver.

Their names and units are from the section "hwmon" of the kernel's amdgpu documentation.
"""

from functools import partial
from pathlib import Path

from clmatmul.core.description import Description
from clmatmul.vendors import meter
from clmatmul.vendors.meter import Gauge, Meter, card_at, pci_numbers, read_number, read_word
from clmatmul.vendors.recording import NoFigure

PCI_DEVICES = Path("/sys/bus/pci/devices")
# A chip has one or both. The length of the average is not documented, so a long one is assumed.
_POWER_FILES = {"power1_average": 1, "power1_input": 0}


def open_meter(device: Description) -> Meter:
    if not PCI_DEVICES.is_dir():
        raise NoFigure("an AMD card's meter can be read only on Linux")
    cards = (
        (pci_numbers(folder.parents[1].name), folder)
        for folder in PCI_DEVICES.glob("*/hwmon/hwmon*")
        if read_word(folder / "name") == "amdgpu"
    )
    folder = card_at(device.pci_address or "", cards, "the amdgpu driver")
    if read_word(folder.parents[1] / "current_compute_partition") not in ("", "SPX", "UNKNOWN"):
        raise NoFigure("it is a partition, and the meter is that of the whole card")
    is_apu = (folder / "in1_input").exists()  # the voltage of a north bridge
    scope = ", which includes the CPU" * is_apu
    limit = None if is_apu else meter.limit_from(partial(read_number, folder / "power1_cap", 1e-6))
    powers = (
        Gauge(
            f"amdgpu's {file}{scope}",
            partial(read_number, folder / file, 1e-6),
            seconds,
            limit=limit,
        )
        for file, seconds in _POWER_FILES.items()
    )
    clock = Gauge("amdgpu's freq1_input", partial(read_number, folder / "freq1_input", 1e-6))
    return Meter((), next(filter(meter.answers, powers), None), clock)
