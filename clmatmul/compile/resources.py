"""What a built kernel takes of a compute unit, from its compiler's own words."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from clmatmul.core.description import Description
from clmatmul.core.views import ceil_div, round_up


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


class _Multiprocessor(NamedTuple):
    waves: int
    groups: int
    local_kib: int


# By compute capability. All have four register files, each with 512 registers for a lane.
_MULTIPROCESSORS = {
    50: _Multiprocessor(64, 32, 64),
    52: _Multiprocessor(64, 32, 96),
    61: _Multiprocessor(64, 32, 96),
    70: _Multiprocessor(64, 32, 96),
    75: _Multiprocessor(32, 16, 64),
    80: _Multiprocessor(64, 32, 164),
    86: _Multiprocessor(48, 16, 100),
    89: _Multiprocessor(48, 24, 100),
    90: _Multiprocessor(64, 32, 228),
    100: _Multiprocessor(64, 32, 228),
    120: _Multiprocessor(48, 24, 100),
}


def from_ptxas(
    log: str, device: Description, work_items: int, kernel: str = ""
) -> Resources | None:
    """From what `ptxas -v` or the driver's -cl-nv-verbose says, if it says anything."""
    entries = log.split("Compiling entry function ")  # a plain file may have several kernels
    log = next((each for each in entries if each.startswith(f"'{kernel}'")), log)
    if (registers := _number(r"Used (\d+) registers", log)) is None:
        return None
    local_bytes = _number(r"(\d+) bytes smem", log) or 0
    used = Resources(
        local_bytes=local_bytes,
        private_bytes=_number(r"(\d+) bytes stack frame", log) or 0,
        registers=registers,
        spilled_bytes=_number(r"(\d+) bytes spill stores", log),
    )
    if (unit := _MULTIPROCESSORS.get(device.capability)) is None or not work_items:
        return used
    waves = ceil_div(work_items, 32)
    reserved, granule = (1024, 128) if device.capability >= 80 else (0, 256)
    limits = {
        "the chip": min(unit.groups, unit.waves // waves),
        "registers": 4 * (512 // round_up(registers, 8)) // waves,
        "local memory": unit.local_kib * 1024 // round_up(local_bytes + reserved or 1, granule),
    }
    limit = min(limits, key=limits.__getitem__)
    groups = limits[limit]
    occupancy = (
        f"{groups * waves} of {unit.waves} waves on a compute unit, "
        f"in {groups} work-group{'s' * (groups != 1)}; limited by {limit}"
    )
    return replace(used, occupancy=occupancy, groups=groups, waves=groups * waves)


def from_amdgcn(assembly: str) -> Resources:
    """From the notes that clang ends a kernel's assembly with."""
    return Resources(
        local_bytes=_number(r"\.group_segment_fixed_size: (\d+)", assembly) or 0,
        private_bytes=_number(r"\.private_segment_fixed_size: (\d+)", assembly) or 0,
        registers=_number(r"\.vgpr_count: +(\d+)", assembly),
        spilled_bytes=4 * (_number(r"\.vgpr_spill_count: (\d+)", assembly) or 0),
        occupancy=f"{waves} waves on a SIMD" if (waves := amdgcn_waves(assembly)) else None,
    )


def amdgcn_waves(assembly: str) -> int | None:
    return _number(r"; Occupancy: (\d+)", assembly)


def _number(pattern: str, text: str) -> int | None:
    return int(found[1]) if (found := re.search(pattern, text)) else None
