"""What a kernel takes of a multiprocessor, in the words of NVIDIA's assembler."""

import uuid
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from clmatmul.compile.render import Source
from clmatmul.compile.resources import Resources, number_in
from clmatmul.core.description import Description
from clmatmul.core.views import ceil_div, round_up
from clmatmul.vendors.nvidia.chips import capability
from clmatmul.vendors.nvidia.offline import ptxas_log

if TYPE_CHECKING:
    from clmatmul.runtime.build import Programs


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
    121: _Multiprocessor(48, 24, 100),
}


def from_ptxas(
    log: str, device: Description, work_items: int, kernel: str = ""
) -> Resources | None:
    """From what `ptxas -v` or the driver's -cl-nv-verbose says, if it says anything."""
    entries = log.split("Compiling entry function ")  # a plain file may have several kernels
    log = next((each for each in entries if each.startswith(f"'{kernel}'")), log)
    if (registers := number_in(r"Used (\d+) registers", log)) is None:
        return None
    local_bytes = number_in(r"(\d+) bytes smem", log) or 0
    used = Resources(
        local_bytes=local_bytes,
        private_bytes=number_in(r"(\d+) bytes stack frame", log) or 0,
        registers=registers,
        spilled_bytes=number_in(r"(\d+) bytes spill stores", log),
    )
    chip = capability(replace(device, architecture=device.true_architecture))
    if (unit := _MULTIPROCESSORS.get(chip)) is None or not work_items:
        return used
    waves = ceil_div(work_items, 32)
    reserved, granule = (1024, 128) if chip >= 80 else (0, 256)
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


def of_built(programs: "Programs", source: Source, work_items: int) -> Resources:
    """The driver's cache keeps no log, so this assembles PTX that it has never seen."""
    unseen = programs.binary(source).rstrip(b"\0") + f"// {uuid.uuid4()}\n".encode()
    log = programs.log_of(replace(source, options=f"{source.options} -cl-nv-verbose"), unseen)
    told = from_ptxas(log, programs.description, work_items, source.kernel)
    return told or programs.resources(source)


def of_ptx(ptx: str, source: Source, device: Description, work_items: int) -> Resources:
    told = from_ptxas(ptxas_log(ptx, device.architecture), device, work_items, source.kernel)
    assert told
    return told
