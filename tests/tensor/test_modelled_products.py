"""The real kernels and plans, on the model of the matrix cores."""

from dataclasses import replace

import pytest
from exact_products import Case
from matrix_cores import (
    GFX942,
    GFX1100,
    GFX1201,
    SM_80,
    SM_90,
    VARIANTS,
    default,
    named,
    shape,
    smallest,
)
from model.products import multiply

from clmatmul.core.dtypes import FLOAT
from clmatmul.core.precisions import (
    BFLOAT16,
    COMPLEX128,
    FLOAT8_E4M3,
    FLOAT8_E5M2,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    TF32,
)
from clmatmul.core.problem import TRANSPOSES, Problem
from clmatmul.plan.plans import traffic
from clmatmul.strategies.local import Local
from clmatmul.strategies.tensor import Tensor

each_variant = pytest.mark.parametrize("variant", VARIANTS, ids=named)
# bfloat16 is laid out as float16 is, and float8_e5m2 as float8_e4m3.
each_layout = pytest.mark.parametrize(
    "variant",
    [
        pytest.param(each, marks=[pytest.mark.slow] * (each[2].inputs.size == 1))
        for each in VARIANTS
        if each[2] not in (BFLOAT16, FLOAT8_E5M2)
    ],
    ids=named,
)


@each_variant
@pytest.mark.slow
def test_the_default_goes_round_its_ring_of_slabs(model, variant):
    strategy = default(variant)
    depth = (strategy.stages + 1) * strategy.slab_depth + 8
    problem = Problem(
        strategy.block_m + 8, strategy.block_n - 8, depth, strategy.precision, alpha=-2
    )
    multiply(model, Case(strategy, problem))


@each_layout
@pytest.mark.slow
def test_every_transpose_with_edges_batch_and_beta(model, variant):
    strategy = smallest(variant)
    for trans, beta in zip(TRANSPOSES, (0, 0.5, -1, 0), strict=True):
        problem = Problem(72, 88, 104, strategy.precision, batch=2, trans=trans, alpha=2, beta=beta)
        multiply(model, Case(strategy, problem, offsets=(8, 16, 24), gap=8))


@each_layout
def test_unaligned_operands(model, variant):
    strategy = smallest(variant)
    for m, n, k in [(67, 75, 83), (1, 1, 1), (5, 19, 3), (2, 3, 150)]:
        problem = Problem(m, n, k, strategy.precision, trans="TN", order="F")
        case = Case(strategy, problem, offsets=(1, 3, 5), gap=1)
        in_place = strategy.instruction == "mma" and strategy.dtype.size >= 2
        assert in_place or case.plan.launches[0].packs
        multiply(model, case)


@pytest.mark.parametrize("precision", [FLOAT16, TF32, FLOAT64], ids=str)
def test_a_small_mma_block_reads_narrowly_aligned_operands_in_place(model, precision):
    strategy = smallest((SM_80, "mma", precision), split_k=2)
    for trans, word in ("NN", 1), ("TT", 1), ("NN", 2), ("TT", 2):
        case = Case(strategy, Problem(35 * word, 38 * word, 83 * word, precision, trans=trans))
        assert not case.plan.launches[0].packs
        multiply(model, case)


@pytest.mark.parametrize(("n", "offset", "width"), [(76, 0, 4), (78, 0, 2), (76, 2, 2), (76, 1, 1)])
def test_mma_writes_16_bit_results_as_widely_as_they_are_aligned(model, n, offset, width):
    """With whole strips and a short one, and with a K that leaves stages of the ring unused."""
    strategy = default((SM_80, "mma", FLOAT16), **shape(64, 64, 4, 8, 4))
    for k, beta in (46, 0), (70, -1):
        case = Case(strategy, Problem(85, n, k, FLOAT16, beta=beta), offsets=(0, 0, offset))
        (launch,) = case.plan.launches
        assert f"#define C_WIDTH {width} " in launch.source.render()
        multiply(model, case)


