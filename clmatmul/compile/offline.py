"""Compiles for a card that is not there: clang, with ROCm's device libraries or NVIDIA's ptxas."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from clmatmul.compile.render import BuildError, Source
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.vendors.nvidia.ptx import MARKER, register_cap, retargeted

SECONDS = 300

_CLANGS = ("clang-22", "clang-21", "clang-20", "clang-19", "amdclang", "clang")
_HOW_TO_GET = (
    "Install ROCm, or clang 19 or later (apt-get install clang-19) and the device libraries "
    "(conda create -p FOLDER -c conda-forge --no-deps rocm-device-libs=6.4.3, "
    "then export ROCM_PATH=FOLDER)."
)


class MissingToolchain(Error):
    def __init__(self, what: str, remedy: str = _HOW_TO_GET) -> None:
        super().__init__(f"compiling without the card needs {what}. {remedy}")


def _rocm() -> Path:
    return Path(os.environ.get("ROCM_PATH") or "/opt/rocm")


def _clang(remedy: str = _HOW_TO_GET) -> str:
    clangs = (f"{_rocm()}/llvm/bin/clang", *_CLANGS)
    if not (clang := next(filter(None, map(shutil.which, clangs)), None)):
        raise MissingToolchain(f"clang, which is neither on PATH nor in {_rocm()}/llvm/bin", remedy)
    return clang


def toolchain() -> tuple[str, Path]:
    """For AMD: clang, and the folder of the device libraries."""
    clang = _clang()
    for prefix in _rocm(), Path(clang).parent.parent:
        for folder in prefix / "amdgcn/bitcode", prefix / "amd/instructiongcn/bitcode":
            if (folder / "opencl.bc").is_file():
                return clang, folder
    raise MissingToolchain(f"the ROCm device libraries, which are not in {_rocm()}")


def ptxas() -> str:
    in_wheels = map(str, Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/ptxas*"))
    if not (found := next(in_wheels, None) or shutil.which("ptxas")):
        raise MissingToolchain("NVIDIA's ptxas", "Install it: pip install nvidia-cuda-nvcc")
    return found


def ptx(source: Source, capability: int, work_items: int = 0) -> str:
    """`work_items` is the work-group's size, if the kernel fixes it, which limits its registers."""
    clang = _clang("Install clang 19 or later (apt-get install clang-19).")
    # Later chips run this PTX too, and clang need not know them.
    flags = ["-target", "nvptx64-nvidia-nvcl", f"-march=sm_{min(capability, 90)}"]
    flags += "-Xclang", "-target-feature", "-Xclang", "+ptx84", "-Xclang", "-cl-ext=+cl_khr_fp16"
    flags += "-mllvm", "-disable-machine-sink"  # the driver's compiler leaves additions in place
    with tempfile.TemporaryDirectory() as folder:
        builtins = Path(folder, "builtins.h")
        builtins.write_text(Source.of("nvidia/builtins").render(), encoding="utf-8")
        flags += "-cl-no-stdinc", "-include", "opencl-c-base.h", "-include", str(builtins)
        options = re.sub(r"-cl-nv-\S+( \d+)?", "", source.options)
        try:
            text = _compile(clang, source, f"sm_{capability}", flags, options)
        except BuildError as error:
            if name := re.search(r"undeclared identifier '(\w+)'(?!; did)", error.log):
                raise Unsuitable(
                    f"{error}\nIf {name[1]} is a built-in function, only NVIDIA's driver has it: "
                    "run this on the card, with --device"
                ) from None
            raise
    if source.kernel and f".entry {source.kernel}(" not in text:
        raise Error(f"{source.name} has no kernel {source.kernel} for sm_{capability}")
    text = text.replace(", texmode_independent", "")  # in which every read would need a sampler
    cap = register_cap(source.options)
    limits = f"\n.reqntid {work_items}" * bool(work_items) + f"\n.maxnreg {cap}" * bool(cap)
    text = re.sub(r"\.entry [^)]*\)", lambda entry: entry[0] + limits, text)
    return retargeted(text) if MARKER in text else text


def ptxas_log(text: str, capability: int) -> str:
    # Linking would apply CUDA's limit of 48 KiB for static arrays, which OpenCL's driver does not.
    # sm_90a has no such limit, and needs a whole program to move registers between waves.
    flags = ["-arch=sm_90a"] if "sm_90a" in text else [f"-arch=sm_{capability}", "--compile-only"]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "kernel.ptx")).write_text(text, encoding="utf-8")
        run = _run([ptxas(), *flags, "-v", str(path), "-o", str(path.with_suffix(".o"))])
    if run.returncode:
        raise BuildError(f"ptxas could not assemble it for sm_{capability}", run.stderr.strip())
    return run.stdout + run.stderr


def _run(command: list[str], text: str = "") -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, input=text, capture_output=True, check=False, timeout=SECONDS,
            encoding="utf-8", errors="replace",
        )  # fmt: skip
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Error(f"could not run {command[0]}: {error}") from None


def _compile(clang: str, source: Source, architecture: str, flags: list[str], options: str) -> str:
    try:
        flags = [*flags, "-O3", *shlex.split(options)]
    except ValueError as error:
        raise Error(f"cannot read the build options: {error}") from None
    run = _run([clang, "-x", "cl", "-cl-std=CL1.2", *flags, "-S", "-o", "-", "-"], source.render())
    if "invalid target ID" in run.stderr:
        lack = f"a clang that knows {architecture}, and {clang} does not"
        raise MissingToolchain(lack, "Install a newer clang or ROCm.")
    if run.returncode:
        what = f"{clang} could not compile {source.name} for {architecture}"
        raise BuildError(what, source.traced(run.stderr).strip())
    return run.stdout


def assembly(source: Source, architecture: str) -> str:
    """For AMD, with the device libraries linked in, as ROCm's driver builds it."""
    clang, libraries = toolchain()
    flags = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={architecture}"]
    flags.append(f"--rocm-device-lib-path={libraries}")
    listing = _compile(clang, source, architecture, flags, source.options)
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
