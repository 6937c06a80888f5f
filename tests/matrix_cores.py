"""The `tensor` kernels, on devices with so few compute units that small products fill them."""

from dataclasses import replace

from descriptions import CDNA, NVIDIA, RDNA

from clmatmul.auto.named import starting_params
from clmatmul.core.precisions import (
    BFLOAT16,
    FLOAT8_E4M3,
    FLOAT8_E5M2,
    FLOAT16,
    FLOAT64,
    INT8,
    TF32,
)
from clmatmul.devices.targets import ALL_TARGETS
from clmatmul.strategies.decode_tensor import DecodeTensor
from clmatmul.strategies.tensor import Tensor, matrix_kernels

SM_90 = replace(NVIDIA, name="sm_90", compute_units=3)
SM_75 = replace(SM_90, name="sm_75", architecture="sm_75")
SM_80 = replace(SM_90, name="sm_80", architecture="sm_80")
SM_86 = replace(SM_90, name="sm_86", architecture="sm_86")
SM_89 = replace(SM_90, name="sm_89", architecture="sm_89")
GFX908, GFX90A, GFX942, GFX950, GFX1100, GFX1201 = (
    replace(family, name=chip, architecture=chip, compute_units=3)
    for family, chips in ((CDNA, "gfx908 gfx90a gfx942 gfx950"), (RDNA, "gfx1100 gfx1201"))
    for chip in chips.split()
)
ACM, PVC = (replace(ALL_TARGETS[chip], name=chip, compute_units=3) for chip in ("acm-g10", "pvc"))

# One of each instruction that the kernels use.
VARIANTS = [
    *((SM_90, "wgmma", precision) for precision in (FLOAT16, BFLOAT16, TF32)),
    *((SM_80, "mma", precision) for precision in (FLOAT16, BFLOAT16, TF32, FLOAT64)),
    (SM_90, "mma", FLOAT64),
    *((SM_75, "mma", precision) for precision in (FLOAT16, INT8)),
    *((GFX942, "mfma", precision) for precision in (FLOAT16, BFLOAT16, FLOAT64)),
    (GFX908, "mfma", BFLOAT16),
    (GFX950, "mfma", FLOAT16),
    *((chip, "dpas", precision) for chip in (ACM, PVC) for precision in (FLOAT16, BFLOAT16, INT8)),
    *(
        (chip, "wmma", precision)
        for chip in (GFX1100, GFX1201)
        for precision in (FLOAT16, BFLOAT16, INT8)
    ),
    *(
        (chip, how, INT8)
        for chip, how in [(SM_90, "wgmma"), (SM_80, "mma"), (GFX90A, "mfma"), (GFX942, "mfma")]
    ),
    *(
        (chip, how, precision)
        for chip, how in [(SM_90, "wgmma"), (SM_89, "mma"), (GFX950, "mfma"), (GFX1201, "wmma")]
        for precision in (FLOAT8_E4M3, FLOAT8_E5M2)
    ),
]


def named(variant):
    device, instruction, precision = variant
    return f"{device.name}-{instruction}-{precision.name}"


def default(variant, **params):
    device, instruction, precision = variant
    return Tensor.configure(device, precision, {"instruction": instruction, **params})


def smallest(variant, **params):
    device, instruction, precision = variant
    *_, last = matrix_kernels()[instruction].candidates(device, precision)
    return default(variant, **last | params)


def shape(block_m, block_n, tile_m, tile_n, stages):
    return dict(block_m=block_m, block_n=block_n, tile_m=tile_m, tile_n=tile_n, stages=stages)


def decoder(device, instruction, problem, **params):
    """The kernel for quantised weights that this problem gets."""
    params["instruction"] = instruction
    start = starting_params(DecodeTensor.name, device, problem.precision, problem.product, params)
    return DecodeTensor.configure(device, problem.precision, start | params)
