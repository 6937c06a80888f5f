"""What `auto` picks, on plain descriptions, and that every pick is right."""

import json
from dataclasses import replace
from itertools import product
from pathlib import Path
from random import Random

import numpy as np
import pytest
from descriptions import AVX2, AVX512, DEVICES, NVIDIA, RDNA
from exact_products import Case
from hypothesis import given, settings
from hypothesis import strategies as st

from clmatmul.auto import candidates, costs, rule
from clmatmul.auto.named import starting_params
from clmatmul.auto.ranking import ranked
from clmatmul.core.precisions import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, PRECISIONS, TF32
from clmatmul.core.problem import ORDERS, TRANSPOSES, Problem
from clmatmul.core.views import Product, View
from clmatmul.devices.targets import ALL_TARGETS
from clmatmul.plan.methods import NAMED

AMPERE = replace(NVIDIA, name="ampere", architecture="sm_86", compute_units=84)
PASCAL = replace(NVIDIA, name="pascal", architecture="sm_61", compute_units=20)
INTEL = replace(RDNA, name="intel", maker="other", architecture="", wave=16, compute_units=96)
SHIPPED = sorted(Path(candidates.__file__).parent.glob("shipped/*"))
MEASURED_ON = {
    "sm_90": NVIDIA,
    "cpu with 256-bit vectors": AVX2,
    "cpu with 512-bit vectors": AVX512,
}


def pick(device, *sides, shipped=True, **rest):
    problem = Problem(*sides, **rest)
    return next(ranked(device, problem.precision, Product.of(*problem.views), shipped=shipped))


@pytest.mark.parametrize("path", SHIPPED, ids=lambda p: p.name)
def test_every_shipped_configuration_fits_its_device(path):
    """`auto` passes over one that does not, so a slip in a file would only cost speed."""
    file = json.loads(path.read_bytes())
    assert file["format"] == 1
    device = MEASURED_ON[file["for"][0]]
    for entry in file["configurations"]:
        for precision in map(PRECISIONS.get, entry["dtypes"]):
            strategy = NAMED[entry["strategy"]].configure(device, precision, entry["params"])
            assert strategy in [
                item.strategy for item in candidates.shipped(device, precision).candidates
            ]


def test_look_up_goes_by_device_then_architecture_then_vendor(monkeypatch):
    def file(key, block):
        entry = dict(dtypes=["float32"], strategy="local", params=dict(block_m=block))
        return {"for": [key], "configurations": [entry]}

    files = [file("nvidia", 16), file("sm_90", 32), file("Card", 48)]
    monkeypatch.setattr(candidates, "_files", lambda: files)
    monkeypatch.setattr(candidates, "shipped", candidates.shipped.__wrapped__)
    devices = [replace(NVIDIA, name="Card"), replace(NVIDIA, name="x"), AMPERE, RDNA]
    assert [pick(each, 4096, 4096, 4096).block_m for each in devices] == [48, 32, 16, 128]


@settings(max_examples=120)
@given(
    st.sampled_from([*DEVICES, AMPERE, PASCAL, INTEL]),
    st.sampled_from(list(PRECISIONS.values())),
    st.tuples(*[st.integers(0, 56).map(lambda n: int(1.19**n))] * 3),
    st.sampled_from(TRANSPOSES),
    st.sampled_from(ORDERS),
    st.booleans(),
)
def test_there_is_always_a_pick_and_it_never_lowers_precision(
    device, precision, sides, trans, order, shipped
):
    strategy = pick(device, *sides, precision=precision, trans=trans, order=order, shipped=shipped)
    assert strategy.precision in precision.acceptable
    assert strategy.broken_constraint() is None
    assert strategy.name != "tensor" or not strategy.opcode.flushes_subnormals


@pytest.mark.parametrize("card", ["rx7800xt", "780m", "rx9070", "mi300x", "t4", "rtx2060"])
@pytest.mark.parametrize("dtype", ["float16", "int8"])
def test_a_large_product_goes_to_the_matrix_cores(card, dtype):
    picked = pick(ALL_TARGETS[card], 4096, 4096, 4096, precision=PRECISIONS[dtype])
    assert picked.name == "tensor" and min(picked.block_m, picked.block_n) >= 128


@pytest.mark.parametrize("card", ["gtx1660super", "rx6800", "mi210"])
def test_but_not_if_there_are_none_or_they_lose_small_numbers(card):
    picked = pick(ALL_TARGETS[card], 4096, 4096, 4096, precision=PRECISIONS["float16"])
    assert picked.name == "local"


def test_without_fast_local_memory_it_is_not_used():
    mali = replace(INTEL, has_fast_local_memory=False)
    assert [pick(each, 2048, 2048, 2048).name for each in (INTEL, mali)] == ["local", "register"]


@pytest.mark.parametrize("shipped", [True, False])
def test_the_pick_follows_the_shape(shipped):
    def on_hopper(*sides, **rest):
        return pick(NVIDIA, *sides, shipped=shipped, **rest)

    large, small = on_hopper(6000, 6000, 6000), on_hopper(400, 400, 400)
    assert large.block_m * large.block_n >= 4 * small.block_m * small.block_n
    assert on_hopper(96, 96, 50_000).split_k > 8
    assert on_hopper(9000, 1, 3000).name == on_hopper(1, 5000, 3000).name == "skinny"
    for precision in (FLOAT16, BFLOAT16, TF32, FLOAT64):
        assert on_hopper(3000, 3000, 3000, precision=precision).name == "tensor"


