"""Gives timed rows their speed under continuous load, with the power and the clock."""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from clmatmul.core.description import Description
from clmatmul.core.records import Row
from clmatmul.core.verify import Inputs
from clmatmul.measure.load import AFTERWARDS, RAMP_SHARE
from clmatmul.measure.measurement import Measurement, require_right
from clmatmul.measure.stopwatch import warn_of_timings
from clmatmul.results import labels
from clmatmul.vendors.meter import Meter, open_meter
from clmatmul.vendors.recording import NoFigure, Recording, Window

MOST_IDLE = 0.02  # of the window
_SETTLED_SECONDS = 1
_LONGEST_REST = 30


class Sustainer:
    def __init__(self, device: Description, seconds: float, note: Callable[[str], None]) -> None:
        self._device, self._seconds, self._note = device, seconds, note
        self._meter = cache(self._open_meter)

    def run(self, rows: list[Measurement], inputs: Inputs) -> None:
        """Call it after all the rows are timed, so that none is timed in another's heat."""
        if self._seconds < _SETTLED_SECONDS:
            warn_of_timings(
                f"a load of {self._seconds:g} s is too short for the clocks and power to settle"
            )
        for each in rows:
            with each.guarded():
                self._sustain(each, inputs)
        # The next problem's bursts, or the ceilings, follow.
        time.sleep(min(RAMP_SHARE * self._seconds, _LONGEST_REST))

    def _sustain(self, each: Measurement, inputs: Inputs) -> None:
        assert each.gemm is not None
        meter = self._meter(each.gemm.is_on_host or self._device.kind == "cpu")
        product_seconds = statistics.median(timing.seconds for timing in each.timings)
        with Recording(meter.sensors) as recording:
            window, result = each.gemm.sustain(self._seconds, product_seconds)
        require_right(inputs, result, AFTERWARDS)
        if window.idle_seconds > MOST_IDLE * window.seconds:
            warn_of_timings(
                f"{labels.name(each.row)} has no sustained figures for {labels.size(each.row)} "
                f"{each.row.dtype}: the host could not keep the device's queue full. "
                "The product is too short, or the CPU is busy"
            )
            return
        gflops = inputs.problem.flops * window.products / window.seconds / 1e9
        each.row = _metered(replace(each.row, sustained_gflops=gflops), meter, recording, window)

    def _open_meter(self, of_cpu: bool) -> Meter:
        try:
            return open_meter(self._device, of_cpu)
        except NoFigure as reason:
            self._note(f"No watts for {'the CPU' if of_cpu else self._device.name}: {reason}.")
            return Meter()


def _metered(row: Row, meter: Meter, recording: Recording, window: Window) -> Row:
    row = replace(row, running_mhz=meter.mhz(recording, window))
    if not meter.sensors:
        return row
    try:
        watts, name = meter.watts(recording, window)
    except NoFigure as reason:
        warn_of_timings(f"some rows have no watts: {reason}")
        return row
    assert row.sustained_gflops
    return replace(row, watts=watts, meter=name, gflops_per_watt=row.sustained_gflops / watts)
