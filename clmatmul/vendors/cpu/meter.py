"""A CPU's meter: the RAPL energy counters of Intel and AMD, in the files of Linux's powercap."""

import re
from functools import partial
from pathlib import Path

from clmatmul.core.description import Description
from clmatmul.vendors.meter import EnergyCounter, Meter, read_number, read_word
from clmatmul.vendors.recording import NoFigure

POWERCAP = Path("/sys/class/powercap")


def open_meter(device: Description) -> Meter:
    # Not intel-rapl-mmio, which repeats a package, nor its cores, nor psys, which contains it.
    zones = {read_word(zone / "name"): zone for zone in POWERCAP.glob("intel-rapl:*")}
    if any("-die-" in name for name in zones):
        raise NoFigure("RAPL lists dies, and on some CPUs each of them repeats its whole package")
    packages = [zone for name, zone in zones.items() if re.fullmatch(r"package-\d+", name)]
    if not packages:
        raise NoFigure("this system offers no RAPL counters")
    return Meter(tuple(map(_counter, packages)))


def _counter(zone: Path) -> EnergyCounter:
    read = partial(read_number, zone / "energy_uj", 1e-6)
    read()  # most systems let only root do so
    return EnergyCounter(
        "RAPL's package counter", read, read_number(zone / "max_energy_range_uj", 1e-6)
    )
