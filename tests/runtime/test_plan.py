"""Plans for plain descriptions: nothing here touches a device."""

import math
from dataclasses import replace
from itertools import combinations

import pytest
from descriptions import AVX2, CDNA, DEVICES, NVIDIA, RDNA, TINY
from exact_products import Case, configured
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from clmatmul.core.description import ImageLimits
from clmatmul.core.dtypes import FLOAT
from clmatmul.core.errors import Unsuitable
from clmatmul.core.precisions import FLOAT16, FLOAT32, PRECISIONS
from clmatmul.core.problem import Problem
from clmatmul.core.views import BATCH_AXES, Product, View, dense_strides
from clmatmul.plan.launches import Factor
from clmatmul.plan.pieces import LAUNCH_SECONDS, Limits, cut
from clmatmul.plan.plans import check_room, plan_product, plan_scaling
from clmatmul.strategies import STRATEGIES

SIDES = st.sampled_from([1, 2, 5, 64, 257, 1000, 4097, 40_000])


def dense(name, *shape, dtype=FLOAT):
    return View(name, dtype, shape, dense_strides(shape))


def multiplies(plan):
    return [launch for launch in plan.launches if launch.product]


def box(piece, problem):
    """The ranges of batch, M, N and K that a piece of a row-major NN problem covers."""
    if piece.a.memory == "b":  # a complex product may be turned
        piece = replace(piece, a=piece.b, b=piece.a, c=piece.c.transposed())
    matrix, within = divmod(piece.c.offset, problem.m * problem.n)
    row, col = divmod(within, problem.n)
    step = piece.a.offset % problem.k
    assert piece.a.offset == (matrix * problem.m + row) * problem.k + step
    assert piece.b.offset == (matrix * problem.k + step) * problem.n + col
    assert piece.continues == (step > 0)
    extents = (math.prod(piece.c.batch), *map(piece.extent, "mnk"))
    return [range(at, at + n) for at, n in zip((matrix, row, col, step), extents, strict=True)]


@settings(max_examples=300)
@given(
    st.sampled_from(list(STRATEGIES)),
    st.sampled_from(DEVICES),
    st.builds(
        Problem, SIDES, SIDES, SIDES, st.sampled_from([*PRECISIONS.values()]), st.integers(1, 5)
    ),
    st.fixed_dictionaries(
        dict(image=st.sampled_from(["2d", "buffer"]), layout=st.sampled_from(["linear", "tiled"]))
    ),
)
@example("image", TINY, Problem(9000, 5, 2100), dict(image="2d", layout="linear"))
@example("image", TINY, Problem(257, 64, 257, batch=3), dict(image="buffer", layout="tiled"))
@example("naive", AVX2, Problem(1000, 1000, 4097, FLOAT16, batch=2), {})
def test_pieces_fit_and_cover_the_product_exactly_once(name, device, problem, params):
    family = STRATEGIES[name]
    assume(not family.refusal(device, problem.precision))
    params = {key: value for key, value in params.items() if key in family.allowed()}
    strategy = family.configure(device, problem.precision, params)
    case = Case(strategy, problem)
    whole = Product.of(*case.views)
    # Few enough pieces to compare in pairs.
    assume(strategy.costs.worst_seconds(whole.real) < 50)
    assume(
        device is not TINY or whole.a.nbytes + whole.b.nbytes < 2**21 or params.get("image") == "2d"
    )

    pieces = list(cut(whole, Limits(strategy, whole)))
    assume(len(pieces) < 300)
    boxes = [box(piece, problem) for piece in pieces]
    ends = (problem.batch, problem.m, problem.n, problem.k)
    assert all(side.stop <= end for sides in boxes for side, end in zip(sides, ends, strict=True))
    assert sum(math.prod(map(len, sides)) for sides in boxes) == math.prod(ends)
    for earlier, later in combinations(boxes, 2):
        meets = [x.start < y.stop and y.start < x.stop for x, y in zip(earlier, later, strict=True)]
        assert not all(meets[:3]) or earlier[3].stop <= later[3].start
    assert max(strategy.costs.worst_seconds(each.real) for each in pieces) <= LAUNCH_SECONDS

    for memory, scratch in case.plan.scratch.items():
        if scratch.image == "2d":
            assert scratch.width <= device.images.width and scratch.height <= device.images.height
        elif scratch.image:
            assert scratch.width <= device.images.buffer
        elif memory != "sums":
            assert scratch.nbytes <= device.max_buffer_bytes


@pytest.mark.parametrize("name", [name for name in STRATEGIES if name != "naive"])
@pytest.mark.parametrize("device", [NVIDIA, RDNA, CDNA], ids=lambda device: device.name)
def test_a_fast_gpu_takes_8192_cubed_in_one_launch(device, name):
    strategy = configured(name, device, FLOAT16)
    assert len(multiplies(Case(strategy, Problem(8192, 8192, 8192, FLOAT16)).plan)) == 1


def test_an_apple_core_is_not_taken_for_a_small_one():
    def launches(name):
        device = replace(RDNA, name=name, maker="other", architecture="", compute_units=8)
        strategy = configured("local", replace(device, clock_mhz=1000), FLOAT32)
        return len(multiplies(Case(strategy, Problem(4096, 4096, 4096)).plan))

    assert launches("Apple M1") == 1 < launches("Intel(R) UHD Graphics 630") / 4