def test_older_cards_get_what_they_have():
    assert pick(AMPERE, 4096, 4096, 4096, precision=FLOAT16).instruction == "mma"
    assert pick(AMPERE, 4096, 4096, 4096, precision=FLOAT64).name == "local"
    assert pick(PASCAL, 4096, 4096, 4096, precision=FLOAT16).tile_m >= 8
    assert pick(PASCAL, 4096, 4096, 4096, precision=TF32).precision is FLOAT32


def test_either_side_of_where_the_pick_changes(description, queue):
    def case(side):
        sides = side, 2 * side + 1, 3 * side
        return Case(pick(description, *sides), Problem(*sides, beta=1))

    cases = [case(side) for side in range(1, 400 if description.kind == "gpu" else 120)]
    edges = [i for i in range(1, len(cases)) if cases[i].strategy != cases[i - 1].strategy]
    assert edges
    for index in edges[:: len(edges) // 6 + 1]:
        for each in cases[index - 1 : index + 2]:
            each.run(queue)


@pytest.mark.parametrize("precision", [FLOAT32, FLOAT64, FLOAT16, TF32], ids=str)
@pytest.mark.parametrize("share", range(4))  # so that the builds can run side by side
def test_every_stored_configuration_on_a_gpu(share, precision, gpu, description, queue):
    key = description, precision
    listed = (candidates.shipped(*key) or candidates.by_rule(*key)).candidates
    for strategy in [each for each, _ in listed if each.precision is precision][share::4]:
        m, n = strategy.block_m, strategy.block_n
        shapes = [(35, 79, 19), (m + 1, 2 * n - 1, 1031), (m + 8, 2 * n + 8, 1032)]
        for sides, split_k in product(shapes, (1, 3)):
            Case(replace(strategy, split_k=split_k), Problem(*sides, precision, batch=2)).run(queue)


def test_whole_numbers_among_the_speeds_do_not_overflow():
    work = costs.CostModel([pick(RDNA, 96, 96, 96)]).estimates(Problem(96, 96, 96).product).work
    whole, real = (
        costs.clocks(work, costs.Speed(1, number, 1, number), rule.machine(RDNA))
        for number in (100_000, 100_000.0)
    )
    assert (whole == real).all()


@pytest.mark.parametrize("device", [NVIDIA, AMPERE, RDNA, AVX512], ids=lambda each: each.name)
@pytest.mark.parametrize("precision", PRECISIONS.values(), ids=str)
def test_an_estimate_does_not_depend_on_earlier_products(device, precision):
    """The model keeps how it reads a form, so a form must have all that a kernel looks at."""
    shortlist = candidates.shipped(device, precision) or candidates.by_rule(device, precision)
    strategies = [each.strategy for each in shortlist.candidates]
    strategies += rule.configurations(device, precision)
    used, unused = costs.CostModel(strategies), costs.CostModel(strategies)
    random = Random(0)

    def view(memory, dtype, shape, is_turned, pitch):
        rows, cols = shape
        strides = (1, pitch or rows) if is_turned else (pitch or cols, 1)
        return View(memory, dtype, shape, strides)

    lengths = [64, 128, *(start + 2**bit for start in (128, 1152) for bit in range(8))]
    for axis, pitch in [*product(range(3), (0, 640, -640))] * 2:
        sides = random.choices((1, 3, 8, 64, 136, 256, 1152), k=3)
        ways = [(random.random() < 0.5, pitch) for _ in "ab"]
        for sides[axis] in lengths:
            m, n, k = sides
            a = view("a", precision.inputs, (m, k), *ways[0])
            b = view("b", precision.inputs, (k, n), *ways[1])
            each = Product.of(a, b, view("c", precision.result, (m, n), False, 0))
            unused._by_form.clear()
            ours, fresh = used.estimates(each), unused.estimates(each)
            assert ours.access_patterns == fresh.access_patterns
            assert all(map(np.array_equal, ours.work, fresh.work))


def test_long_sides_that_are_aligned_alike_share_a_form():
    first, second = (Problem(m, 512, 2 * m).product.a for m in (264, 1000))
    assert first.form == second.form


@pytest.mark.parametrize(
    ("name", "problem", "block"),
    [
        ("tensor", Problem(4096, 4096, 4096, TF32), (256, 128)),
        ("tensor", Problem(4096, 4096, 4096, TF32, trans="NT"), (128, 256)),
        ("tensor", Problem(3125, 3125, 3125, TF32), (128, 256)),
        ("emulated", Problem(1024, 1024, 1024), (128, 64)),
        ("emulated", Problem(2048, 2048, 2048), (128, 256)),
        ("emulated", Problem(8192, 8192, 8192, PRECISIONS["complex64"]), (128, 256)),
    ],
)
def test_a_named_strategy_takes_the_block_that_measured_best(name, problem, block):
    given = ALL_TARGETS["sm_90"], problem.precision
    params = (
        NAMED[name].configure(*given, starting_params(name, *given, problem.product, {})).params
    )
    assert (params["block_m"], params["block_n"]) == block
    assert not starting_params(name, *given, problem.product, {"stages": 3})
