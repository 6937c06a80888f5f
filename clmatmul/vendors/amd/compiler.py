"""A kernel's assembly and resources, from clang and ROCm's device libraries."""

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from clmatmul.compile.offline import MissingToolchain, clang_path, compile_with, rocm_folder
from clmatmul.compile.render import Source
from clmatmul.compile.resources import Resources, number_in
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.vendors.amd.driver import is_amds_own

if TYPE_CHECKING:
    from clmatmul.runtime.build import Programs

_HOW_TO_GET = (
    "Install ROCm, or clang 19 or later (apt-get install clang-19) and the device libraries "
    "(conda create -p FOLDER -c conda-forge --no-deps rocm-device-libs=6.4.3, "
    "then export ROCM_PATH=FOLDER)."
)


def toolchain() -> tuple[str, Path]:
    """Clang, and the folder of the device libraries."""
    clang = clang_path(_HOW_TO_GET)
    for prefix in rocm_folder(), Path(clang).parent.parent:
        for folder in prefix / "amdgcn/bitcode", prefix / "lib/amdgcn/bitcode":
            if (folder / "opencl.bc").is_file():
                return clang, folder
    raise MissingToolchain(
        f"the ROCm device libraries, which are not in {rocm_folder()}", _HOW_TO_GET
    )


def assembly(source: Source, architecture: str) -> str:
    """With the device libraries linked in, as ROCm's driver builds it."""
    if not architecture:
        raise Unsuitable("the driver does not tell which chip this is: use --target")
    clang, libraries = toolchain()
    flags = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={architecture}"]
    flags.append(f"--rocm-device-lib-path={libraries}")
    listing = compile_with(clang, source, architecture, flags, source.options)
    listing = _without_other_kernels(listing, source.kernel) if source.kernel else listing
    if (kernels := listing.count(".amdhsa_kernel ")) != 1:
        if source.kernel:
            raise Error(f"{source.name} has no kernel {source.kernel} for {architecture}")
        raise Error(f"{source.name} must have one kernel, and its assembly has {kernels}")
    return listing


def _without_other_kernels(listing: str, name: str) -> str:
    """Each has its code, and an entry in the notes at the end."""
    starts = r"(?m)^(?=.*; -- Begin function |\t\.amdgpu_metadata|  - \.|amdhsa\.target)"
    other = re.compile(rf"(\.amdhsa_kernel |\.symbol: +)(?!{name}\b)\w")
    return "".join(part for part in re.split(starts, listing) if not other.search(part))


def from_amdgcn(assembly: str) -> Resources:
    """From the notes that clang ends a kernel's assembly with."""
    return Resources(
        local_bytes=number_in(r"\.group_segment_fixed_size: (\d+)", assembly) or 0,
        private_bytes=number_in(r"\.private_segment_fixed_size: (\d+)", assembly) or 0,
        registers=number_in(r"\.vgpr_count: +(\d+)", assembly),
        spilled_bytes=4 * (number_in(r"\.vgpr_spill_count: (\d+)", assembly) or 0),
        occupancy=f"{waves} waves on a SIMD" if (waves := amdgcn_waves(assembly)) else None,
    )


def amdgcn_waves(assembly: str) -> int | None:
    return number_in(r"; Occupancy: (\d+)", assembly)


def of_built(programs: "Programs", source: Source, work_items: int) -> Resources:
    """With AMD's own driver, private memory is only what did not fit in the registers."""
    told = programs.resources(source)
    is_spill = is_amds_own(programs.description)
    return replace(told, spilled_bytes=told.private_bytes) if is_spill else told
