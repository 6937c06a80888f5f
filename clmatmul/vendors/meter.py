"""Turns a recording into the mean power and clock over a window, or into no figure."""

import statistics
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TypeVar

from clmatmul.core.description import Description
from clmatmul.core.vendor import vendor_of, vendors
from clmatmul.vendors.recording import NoFigure, Readout, Recording, Sensor, Window

Card = TypeVar("Card")

_MOST_WATTS = 5000  # no chip takes so much, so the counter jumped
_LEAST_WATTS = 0.5  # no chip at work takes so little, so the unit is wrong
_FAR = 2.5  # times its limit, or another sensor's figure: no burst or calibration explains that
_LONGEST_STILL = 0.28  # seconds; the slowest counter, NVML's, moves every 0.1
_SHORTEST_SPAN = 0.4  # seconds of readings
_AGREEMENT = 0.05


@dataclass(frozen=True, eq=False)
class EnergyCounter(Sensor):
    """Of joules."""

    wraps_at: float | None = None

    def watts(self, readings: list[Readout], window: Window) -> float:
        """From the moments at which it moved, since its value is stale between them."""
        inside = _between(self, readings, window.start, window.end)
        moves, joules, moved_at = [], 0.0, inside[0].at
        for before, after in pairwise(inside):
            step = after.value - before.value
            if step < 0 and self.wraps_at:
                step += self.wraps_at
            if not 0 <= step <= _MOST_WATTS * (after.at - before.at + _LONGEST_STILL):
                raise NoFigure(f"{self.name} jumped")
            if step:
                joules, moved_at = joules + step, after.at
                moves.append(Readout(after.at, joules))
            elif after.at - moved_at > _LONGEST_STILL:
                raise NoFigure(f"{self.name} stalled")
        # A line through them all, because each was seen a little late.
        times, totals = zip(*_between(self, moves, window.start, window.end), strict=True)
        return statistics.linear_regression(times, totals).slope


@dataclass(frozen=True, eq=False)
class Gauge(Sensor):
    """Of watts or of MHz."""

    averages_over: float = 0  # seconds, so earlier readings still hold a part of the ramp
    steady_for: float = float("inf")  # seconds; a fine gauge that keeps one value longer is stuck
    limit: float | None = None  # the watts to which the card holds itself

    def mean(self, readings: list[Readout], window: Window) -> float:
        inside = _between(self, readings, window.start + self.averages_over, window.end)
        if not all(reading.value > 0 for reading in inside):
            raise NoFigure(f"{self.name} read zero")
        return statistics.fmean(reading.value for reading in inside)

    def watts(self, readings: list[Readout], window: Window) -> float:
        watts = self.mean(readings, window)
        moves = [after.at for before, after in pairwise(readings) if after.value != before.value]
        times = [window.start, *(at for at in moves if window.start < at < window.end), window.end]
        # Any working gauge shows the start of the load.
        if not moves or max(b - a for a, b in pairwise(times)) > self.steady_for:
            raise NoFigure(f"{self.name} stalled")
        highest = max(each.value for each in readings if window.start <= each.at <= window.end)
        if highest > (_FAR * self.limit if self.limit else _MOST_WATTS):
            raise NoFigure(f"{self.name} read {highest:.0f} W")
        return _possible(watts, self.name, self.limit)


@dataclass(frozen=True)
class Meter:
    counters: tuple[EnergyCounter, ...] = ()  # of parts that add up
    power: Gauge | None = None
    clock: Gauge | None = None

    @property
    def sensors(self) -> list[Sensor]:
        return [each for each in (*self.counters, self.power, self.clock) if each]

    def watts(self, recording: Recording, window: Window) -> tuple[float, str]:
        """And the name of the sensor that told."""
        if not self.counters:
            if not self.power:
                raise NoFigure("the device tells neither its energy nor its power")
            return self.power.watts(recording.of(self.power), window), self.power.name
        counted = sum(each.watts(recording.of(each), window) for each in self.counters)
        name, limit = self.counters[0].name, self.power.limit if self.power else None
        gauged = None
        with suppress(NoFigure):
            gauged = self.power.watts(recording.of(self.power), window) if self.power else None
        if not (self.power and gauged) or abs(counted - gauged) <= _AGREEMENT * gauged:
            return _possible(counted, name, limit), name
        if not limit and gauged > _FAR * counted:
            raise NoFigure(f"{self.power.name} read {gauged:.0f} W, and {name} {counted:.0f} W")
        return gauged, self.power.name  # what the maker's own tools show, so it settles a doubt

    def mhz(self, recording: Recording, window: Window) -> float | None:
        with suppress(NoFigure):
            return self.clock.mean(recording.of(self.clock), window) if self.clock else None
        return None


def open_meter(device: Description, of_host: bool = False) -> Meter:
    """It changes no setting. Raises `NoFigure` if there is none to trust."""
    if not (opener := (vendors()["cpu"] if of_host else vendor_of(device)).meter):
        raise NoFigure("clmatmul cannot read the meter of this maker's cards")
    if not (of_host or device.kind == "cpu" or device.pci_address):
        raise NoFigure("the driver does not tell the card's PCI address")
    return opener(device)


def _possible(watts: float, sensor: str, limit: float | None) -> float:
    """Of a mean over a run, which a card keeps near its limit or below."""
    if not _LEAST_WATTS <= watts <= (1.5 * limit if limit else _MOST_WATTS):
        raise NoFigure(f"{sensor} gave {watts:.3g} W, which cannot be")
    return watts


def limit_from(read: Callable[[], float]) -> float | None:
    """Not every card tells its power limit."""
    with suppress(NoFigure):
        return read() or None
    return None


def _between(sensor: Sensor, readings: list[Readout], start: float, end: float) -> list[Readout]:
    inside = [reading for reading in readings if start <= reading.at <= end]
    if not inside or inside[-1].at - inside[0].at < max(
        _SHORTEST_SPAN, (end - start) * 3 / 4 - 0.2
    ):
        raise NoFigure(f"{sensor.name} gave too few readings; try a longer --sustain")
    return inside


def answers(sensor: Sensor) -> bool:
    """Drivers also offer sensors that the device lacks."""
    try:
        sensor.read()
    except NoFigure:
        return False
    return True


def read_number(path: Path, unit: float) -> float:
    """From a file of the kernel's."""
    try:
        return int(path.read_text(encoding="ascii")) * unit
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "not a number"
        raise NoFigure(f"cannot read {path.name}: {cause}") from None


def read_word(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        return path.read_text(encoding="ascii", errors="replace").strip()
    except OSError:
        return ""


def card_at(address: str, cards: Iterable[tuple[tuple[int, ...], Card]], where: str) -> Card:
    """Of cards with their PCI domain, bus and slot. Domain 0 may mean that OpenCL did not tell."""
    domain, *rest = pci_numbers(address)
    found = [card for place, card in cards if [*place[1:]] == rest and domain in (0, place[0])]
    if len(found) != 1:
        raise NoFigure(f"{where} has {len(found) or 'no'} cards that match PCI address {address}")
    return found[0]


def pci_numbers(address: str) -> tuple[int, ...]:
    return tuple(int(part, 16) for part in address.partition(".")[0].split(":"))
