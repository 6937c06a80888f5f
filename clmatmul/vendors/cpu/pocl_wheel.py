"""Mends the PoCL wheel's choice of CPU.

It picks its library of built-ins by the CPU's features, but compiles for the name that its LLVM
gives the CPU. Where the two differ, each built-in is a call (Zen, Alder Lake), a wide vector aborts
the process (Zen 4, later Intel cores), or nothing builds (Zen 5). No option sets the name.
"""

import inspect
from typing import TYPE_CHECKING

from clmatmul.core.description import Description

if TYPE_CHECKING:
    import pyopencl as cl

VERSION = "3.0-rc2"  # pocl-binary-distribution 3.0, which setup.cfg pins


def drives(device: Description) -> bool:
    return device.driver == VERSION


# Scripts carry a copy of this function, so it uses nothing from outside itself.
def match_pocl_to_its_built_ins(platform: "cl.Platform") -> None:
    """Unless the PoCL wheel compiles for the CPU of its built-ins, it is slow or aborts."""
    import ctypes
    from pathlib import Path

    if "PoCL 3.0-rc2  Linux, Release, RELOC, LLVM 14.0.6, SLEEF, DISTRO," not in platform.version:
        return
    names = {
        "avx512vl": b"skylake-avx512", "avx2 fma f16c bmi2": b"haswell", "xop fma4": b"bdver1",
        "avx f16c": b"ivybridge", "avx": b"sandybridge", "sse4_1": b"penryn", "ssse3": b"core2",
    }  # fmt: skip
    flags = set(Path("/proc/cpuinfo").read_bytes().partition(b"\n\n")[0].decode("latin-1").split())
    if name := next((names[needs] for needs in names if flags >= set(needs.split())), None):
        copy = ctypes.CDLL(None).strdup
        copy.restype = ctypes.c_void_p
        for device in platform.get_devices():
            llvm_cpu = device.int_ptr + 640  # the field's place in this one build
            if ctypes.c_char_p.from_address(llvm_cpu).value != name:
                ctypes.c_void_p.from_address(llvm_cpu).value = copy(name)


def as_python() -> str:
    """The same, as statements for a program that has `cl` and a `device`."""
    function = match_pocl_to_its_built_ins
    return f"{inspect.getsource(function)}\n\n{function.__name__}(device.platform)\n"
