"""The main loop of AMD's kernel, as compiled for each chip."""

import re

import pytest
from exact_products import Case
from matrix_cores import GFX90A, GFX908, GFX942, GFX1100, GFX1201, default, named

from clmatmul.compile import offline
from clmatmul.core.precisions import BFLOAT16, FLOAT8_E4M3, FLOAT16, FLOAT64, INT8
from clmatmul.core.problem import Problem
from clmatmul.vendors.amd import compiler


@pytest.mark.parametrize(
    "variant",
    [
        (GFX908, "mfma", BFLOAT16),
        (GFX90A, "mfma", FLOAT64),
        (GFX942, "mfma", FLOAT16),
        (GFX1100, "wmma", FLOAT16),
        (GFX1201, "wmma", BFLOAT16),
        (GFX942, "mfma", INT8),
        (GFX1100, "wmma", INT8),
        (GFX1201, "wmma", FLOAT8_E4M3),
    ],
    ids=named,
)
def test_loads_overlap_the_multiplies_and_sums_stay_put(require, variant):
    device, instruction, precision = variant
    *_, launch = Case(default(variant), Problem(512, 512, 512, precision)).plan.launches
    try:
        assembly = compiler.assembly(launch.source, device.architecture)
    except offline.MissingToolchain:
        require(False, "the toolchain for AMD")
    loop = re.search(r"Inner Loop Header.*?s_cbranch", assembly, re.DOTALL)[0]
    before, *between, _ = loop.split(f"v_{instruction}_")
    overlapped = before + "".join(between)
    assert between
    assert before.count("global_load") == loop.count("global_load") > 0
    assert not re.search("vmcnt|loadcnt", overlapped)
    assert not re.search("accvgpr|scratch_|buffer_(load|store)", loop)
    assert set(re.findall(r"\bds_[a-z]+_(\w+)", loop)) == {"b128"}
