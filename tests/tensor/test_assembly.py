"""NVIDIA's assembler accepts the built-in kernels. clang stands in for the driver's front end."""

import re
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from exact_products import Case
from matrix_cores import SM_80, SM_86, SM_89, SM_90, default, named, shape
from model.launch import CLANG, WITH_BUILTINS

from clmatmul.compile.retarget import retargeted
from clmatmul.precisions import (
    BFLOAT16,
    FLOAT8_E4M3,
    FLOAT8_E5M2,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    TF32,
)
from clmatmul.problem import Problem
from clmatmul.strategies.emulated import Emulated


@pytest.fixture(scope="session")
def ptxas(require):
    in_wheel = Path(sysconfig.get_path("purelib")).glob("nvidia/*/bin/ptxas")
    found = next(in_wheel, None) or shutil.which("ptxas")
    require(found, "ptxas (pip install nvidia-cuda-nvcc)")
    require(shutil.which(CLANG), CLANG)
    return found


def run(*command, code=None):
    done = subprocess.run(command, input=code, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("variant", "size", "trans", "split_k", "opcode"),
    [
        ((SM_90, "wgmma", FLOAT16), 512, "NN", 1, "m64n256k16.f32.f16.f16"),
        ((SM_90, "wgmma", BFLOAT16), 511, "TT", 1, "m64n256k16.f32.bf16.bf16"),
        ((SM_90, "wgmma", TF32), 512, "NT", 2, "m64n256k8.f32.tf32.tf32"),
        ((SM_90, "mma", FLOAT64), 512, "NN", 1, "m16n8k8.row.col.f64"),
        ((SM_80, "mma", FLOAT64), 512, "TT", 2, "m8n8k4.row.col.f64"),
        ((SM_80, "mma", FLOAT16), 512, "NN", 1, "m16n8k16.row.col.f32.f16"),
        ((SM_86, "mma", BFLOAT16), 512, "TT", 1, "m16n8k16.row.col.f32.bf16"),
        ((SM_86, "mma", TF32), 512, "NN", 1, "m16n8k8.row.col.f32.tf32"),
        ((SM_90, "wgmma", INT8), 512, "NT", 1, "m64n256k32.s32.s8.s8"),
        ((SM_90, "wgmma", FLOAT8_E4M3), 512, "NT", 2, "m64n128k32.f32.e4m3.e4m3"),
        ((SM_86, "mma", INT8), 512, "NN", 1, "m16n8k32.row.col.s32.s8"),
        ((SM_89, "mma", FLOAT8_E5M2), 512, "NT", 1, "m16n8k32.row.col.f32.e5m2"),
    ],
    ids=lambda value: named(value) if isinstance(value, tuple) else None,
)
@pytest.mark.slow
def test_the_default_assembles(ptxas, tmp_path, variant, size, trans, split_k, opcode):
    problem = Problem(size, size, size, variant[2], trans=trans)
    assert_it_assembles(ptxas, tmp_path, Case(default(variant, split_k=split_k), problem), opcode)


@pytest.mark.parametrize(
    ("card", "precision", "opcode"),
    [
        (SM_90, FLOAT32, "m64n128k16.f32.f16.f16"),
        (SM_90, FLOAT64, "m64n256k32.s32.s8.s8"),
        (SM_86, FLOAT32, "m16n8k16.row.col.f32.f16"),
        (SM_89, FLOAT64, "m16n8k32.row.col.s32.s8"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
@pytest.mark.slow
def test_the_narrow_kernel_of_emulated_assembles(ptxas, tmp_path, card, precision, opcode):
    case = Case(Emulated.configure(card, precision), Problem(512, 512, 512, precision))
    assert_it_assembles(ptxas, tmp_path, case, opcode)


@pytest.mark.parametrize(
    ("params", "opcode"),
    [({}, "m64n256k16"), (shape(240, 128, 60, 2, 4), "m64n240k16")],
    ids=["usual", "turned"],
)
@pytest.mark.slow
def test_a_kernel_that_gathers_its_slices_assembles(ptxas, tmp_path, params, opcode):
    strategy = default((SM_90, "wgmma", FLOAT16), **params, split_k=2, gather="inside")
    assert_it_assembles(ptxas, tmp_path, Case(strategy, Problem(512, 512, 512, FLOAT16)), opcode)


def assert_it_assembles(ptxas, tmp_path, case, opcode):
    kernel = case.strategy.kernel
    device, instruction = kernel.device, kernel.params["instruction"]
    (source,) = (launch.source for launch in case.plan.launches if launch.product)
    target = ["-target", "nvptx64-nvidia-nvcl", f"-march={device.architecture}"]
    target += ["-Xclang", "-target-feature", "-Xclang", "+ptx84", "-Xclang", "-cl-ext=+cl_khr_fp16"]
    target += ["-include", Path(__file__).with_name("nvptx.cl")]
    target += ["-mllvm", "-disable-machine-sink"]  # the driver's compiler leaves additions in place
    ptx = run(CLANG, *WITH_BUILTINS, *target, "-O3", "-S", "-o", "-", "-", code=source.render())
    # The driver passes on the work-group's size, which limits the registers.
    ptx = re.sub(r"\.entry [^)]*\)", rf"\g<0> .reqntid {case.strategy.work_items}", ptx)
    ptx = retargeted(ptx) if instruction == "wgmma" else ptx
    assert re.search(rf"^[^/]*{opcode}", ptx, re.MULTILINE)

    (tmp_path / "gemm.ptx").write_text(ptx)
    chip = re.search(r"\.target (\w+)", ptx)[1]
    # Linking would apply CUDA's limit of 48 KiB for static arrays, which OpenCL's driver does not.
    # sm_90a has no such limit, and needs a whole program to move registers between waves.
    apart = ["--compile-only"] * (chip != "sm_90a")
    files = (tmp_path / "gemm.ptx", "-o", tmp_path / "gemm.o")
    log = run(ptxas, *apart, "-v", f"-arch={chip}", *files)
    assert "serialized" not in log and "ignored" not in log
    if "setmaxnreg" in ptx:  # with fewer, there would be too few to borrow
        assert "Used 168 registers" in log
    # A few spilled addresses depend on the front end. Sums or fragments in memory would be more.
    assert int(re.search(r"(\d+) bytes stack frame", log)[1]) <= 128
    local_bytes = int(re.search(r"(\d+) bytes smem", log)[1])
    assert local_bytes <= kernel.local_bytes <= kernel.local_limit
