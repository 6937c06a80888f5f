"""What a live driver made of a kernel: its assembly and its resources."""

import subprocess
import tempfile
from pathlib import Path

import pyopencl as cl

from clmatmul.compile.render import Source
from clmatmul.compile.resources import Resources, from_ptxas
from clmatmul.core.description import Description
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.runtime.build import Programs
from clmatmul.vendors.chips import has_amd_driver
from clmatmul.vendors.cpu import pocl

_ELF = b"\x7fELF"


def assembly(programs: Programs, device: Description, source: Source) -> str:
    (binary,) = programs.get(source).binaries
    if device.maker == "nvidia":
        return str(binary.decode().rstrip("\0"))
    if device.platform != pocl.PLATFORM or _ELF not in binary:
        raise Unsuitable(f"the driver of {device.name} gives no assembly; --target needs no driver")
    with tempfile.TemporaryDirectory() as folder:  # Windows lets nobody else read an open file
        library = Path(folder, "kernel.so")
        library.write_bytes(binary[binary.index(_ELF) :])  # PoCL's is an archive that holds one
        command = ["objdump", "--disassemble", "--no-show-raw-insn", "-j", ".text", str(library)]
        try:
            listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        except (OSError, subprocess.CalledProcessError) as error:
            raise Error(f"a CPU's assembly needs objdump, of binutils: {error}") from None
    return listing.replace(str(library), source.name).lstrip()


def resources(
    programs: Programs, device: Description, source: Source, work_items: int
) -> Resources:
    if device.maker == "nvidia":
        log = programs.assembler_log(source)
        if told := from_ptxas(log, device, work_items, source.kernel):
            return told
    kernel, names = programs.kernel(source), cl.kernel_work_group_info
    private_bytes = kernel.get_work_group_info(names.PRIVATE_MEM_SIZE, programs.device)
    return Resources(
        local_bytes=kernel.get_work_group_info(names.LOCAL_MEM_SIZE, programs.device),
        private_bytes=private_bytes,
        # There it is only what did not fit in the registers.
        spilled_bytes=private_bytes if has_amd_driver(device) else None,
    )