def test_a_slow_device_takes_naive_8192_cubed_in_short_launches():
    integrated = replace(RDNA, maker="other", compute_units=24, clock_mhz=1100)
    plan = Case(configured("naive", integrated, FLOAT32), Problem(8192, 8192, 8192)).plan
    largest = max(math.prod(map(each.product.extent, "mnk")) for each in multiplies(plan))
    assert 2 * largest < 10e9  # a second at the 10 GFLOP/s of a poor integrated GPU


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("device", [NVIDIA, AVX2], ids=lambda device: device.name)
def test_padding_a_thin_product_takes_bounded_scratch(device, name):
    for shape, batch in [((8, 8, 10**6), 1), ((1, 1, 10**6), 1), ((3, 3, 3), 10**5)]:
        problem = Problem(*shape, FLOAT16, batch)
        plan = Case(configured(name, device, FLOAT16), problem).plan
        assert sum(plan.scratch_sizes.values()) <= 2 * problem.compulsory_bytes + 64 * 2**20


@pytest.mark.parametrize(
    ("limits", "params", "named"),
    [
        (ImageLimits(8192, 8192, 0), dict(image="buffer"), "image_max_buffer_size"),
        (ImageLimits(8, 8192, 0), dict(image="2d", layout="linear"), "image2d_max_width"),
        (ImageLimits(1024, 8192, 0), dict(image="2d", layout="tiled"), "image2d_max_width"),
    ],
)
def test_an_image_limit_that_no_cut_can_meet_is_named(limits, params, named):
    strategy = configured("image", replace(NVIDIA, images=limits), FLOAT32, **params)
    with pytest.raises(Unsuitable, match=named):
        plan_product(strategy, Product.of(*(dense(name, 64, 64) for name in "abc")))


@pytest.mark.parametrize(
    "problem", [Problem(2**31 - 1, 1, 1), Problem(1, 1, 1, batch=2**31 - 1)], ids=["rows", "batch"]
)
def test_launches_stay_within_32_bit_counts(problem):
    launches = Case(configured("naive", NVIDIA, FLOAT32), problem).plan.launches
    assert sum(math.prod(each.product.c.shape) for each in launches) == 2**31 - 1
    assert max(each.groups * each.work_items for each in launches) < 2**31


def test_packing_stays_within_32_bit_counts():
    problem = Problem(1, 1, 1, batch=2**26)
    sizes = dict.fromkeys(("block_m", "block_n", "tile_m", "tile_n"), 4)
    strategy = configured("local", NVIDIA, FLOAT32, layout="tiled", **sizes)
    launches = Case(strategy, problem).plan.launches
    assert 2**30 <= max(each.groups * each.work_items for each in launches if each.packs) < 2**31


def test_more_batch_axes_than_a_launch_has():
    a, b = dense("a", 1, 2, 1, 2, 1, 3, 3), dense("b", 2, 1, 2, 1, 2, 3, 3)
    c = dense("c", 2, 2, 2, 2, 2, 3, 3)
    a, b = (
        replace(
            x,
            shape=c.shape,
            strides=tuple(s * (n > 1) for n, s in zip(x.shape, x.strides, strict=True)),
        )
        for x in (a, b)
    )
    plan = plan_product(configured("naive", NVIDIA, FLOAT32), Product.of(a, b, c))
    assert [(len(x.product.c.batch), x.product.c.offset) for x in plan.launches] == [
        (BATCH_AXES, 0),
        (BATCH_AXES, 16 * 9),
    ]


def test_beta_scales_c_once_however_k_is_cut():
    plan = Case(configured("naive", AVX2, FLOAT32), Problem(16, 8, 10**7)).plan
    first, *later = (
        (launch.arguments["alpha"].value, launch.arguments["beta"].value)
        for launch in plan.launches
    )
    assert first == (Factor.ALPHA, Factor.BETA)
    assert set(later) == {(Factor.ALPHA, 1)}


def test_an_operand_that_pieces_share_is_packed_once():
    plan = Case(configured("tiled", AVX2, FLOAT32), Problem(200_000, 512, 512)).plan
    packed = [launch.views["from"].memory for launch in plan.launches if not launch.product]
    assert packed.count("b") == 1
    assert packed.count("a") == len(multiplies(plan)) > 1


def test_a_gpu_packs_two_like_operands_in_one_launch(queue):
    params = dict(block_m=8, block_n=8, block_k=4, tile_m=4, tile_n=4, vector=4, unroll=1)
    strategy = configured("local", RDNA, FLOAT32, layout="tiled", **params)
    case = Case(strategy, Problem(70, 33, 75, batch=2))
    assert [launch.packs for launch in case.plan.launches] == [True, False]
    case.run(queue)


def test_scaling_a_large_matrix_touches_each_row_once():
    pieces = [launch.views["c"] for launch in plan_scaling(NVIDIA, dense("c", 10**7, 3)).launches]
    starts = [piece.offset // 3 for piece in pieces]
    assert len(pieces) > 1
    assert [0, *(at + x.rows for at, x in zip(starts, pieces, strict=True))] == [*starts, 10**7]


def test_room_is_checked_for_each_buffer_and_for_all():
    check_room(TINY, dict.fromkeys("ABCD", TINY.max_buffer_bytes))
    with pytest.raises(Unsuitable, match=r"B needs 67,108,865 bytes.*max_mem_alloc_size"):
        check_room(TINY, {"A": 1, "B": TINY.max_buffer_bytes + 1})
    with pytest.raises(Unsuitable, match="global_mem_size"):
        check_room(TINY, dict.fromkeys("ABCDE", TINY.max_buffer_bytes))
