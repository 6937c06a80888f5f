"""The ceilings that are remembered for a device and driver."""

import os
from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

from clmatmul.core.ceilings import Ceiling, Key, ceilings_of
from clmatmul.core.description import Description
from clmatmul.runtime import slow_fma
from clmatmul.store.cache import Entry
from clmatmul.vendors.cpu import pocl_wheel

# Raise it when a probe changes what it measures, so that old figures are measured again.
FORMAT = 1
_NOISE = 0.95  # of a peak: what another run on an idle device reaches


class CeilingStore:
    def __init__(
        self, device: Description, warn: Callable[[str], None] | None = None, tick_ns: float = 1
    ) -> None:
        self._warn = warn
        self._entry = Entry.of("ceilings", device, FORMAT, warn)
        if tick_ns != 1:  # release 0.1.0 stored rates from such a timer without scaling them
            self._entry = self._entry.part("scaled")
        elif (
            pocl_wheel.drives(device)
            or slow_fma.remembered(device)
            or device.architecture == "gfx950"
        ):
            self._entry = self._entry.part("recompiled")  # and for these, rates of slower code
        self.ceilings = self._entry.read(_parse) or {}

    def update(self, ceilings: Iterable[Ceiling]) -> None:
        """A probe that failed is forgotten, so that the next run tries it again.

        A rate is never lowered: one from a busy device would inflate every later share.
        """
        before, fallen = dict(self.ceilings), []
        for ceiling in ceilings:
            best = (before[ceiling.key].measured or 0) if ceiling.key in before else 0
            if not ceiling.measured:
                self.ceilings.pop(ceiling.key, None)
            elif ceiling.unit == "us" or ceiling.measured >= best:
                self.ceilings[ceiling.key] = ceiling
            elif ceiling.key.kind == "fma" and ceiling.measured < _NOISE * best:
                fallen.append(f"{ceiling.key} at {ceiling.measured / best:.0%}")
        if fallen and self._warn:
            self._warn(
                f"Below the remembered peak: {', '.join(fallen)}. The bench keeps the higher "
                f"figures; if the device is now slower for good, delete {self._entry.path}"
            )
        # Flags such as relaxed maths let a compiler shorten a probe, and must not outlast the run.
        if self.ceilings != before and not os.environ.get("PYOPENCL_BUILD_OPTIONS"):
            self._entry.write([asdict(ceiling) for ceiling in self.ceilings.values()])


def _parse(entries: Any) -> dict[Key, Ceiling]:
    ceilings = ceilings_of({"ceilings": entries})
    if not all(ceiling.measured for ceiling in ceilings.values()):
        raise ValueError("a ceiling has no measured value")
    return ceilings
