"""NVIDIA's assembler accepts the built-in kernels. clang stands in for the driver's front end."""

import re

import pytest
from exact_products import Case
from matrix_cores import SM_75, SM_80, SM_86, SM_89, SM_90, default, named, shape

from clmatmul.auto.weights import decoders
from clmatmul.core.formats import FORMATS
from clmatmul.core.precisions import (
    BFLOAT16,
    FLOAT8_E4M3,
    FLOAT8_E5M2,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    TF32,
)
from clmatmul.core.problem import Problem
from clmatmul.devices.targets import ALL_TARGETS
from clmatmul.plan.emulation import Emulated
from clmatmul.plan.plans import plan_product, planner_of
from clmatmul.vendors.nvidia import offline as nvidia

pytestmark = pytest.mark.usefixtures("nvidia_toolchain")


@pytest.mark.parametrize(
    ("variant", "size", "trans", "split_k", "opcode"),
    [
        ((SM_90, "wgmma", FLOAT16), 512, "NN", 1, "m64n256k16.f32.f16.f16"),
        ((SM_90, "wgmma", BFLOAT16), 511, "TT", 1, "m64n256k16.f32.bf16.bf16"),
        ((SM_90, "wgmma", TF32), 512, "NT", 2, "m64n256k8.f32.tf32.tf32"),
        ((SM_90, "mma", FLOAT64), 512, "NN", 1, "m16n8k8.row.col.f64"),
        ((SM_80, "mma", FLOAT64), 512, "TT", 2, "m8n8k4.row.col.f64"),
        ((SM_80, "mma", FLOAT16), 512, "NN", 1, "m16n8k16.row.col.f32.f16"),
        ((SM_75, "mma", FLOAT16), 512, "NN", 1, "m16n8k8.row.col.f32.f16"),
        ((SM_75, "mma", INT8), 512, "NT", 2, "m8n8k16.row.col.s32.s8"),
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
def test_the_default_assembles(variant, size, trans, split_k, opcode):
    problem = Problem(size, size, size, variant[2], trans=trans)
    assert_it_assembles(Case(default(variant, split_k=split_k), problem), opcode)


@pytest.mark.parametrize(
    ("card", "precision", "opcode"),
    [
        (SM_90, FLOAT32, "m64n128k16.f32.f16.f16"),
        (SM_90, FLOAT64, "m64n256k32.s32.s8.s8"),
        (SM_75, FLOAT32, "m16n8k8.row.col.f32.f16"),
        (SM_75, FLOAT64, "m8n8k16.row.col.s32.s8"),
        (SM_86, FLOAT32, "m16n8k16.row.col.f32.f16"),
        (SM_89, FLOAT64, "m16n8k32.row.col.s32.s8"),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
@pytest.mark.slow
def test_the_narrow_kernel_of_emulated_assembles(card, precision, opcode):
    case = Case(Emulated.configure(card, precision), Problem(512, 512, 512, precision))
    assert_it_assembles(case, opcode)


@pytest.mark.parametrize(
    ("precision", "params", "opcode"),
    [
        (FLOAT16, {}, "m64n256k16"),
        (FLOAT16, shape(240, 128, 60, 2, 4), "m64n240k16"),
        (TF32, shape(256, 128, 64, 2, 4), "m64n256k8"),
    ],
    ids=["usual", "turned", "from registers"],
)
@pytest.mark.slow
def test_a_kernel_that_gathers_its_slices_assembles(precision, params, opcode):
    strategy = default((SM_90, "wgmma", precision), **params, split_k=2, gather="inside")
    assert_it_assembles(Case(strategy, Problem(512, 512, 512, precision)), opcode)


@pytest.mark.parametrize(
    ("card", "m", "opcode"),
    [
        (SM_75, 8, "m16n8k8"),
        (SM_86, 1, "m16n8k16"),
        (SM_86, 64, "m16n8k16"),
        (ALL_TARGETS["sm_90"], 8, "m16n8k16"),
        (ALL_TARGETS["sm_90"], 48, "m64n48k16"),
        (ALL_TARGETS["sm_90"], 768, "m64n128k16"),
    ],
    ids=lambda value: getattr(value, "architecture", None),
)
@pytest.mark.parametrize("format", FORMATS, ids=str)
@pytest.mark.slow
def test_the_kernel_for_weights_assembles(card, m, opcode, format):
    problem = Problem(m, 28672, 8192, FLOAT16.storing(weights=format), trans="NT")
    kernel = next(decoders(card, problem.precision, problem.product))
    assert_kernel_assembles(kernel, plan_product(kernel, problem.product), opcode)


def assert_it_assembles(case, opcode):
    assert_kernel_assembles(planner_of(case.strategy).kernel, case.plan, opcode)


def assert_kernel_assembles(kernel, plan, opcode):
    (source,) = {launch.source for launch in plan.launches if launch.product}
    ptx = nvidia.ptx(source, kernel.device, kernel.work_items)
    assert re.search(rf"^[^/]*{opcode}", ptx, re.MULTILINE)
    log = nvidia.ptxas_log(ptx, kernel.device.architecture)
    assert "serialized" not in log and "ignored" not in log
    if "setmaxnreg" in ptx:  # with fewer, there would be too few to borrow
        assert "Used 168 registers" in log
    # A few spilled addresses depend on the front end. Sums or fragments in memory would be more.
    assert int(re.search(r"(\d+) bytes stack frame", log)[1]) <= 128
    local_bytes = int(re.search(r"(\d+) bytes smem", log)[1])
    assert local_bytes <= kernel.local_bytes <= kernel.local_limit
