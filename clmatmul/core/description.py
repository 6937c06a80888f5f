"""A device as plain data, so that kernels can be chosen and planned without the card."""

import re
from dataclasses import dataclass
from typing import Literal

# As in "AMD Radeon RX 7900 XTX (radeonsi, navi31, LLVM 19.1.7, DRM 3.59, 6.11.0-9-generic)".
MESAS_PARTS = ("LLVM", "ACO", "DRM")
_MESAS_VERSIONS = re.compile(rf"(, | \()({'|'.join(MESAS_PARTS)})\b.*\)$")


def lasting_name(name: str) -> str:
    """The start of a device's name that stays the same when the system is updated."""
    return _MESAS_VERSIONS.sub("", name)


@dataclass(frozen=True)
class ImageLimits:
    """In texels."""

    width: int
    height: int
    buffer: int


@dataclass(frozen=True, kw_only=True)
class Description:
    name: str
    vendor: str
    driver: str
    platform: str
    kind: Literal["gpu", "cpu", "simulator"]
    # Whose OpenCL compiler and GPU this is; a CPU is always "other".
    maker: Literal["nvidia", "amd", "other"]
    architecture: str  # "sm_90", "gfx1100", or "" when the driver does not tell
    pci_address: str | None  # "0000:3b:00": domain, bus and device
    compute_units: int
    clock_mhz: int
    wave: int  # work-items that run in lockstep; 1 on a CPU
    vector_bytes: int  # a CPU's SIMD register; 16 elsewhere
    max_work_group: int
    local_bytes: int
    cache_bytes: int  # as reported, which is often not the last level
    memory_bytes: int
    max_buffer_bytes: int
    float64: bool
    images: ImageLimits | None

    @property
    def capability(self) -> int:
        """NVIDIA's compute capability times ten, and 0 on other devices."""
        return int(self.architecture.removeprefix("sm_")) if self.maker == "nvidia" else 0

    @property
    def lanes(self) -> int:
        """For float32, in one of a GPU's compute units: roughly, and the fewest if not known."""
        return 8 if self.maker == "other" and not self.name.startswith("Apple ") else 128

    @property
    def has_inexact_matrix_cores(self) -> bool:
        """RDNA 3's lose a last bit of each term whose sign is not the sum's, even of whole numbers.

        RDNA 4's are not known to be better.
        """
        return self.architecture.startswith(("gfx11", "gfx12"))

    @property
    def has_fast_float64(self) -> bool:
        """True of the data-centre GPUs; others run float64 at a 16th to a 64th of float32."""
        nvidia = ("sm_60", "sm_70", "sm_80", "sm_90", "sm_100")
        return self.architecture in (*nvidia, "gfx908", "gfx90a", "gfx942", "gfx950")
