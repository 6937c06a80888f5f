"""Gives a row its kernel's registers, spills and waves, which may explain why it is slow."""

from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import pyopencl as cl

from clmatmul.compile.resources import Resources
from clmatmul.core.description import Description
from clmatmul.core.errors import Error
from clmatmul.core.records import AUTO
from clmatmul.core.vendor import vendor_of
from clmatmul.measure.gemm import StrategyGemm
from clmatmul.measure.measurement import Measurement
from clmatmul.own.checks.isolated import IsolatedGemm
from clmatmul.plan.launches import Launch, LocalMemory
from clmatmul.runtime.session import Session


class Occupancy:
    def __init__(self, session: Session) -> None:
        self._device = session.device
        ask = vendor_of(session.device).resources
        self._resources = cache(partial(ask, session.programs)) if ask else None

    def add_to(self, each: Measurement) -> None:
        """Not for `auto`, whose suites build many kernels."""
        gemm = each.gemm
        if each.row.strategy == AUTO or not self._resources:
            return
        if not isinstance(gemm, StrategyGemm | IsolatedGemm):
            return
        launch = next(launch for launch in gemm.plan.launches if launch.product)
        with suppress(Error, cl.Error):
            used = self._resources(launch.source, launch.work_items)
            waves = used.waves if _fills(launch, used, self._device) else None
            each.row = replace(
                each.row, registers=used.registers, spilled_bytes=used.spilled_bytes, waves=waves
            )


def _fills(launch: Launch, used: Resources, device: Description) -> bool:
    """Whether the compiler saw all that a work-group takes, and there are more than can fit."""
    is_dynamic = any(isinstance(each, LocalMemory) for each in launch.arguments.values())
    if is_dynamic or not (used.groups and launch.grid.local_size):
        return False
    return launch.groups >= used.groups * device.compute_units
