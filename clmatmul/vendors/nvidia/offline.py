"""Compiles for a card that is not there, with clang and ptxas."""

import re
import shutil
import sysconfig
import tempfile
from pathlib import Path

from clmatmul.compile.offline import (
    HOW_TO_GET_CLANG,
    MissingToolchain,
    clang_path,
    compile_with,
    run_tool,
)
from clmatmul.compile.render import BuildError, Source
from clmatmul.core.description import Description
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.vendor import vendor_of
from clmatmul.vendors.nvidia.chips import capability
from clmatmul.vendors.nvidia.ptx import MARKER, register_cap, retargeted


def ptxas() -> str:
    in_wheels = map(str, Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/ptxas*"))
    if not (found := next(in_wheels, None) or shutil.which("ptxas")):
        raise MissingToolchain("NVIDIA's ptxas", "Install it: pip install nvidia-cuda-nvcc")
    return found


def ptx(
    source: Source, device: Description, work_items: int = 0, stand_ins: str | None = None
) -> str:
    """`work_items` is the work-group's size, if the kernel fixes it, which limits its registers.

    With `stand_ins`, C that the source needs first, the PTX is for tracing and tells its lines.
    """
    clang = clang_path(HOW_TO_GET_CLANG)
    # Later chips run this PTX too, and clang need not know them.
    flags = ["-target", "nvptx64-nvidia-nvcl", f"-march=sm_{min(capability(device) or 80, 90)}"]
    flags += "-Xclang", "-target-feature", "-Xclang", "+ptx84", "-Xclang", "-cl-ext=+cl_khr_fp16"
    flags += "-mllvm", "-disable-machine-sink"  # the driver's compiler leaves additions in place
    flags += ["-gline-directives-only"] * (stand_ins is not None)
    with tempfile.TemporaryDirectory() as folder:
        builtins = Path(folder, "builtins.h")
        rules = vendor_of(device).memory_rules
        joins = bool(rules and rules(device).joins_global)
        text = Source.of("nvidia/builtins", joins_unaligned=joins).render()
        builtins.write_text(text + (stand_ins or ""), encoding="utf-8")
        flags += "-cl-no-stdinc", "-include", "opencl-c-base.h", "-include", str(builtins)
        options = re.sub(r"-cl-nv-\S+( \d+)?", "", source.options)
        try:
            text = compile_with(clang, source, device.architecture or "PTX", flags, options)
        except BuildError as error:
            if name := re.search(r"undeclared identifier '(\w+)'(?!; did)", error.log):
                raise Unsuitable(
                    f"{error}\nIf {name[1]} is a built-in function, it is one that only NVIDIA's "
                    "driver can turn into PTX. That takes an NVIDIA card, and --device"
                ) from None
            raise
    if source.kernel and f".entry {source.kernel}(" not in text:
        raise Error(f"{source.name} has no kernel {source.kernel} for {device.architecture}")
    text = text.replace(", texmode_independent", "")  # in which every read would need a sampler
    cap = register_cap(source.options)
    limits = f"\n.reqntid {work_items}" * bool(work_items) + f"\n.maxnreg {cap}" * bool(cap)
    text = re.sub(r"\.entry [^)]*\)", lambda entry: entry[0] + limits, text)
    return retargeted(text) if MARKER in text else text


def ptxas_log(text: str, architecture: str) -> str:
    # Linking would apply CUDA's limit of 48 KiB for static arrays, which OpenCL's driver does not.
    # sm_90a has no such limit, and needs a whole program to move registers between waves.
    flags = ["-arch=sm_90a"] if "sm_90a" in text else [f"-arch={architecture}", "--compile-only"]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "kernel.ptx")).write_text(text, encoding="utf-8")
        run = run_tool([ptxas(), *flags, "-v", str(path), "-o", str(path.with_suffix(".o"))])
    if run.returncode:
        raise BuildError(f"ptxas could not assemble it for {architecture}", run.stderr.strip())
    return run.stdout + run.stderr
