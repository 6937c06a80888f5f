"""How to get a missing driver or peer, in the words of the system at hand."""

import platform
import sys
from contextlib import suppress
from typing import NamedTuple

INSTALL_POCL = "apt-get update && apt-get install -y pocl-opencl-icd"


class _Packages(NamedTuple):
    distribution: str
    pocl: str
    clblast: str


# By a name in /etc/os-release.
_LINUX = {
    "debian": _Packages("Debian or Ubuntu", INSTALL_POCL, "apt install libclblast1"),
    "fedora": _Packages("Fedora", "dnf install pocl", "dnf install clblast"),
    "arch": _Packages("Arch", "pacman -S pocl", "pacman -S clblast"),
}


def _packages() -> _Packages:
    with suppress(OSError):
        release = platform.freedesktop_os_release()
        for name in (release["ID"], *release.get("ID_LIKE", "").split()):
            if name in _LINUX:
                return _LINUX[name]
    return _LINUX["debian"]


def for_a_device() -> str:
    if sys.platform == "win32":
        return (
            "Install the graphics driver from NVIDIA, AMD or Intel, which includes OpenCL. "
            "To run on the CPU, install Intel's CPU Runtime for OpenCL."
        )
    if sys.platform == "darwin":
        return (
            "OpenCL is part of macOS, but a virtual machine may have no GPU. "
            "To run on the CPU, install pyopencl and pocl from conda-forge."
        )
    packages = _packages()
    return f"To run on the CPU, as root on {packages.distribution}: {packages.pocl}"


def for_clblast() -> str:
    if sys.platform == "win32":
        return "put the folder of clblast.dll, from CLBlast's releases, on PATH"
    if sys.platform == "darwin":
        return "install the library (brew install clblast)"
    packages = _packages()
    return f"install the library ({packages.distribution}: {packages.clblast})"
