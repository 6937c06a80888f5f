"""PoCL's faults, and the assembly in its binaries.

PoCL lists a device wherever it loads, yet aborts the process at the first launch if it cannot
link, or if it compiles for another CPU than its built-ins are for. So where either may happen, a
child process tries one launch first.
"""

import atexit
import functools
import os
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from clmatmul.core.description import Description
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.store.files import check_writable
from clmatmul.vendors.cpu.pocl_wheel import VERSION, as_python

PLATFORM = "Portable Computing Language"
_CPU = 2  # CL_DEVICE_TYPE_CPU
_ELF = b"\x7fELF"

# Its kernel passes the widest vectors to built-ins, as real ones do.
_TRIAL_LAUNCH = """
import resource, sys
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
import pyopencl as cl
platform = next(p for p in cl.get_platforms() if p.version == sys.argv[1])
device = platform.get_devices(cl.device_type.CPU)[0]
{set_up}
context = cl.Context([device])
code = "kernel void trial(global half *x) {{ vstore_half16(vload_half16(0, x) + 1, 0, x); }}"
x = cl.Buffer(context, cl.mem_flags.READ_WRITE, 32)
cl.Program(context, code).build().trial(cl.CommandQueue(context), (1,), (1,), x).wait()
"""


@functools.cache
def provide_cache() -> None:
    """PoCL offers no device if it cannot write its cache, as under a read-only home."""
    if sys.platform != "linux":
        return
    if os.environ.get("POCL_CACHE_DIR") == "":
        del os.environ["POCL_CACHE_DIR"]
        warnings.warn("ignoring POCL_CACHE_DIR: it is empty, and PoCL would abort", stacklevel=1)
    chosen = os.environ.get("POCL_CACHE_DIR")
    folder = Path(chosen) if chosen else user_cache_path("pocl")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        check_writable(folder / "trial")
    except OSError as error:
        if chosen:
            warnings.warn(f"ignoring POCL_CACHE_DIR={chosen}: {error.strerror}", stacklevel=1)
        os.environ["POCL_CACHE_DIR"] = spare = tempfile.mkdtemp(prefix="clmatmul-")
        atexit.register(shutil.rmtree, spare, ignore_errors=True)


def needs_buffers_beside_images(device: Description) -> bool:
    """PoCL 3 crashes if a buffer image is a kernel's only memory object, as it is beside SVM."""
    return device.platform == PLATFORM


def fault(device: Any) -> str | None:
    """Why `device` cannot run kernels, or None. A device that is not in doubt is not tried."""
    version = device.platform.version
    if sys.platform != "linux" or "PoCL" not in version or not device.type & _CPU:
        return None
    # A packaged PoCL depends on what it links with, but still looks for the linker on PATH.
    in_doubt = f"PoCL {VERSION} " in version or not shutil.which("ld")
    return _trial_fault(version) if in_doubt else None


@functools.cache
def _trial_fault(platform_version: str) -> str | None:
    # An empty cache, or a kernel linked on a better day would pass for a working linker.
    with tempfile.TemporaryDirectory(prefix="clmatmul-") as cache:
        trial = subprocess.run(
            [sys.executable, "-c", _TRIAL_LAUNCH.format(set_up=as_python()), platform_version],
            env=os.environ | {"POCL_CACHE_DIR": cache, "PYOPENCL_NO_CACHE": "1"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
    return _explain(trial.stderr) if trial.returncode else None


def _explain(stderr: str) -> str:
    if "linking of kernel" in stderr:
        return "PoCL cannot link kernels without ld on PATH and libc's development files"
    last_line = stderr.strip().rpartition("\n")[2]
    return f"PoCL fails to run a kernel ({last_line or 'no message'})"


def assembly(binary: bytes, device: Description, name: str) -> str:
    if device.platform != PLATFORM or _ELF not in binary:
        raise Unsuitable(f"the driver of {device.name} gives no assembly; --target needs no driver")
    with tempfile.TemporaryDirectory() as folder:  # Windows lets nobody else read an open file
        library = Path(folder, "kernel.so")
        library.write_bytes(binary[binary.index(_ELF) :])  # PoCL's is an archive that holds one
        command = ["objdump", "--disassemble", "--no-show-raw-insn", "-j", ".text", str(library)]
        try:
            listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        except (OSError, subprocess.CalledProcessError) as error:
            raise Error(f"a CPU's assembly needs objdump, of binutils: {error}") from None
    return listing.replace(str(library), name).lstrip()
