"""The ceilings that are remembered for a device and driver."""

import os
from collections.abc import Callable, Iterable
from dataclasses import asdict

from clmatmul.core.ceilings import Ceiling
from clmatmul.core.description import Description
from clmatmul.runtime import slow_fma
from clmatmul.store.ceilings import RECOMPILED, SCALED, entry_of, parse
from clmatmul.vendors.cpu import pocl_wheel

_NOISE = 0.95  # of a peak: what another run on an idle device reaches


class CeilingStore:
    def __init__(
        self, device: Description, warn: Callable[[str], None] | None = None, tick_ns: float = 1
    ) -> None:
        self._warn = warn
        is_recompiled = (
            pocl_wheel.drives(device)
            or slow_fma.remembered(device)
            or device.architecture == "gfx950"
        )
        part = SCALED if tick_ns != 1 else RECOMPILED if is_recompiled else ""
        self._entry = entry_of(device, warn, part)
        self.ceilings = self._entry.read(parse) or {}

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
