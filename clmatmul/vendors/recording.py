"""Reads sensors again and again, in a thread, while a load runs."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

_PAUSE_SECONDS = 0.02
_LONGEST_READ = 2  # seconds


class NoFigure(Exception):
    """The message says why."""


@dataclass(frozen=True, eq=False)
class Sensor:
    name: str
    read: Callable[[], float]  # raises `NoFigure`


class Window(NamedTuple):
    """The part of a run that counts. Its times are `perf_counter`'s, the same in every process."""

    start: float
    end: float
    products: int
    idle_seconds: float  # at most, for which the device may have waited for the host

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Readout(NamedTuple):
    at: float
    value: float


class Recording:
    def __init__(self, sensors: Iterable[Sensor]) -> None:
        self._readings: dict[Sensor, list[Readout]] = {sensor: [] for sensor in sensors}
        self._faults: dict[Sensor, NoFigure] = {}
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._record, daemon=True)

    def __enter__(self) -> "Recording":
        if self._readings:
            self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        if self._readings:
            self._thread.join(_LONGEST_READ)

    def _record(self) -> None:
        self.read_all()
        while not self._stop.wait(_PAUSE_SECONDS):
            self.read_all()

    def read_all(self) -> None:
        for sensor, readings in self._readings.items():
            try:
                value = sensor.read()
            except NoFigure as fault:
                self._faults[sensor] = fault
            else:
                readings.append(Readout(time.perf_counter(), value))

    def of(self, sensor: Sensor) -> list[Readout]:
        """Raises `NoFigure` if any read failed."""
        if sensor in self._faults:
            raise NoFigure(f"{sensor.name} failed: {self._faults[sensor]}")
        return self._readings[sensor][:]