@pytest.mark.parametrize("chip", [SM_90, GFX942], ids=lambda each: each.name)
def test_a_complex_product_with_conjugates(model, chip):
    strategy = smallest((chip, "mma" if chip is SM_90 else "mfma", FLOAT64))
    multiply(model, Case(strategy, Problem(35, 19, 21, COMPLEX128, 2, "CC", alpha=1j, beta=2 - 1j)))


@each_layout
def test_split_k(model, variant):
    """Into uneven slices, into fewer than were asked for, and only for the last round of blocks."""
    strategy = smallest(variant, split_k=3)
    m, n = strategy.block_m - 24, strategy.block_n - 8
    for blocks, slabs, parts in [(1, 5, (1, 3)), (2, 2, (2, 2)), (strategy.slots + 1, 3, (1, 3))]:
        k = slabs * strategy.slab_depth - strategy.slab_depth // 2
        case = Case(strategy, Problem(m, n, k, strategy.precision, batch=blocks, alpha=2, beta=-1))
        assert case.plan.launches[-1].views["parts"].batch == parts
        multiply(model, case)


@pytest.mark.parametrize(
    ("precision", "params"),
    [
        (FLOAT16, shape(64, 64, 2, 16, 2)),
        (FLOAT16, shape(48, 128, 12, 2, 2)),
        pytest.param(INT8, shape(128, 64, 2, 16, 2), marks=pytest.mark.slow),
    ],
    ids=["usual", "turned", "int8"],
)
def test_wgmma_adds_up_its_own_slices(model, precision, params):
    """The model runs one work-group at a time, so here every meeting is called off."""
    for blocks, slices in [(1, 3), (2, 3), (4, 2), (1, 19)]:
        strategy = default((SM_90, "wgmma", precision), **params, split_k=slices, gather="inside")
        m, n, k = strategy.block_m - 20, strategy.block_n - 24, slices * strategy.slab_depth - 16
        case = Case(strategy, Problem(m, n, k, precision, blocks, "NT", alpha=2, beta=-1))
        (launch,) = case.plan.launches
        assert launch.views["parts"].batch[1] == slices
        multiply(model, case)


@pytest.mark.parametrize(
    ("family", "precision", "params"),
    [
        (Local, FLOAT32, dict(block_m=16, block_n=128, block_k=16, tile_m=4, tile_n=4)),
        (Tensor, FLOAT16, shape(64, 64, 4, 8, 3) | dict(instruction="mma", gather="inside")),
        (Tensor, FLOAT64, shape(32, 64, 2, 8, 4) | dict(instruction="mma", gather="inside")),
    ],
    ids=["local", "mma", "float64"],
)
def test_the_last_of_a_few_slices_adds_them_up(model, family, precision, params):
    for slices, launches in (2, 1), (7, 1), (50, 2):
        strategy = family.configure(SM_90, precision, params | dict(split_k=slices))
        m, n, k = strategy.block_m - 3, strategy.block_n - 24, slices * strategy.slab_depth - 8
        case = Case(strategy, Problem(m, n, k, precision, 2 if slices < 9 else 1, alpha=2, beta=-1))
        assert len(case.plan.launches) == launches
        multiply(model, case)


@pytest.mark.parametrize(
    "params",
    [
        shape(144, 128, 36, 2, 2),
        pytest.param(shape(16, 64, 4, 2, 3), marks=pytest.mark.slow),
        pytest.param(shape(256, 64, 32, 2, 2), marks=pytest.mark.slow),
    ],
    ids=lambda each: "x".join(map(str, each.values())),
)
@pytest.mark.parametrize("precision", [FLOAT16, TF32, FLOAT16.storing(result=FLOAT)], ids=str)
def test_a_turned_kernel(model, params, precision):
    strategy = default((SM_90, "wgmma", precision), **params, gather="inside")
    m, n = strategy.block_m + 24, strategy.block_n + 8
    for trans, batch, beta, less in ("NN", 1, 0, 0), ("TT", 2, -1, 0), ("NT", 1, 2, 3):
        multiply(
            model, Case(strategy, Problem(m, n - less, 136, precision, batch, trans, beta=beta))
        )


