"""Where a device's measured ceilings are kept."""

from collections.abc import Callable
from typing import Any

from clmatmul.core.ceilings import Ceiling, Key, ceilings_of
from clmatmul.core.description import Description
from clmatmul.store.cache import Entry

# Raise it when a probe changes what it measures, so that old figures are measured again.
FORMAT = 1
# Release 0.1.0 did not scale the rates of some timers, and on some devices ran slower code.
SCALED, RECOMPILED = "scaled", "recompiled"


def entry_of(device: Description, warn: Callable[[str], None] | None, part: str = "") -> Entry:
    entry = Entry.of("ceilings", device, FORMAT, warn)
    return entry.part(part) if part else entry


def parse(entries: Any) -> dict[Key, Ceiling]:
    ceilings = ceilings_of({"ceilings": entries})
    if not all(ceiling.measured for ceiling in ceilings.values()):
        raise ValueError("a ceiling has no measured value")
    return ceilings


def measured_rates(device: Description) -> dict[Key, float]:
    """To choose by. A damaged file is reported when the bench reads it for its shares."""
    entries = (entry_of(device, lambda message: None, part) for part in (SCALED, RECOMPILED, ""))
    found = next(filter(None, (each.read(parse) for each in entries)), {})
    return {key: ceiling.measured for key, ceiling in found.items() if ceiling.measured}
