"""`python as_another_cpu.py NAME LIBRARY FOLDER CODE`: runs CODE as if the PoCL wheel's LLVM took
the CPU for NAME, and the CPU had only the features of that library of built-ins."""

import ctypes
import shutil
import sys
from pathlib import Path

import pocl_binary_distribution
import pyopencl as cl

# The CPU's flags, and its floats in a vector.
LIBRARIES = {
    "avx512": ("ssse3 sse4_1 avx f16c avx2 fma bmi2 avx512vl", 16),
    "avx2": ("ssse3 sse4_1 avx f16c avx2 fma bmi2", 8),
    "avx": ("ssse3 sse4_1 avx", 8),
    "sse41": ("ssse3 sse4_1", 4),
}


def load_wheel_with(library, folder):
    """PoCL finds its libraries beside the path that it was loaded by."""
    for package in cl, pocl_binary_distribution:
        own = Path(package.__file__).with_name(".libs")
        copy = folder / package.__name__ / ".libs"
        shutil.copytree(own, copy, copy_function=lambda file, link: Path(link).symlink_to(file))
    wanted = next(own.rglob(f"*-{library}.bc"))
    for link in list(copy.rglob("*.bc")):
        link.unlink()
        link.symlink_to(wanted)
    ctypes.CDLL(next(folder.glob("pyopencl/.libs/libpocl*")))


if __name__ == "__main__":
    name, library, folder, code = sys.argv[1:]
    flags, width = LIBRARIES[library]
    load_wheel_with(library, Path(folder))
    (device,) = cl.get_platforms()[0].get_devices()
    misread = ctypes.create_string_buffer(name.encode())
    ctypes.c_void_p.from_address(device.int_ptr + 640).value = ctypes.addressof(misread)
    cl.Device.native_vector_width_float = width
    read = Path.read_bytes
    Path.read_bytes = lambda path: flags.encode() if path.name == "cpuinfo" else read(path)
    exec(code, {"__name__": "__main__"})