@pytest.mark.parametrize("gather", ["launch", "inside"])
def test_every_block_of_a_lower_band_is_computed_once(model, gather):
    strategy = smallest((SM_90, "wgmma", FLOAT16), split_k=2, gather=gather)
    case = Case(strategy, Problem(7 * strategy.block_m - 8, 72, 128, FLOAT16, beta=-1))
    (launch, *_) = case.plan.launches
    assert launch.arguments["schedule"].words["band_rows"] == (4 if gather == "inside" else 16)
    multiply(model, case)


@pytest.mark.parametrize("instruction", ["wgmma", "mma"])
@pytest.mark.parametrize(("align", "k", "packed"), [("a", 72, "a"), ("b", 72, "b"), ("a", 64, "")])
def test_align_packs_only_an_operand_whose_lines_straddle(model, instruction, align, k, packed):
    strategy = smallest((SM_90, instruction, FLOAT16), align=align)
    case = Case(strategy, Problem(80, 72, k, FLOAT16))
    *packs, launch = case.plan.launches
    assert "".join(each.views["from"].memory for each in packs) == packed
    assert not strategy.straddles(launch.views[align])
    multiply(model, case)


@pytest.mark.parametrize("variant", [each for each in VARIANTS if FLOAT16 in each], ids=named)
def test_broadcast_reversed_and_strided_views_into_float32(model, variant):
    case = Case(smallest(variant), Problem(24, 40, 72, FLOAT16, batch=3, beta=-1))
    a, b, c = case.views
    a = replace(a, strides=(0, *a.strides[1:]))
    c = replace(c, dtype=FLOAT)
    multiply(model, case, (a, b, c))
    b = replace(b, offset=71 * 40, strides=(72 * 40, -40, 1))
    multiply(model, case, (a, b, replace(c, strides=tuple(2 * each for each in c.strides))))


@pytest.mark.parametrize(
    ("variant", "params"),
    [
        ((SM_90, "wgmma", FLOAT16), shape(192, 192, 2, 48, 2)),
        ((SM_90, "wgmma", FLOAT16), shape(64, 256, 2, 16, 3)),
        ((SM_90, "wgmma", TF32), shape(128, 128, 2, 32, 6)),
        ((SM_90, "wgmma", FLOAT8_E4M3), shape(128, 192, 2, 48, 2)),
        ((SM_80, "mma", FLOAT16), shape(64, 128, 2, 8, 2)),
        ((SM_80, "mma", FLOAT16), shape(64, 64, 4, 8, 2)),  # for a driver that refuses 48 KiB
        ((SM_80, "mma", TF32), shape(32, 128, 4, 16, 5)),
        ((SM_90, "mma", FLOAT64), shape(16, 64, 2, 8, 2)),
        ((GFX942, "mfma", FLOAT16), shape(256, 128, 32, 4, 2)),
        ((GFX942, "mfma", FLOAT64), shape(96, 32, 24, 2, 2)),
        ((GFX1100, "wmma", FLOAT16), shape(16, 48, 8, 3, 2)),
        ((GFX1201, "wmma", FLOAT16), shape(96, 192, 48, 2, 2)),
    ],
    ids=lambda each: named(each) if isinstance(each, tuple) else "x".join(map(str, each.values())),
)
def test_unusual_parameters(model, variant, params):
    strategy = default(variant, **params)
    m, n, k = strategy.block_m - 8, strategy.block_n - 8, 3 * strategy.slab_depth
    problem = Problem(m, n, k, strategy.precision, batch=4, trans="TN", beta=2)
    multiply(model, Case(strategy, problem))


@each_layout
def test_the_traffic_model_counts_what_each_further_slab_reads(model, variant):
    strategy = smallest(variant)
    read, stated = [], []
    for slabs in (1, 3):
        problem = Problem(72, 88, slabs * strategy.slab_depth, strategy.precision, trans="NT")
        case = Case(strategy, problem)
        read.append(multiply(model, case))
        stated.append(traffic(strategy, case.plan))
    for level in ("local", "cached"):
        few, many, few_stated, many_stated = (getattr(each, level) for each in read + stated)
        assert many - few == many_stated - few_stated == 2 * few_stated, level
