"""What a built kernel takes of a compute unit, from its compiler's own words."""

import re
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Resources:
    """None is what the compiler does not tell. Registers have 32 bits."""

    local_bytes: int  # of a work-group; all else is of one work-item
    private_bytes: int  # in memory: spills, and arrays that could not stay in registers
    registers: int | None = None
    spilled_bytes: int | None = None
    occupancy: str | None = None
    groups: int | None = None  # that fit on a compute unit
    waves: int | None = None  # in those


def number_in(pattern: str, text: str) -> int | None:
    return int(found[1]) if (found := re.search(pattern, text)) else None
