"""Where `emulated` is chosen, what its plans take, and what its rows say."""

import json
import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from descriptions import AVX2, CDNA, NVIDIA, RDNA
from hypothesis import example, given, settings
from hypothesis import strategies as st
from runtime.sabotage import edited_check

from clmatmul import Error, matmul
from clmatmul.auto.emulation import worth_emulating
from clmatmul.cli import main
from clmatmul.compile.render import Source
from clmatmul.core.ceilings import Ceiling, Key
from clmatmul.core.precisions import COMPLEX64, COMPLEX128, FLOAT16, FLOAT32, FLOAT64, TF32
from clmatmul.core.problem import Problem
from clmatmul.core.records import Row
from clmatmul.devices.queues import new_queue
from clmatmul.devices.targets import ALL_TARGETS
from clmatmul.limits.stored import CeilingStore
from clmatmul.plan.emulation import Emulated
from clmatmul.plan.emulation.verdicts import is_fallback
from clmatmul.plan.plans import plan_product
from clmatmul.results import load
from clmatmul.results.bounds import with_bounds
from clmatmul.results.comparison.findings import comparison
from clmatmul.results.runs import fastest, runs_of
from clmatmul.results.tables.blocks import as_text
from clmatmul.results.tables.remarks import remarks
from clmatmul.runtime import choice, selfcheck
from clmatmul.runtime.session import Session

GEFORCE = replace(NVIDIA, architecture="sm_89", compute_units=128)
SIDES = st.sampled_from([1, 5, 64, 257, 4097, 20_000])


@settings(max_examples=60)
@given(
    st.sampled_from([NVIDIA, GEFORCE, RDNA, CDNA]),
    st.builds(
        Problem,
        SIDES,
        SIDES,
        SIDES,
        st.sampled_from([FLOAT32, FLOAT64, COMPLEX64, COMPLEX128]),
        st.sampled_from([1, 3]),
        alpha=st.sampled_from([1, 2]),
    ),
)
@example(NVIDIA, Problem(8, 8, 10**6))
@example(NVIDIA, Problem(3, 3, 3, FLOAT64, batch=10**5))
@example(NVIDIA, Problem(1, 1, 64, batch=5_000_000))
@example(NVIDIA, Problem(2_000_001, 1, 3, FLOAT64))
@example(NVIDIA, Problem(4096, 4096, 4096, COMPLEX128, alpha=1j))
@example(AVX2, Problem(1500, 1500, 1500))
def test_scratch_memory_is_bounded_and_no_sum_is_too_long(device, problem):
    plan = plan_product(Emulated.configure(device, problem.precision), problem.product)
    given_bytes = sum(view.nbytes for view in problem.views)
    assert sum(plan.scratch_sizes.values()) <= 2 * given_bytes + 64 * 2**20
    assert max(each.groups * each.work_items for each in plan.launches) < 2**31
    surveyed = (each.views["a"] for each in plan.launches if "survey" in each.source.template)
    assert max(view.rows for view in surveyed) <= (2**16 if problem.precision.is_double else 2**13)


@pytest.mark.parametrize("precision", [FLOAT32, FLOAT64], ids=str)
def test_8192_cubed_is_one_piece(precision):
    plan = plan_product(
        Emulated.configure(NVIDIA, precision), Problem(*[8192] * 3, precision).product
    )
    assert sum(bool(each.product) for each in plan.launches) == 1
    assert any(map(is_fallback, plan.launches))


@pytest.mark.parametrize(
    ("card", "problem", "is_faster"),
    [
        (NVIDIA, Problem(4096, 4096, 4096), True),
        (NVIDIA, Problem(4096, 4096, 4096, COMPLEX64), True),
        (NVIDIA, Problem(8192, 8192, 8192, FLOAT64), True),
        (GEFORCE, Problem(1024, 1024, 1024, FLOAT64), True),
        (NVIDIA, Problem(1024, 1024, 1024, FLOAT64), False),
        (NVIDIA, Problem(256, 256, 256), False),
        (NVIDIA, Problem(4, 8192, 8192), False),
        (NVIDIA, Problem(8, 8, 8, batch=10**6), False),
        (NVIDIA, Problem(4096, 4096, 4096, FLOAT16), False),
        (NVIDIA, Problem(4096, 4096, 4096, TF32), False),
        (RDNA, Problem(4096, 4096, 4096), False),
        (AVX2, Problem(4096, 4096, 4096), False),
    ],
)
def test_auto_emulates_only_if_it_may_and_that_is_faster(
    card, problem, is_faster, queue, monkeypatch
):
    session = Session(queue)
    session.device, session.build = card, lambda plan: None
    monkeypatch.setattr(selfcheck, "fault", lambda device, strategy: None)
    pick = partial(choice.choose, session, "auto", problem.precision, problem.product, {})
    native, allowed = pick(), pick(allow_emulation=True)
    assert not isinstance(native, Emulated)
    assert isinstance(allowed, Emulated) == is_faster
    assert (allowed.native if is_faster else allowed) == native


def test_auto_does_without_emulation_that_fails_its_check(queue, monkeypatch):
    session, problem = Session(queue), Problem(4096, 4096, 4096)
    session.device = NVIDIA
    monkeypatch.setattr(choice, "_warned", set())
    monkeypatch.setattr(selfcheck, "fault", lambda device, strategy: "it went up in smoke")
    assert worth_emulating(NVIDIA, FLOAT32, problem.product)
    with pytest.warns(choice.FallbackWarning, match="smoke"):
        picked = choice.choose(session, "auto", FLOAT32, problem.product, {}, allow_emulation=True)
    assert picked.name == "local"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new"),
    [("whole - vload_half", "whole * 0 - 0 * vload_half"), ("if (fails)", "if (true)")],
    ids=["no low halves", "always falls back"],
)
def test_the_self_check_sees_a_fault(queue, description, monkeypatch, old, new):
    strategy = Emulated.configure(description, FLOAT32)
    assert selfcheck.find_fault(queue, strategy) is None
    monkeypatch.setattr("clmatmul.compile.render.Source.render", Source.render)  # to undo the edit
    fresh = new_queue(queue.device)
    assert "elements are wrong" in edited_check(old, new, fresh, strategy)


@pytest.mark.parametrize(
    ("dtype", "params", "cause"),
    [
        (np.float16, {}, "only float32, float64 and their complex types"),
        (np.float32, {"split_k": 2}, "split_k"),
        (np.float32, {"block_m": 7}, "emulated"),
    ],
)
def test_refusals_name_their_cause(queue, dtype, params, cause):
    ones = np.ones((4, 4), dtype)
    with pytest.raises((Error, ValueError), match=re.escape(cause)):
        matmul(ones, ones, strategy="emulated", params=params, queue=queue)


def emulated_row(**values):
    speeds = dict(gflops=100.0, kernel_gflops=125.0, min_dram_gbs=1.0, seconds=1.0)
    known = dict(device=0, strategy="emulated", params={"instruction": "mma"}, cache="cold")
    return Row.of(Problem(64, 64, 64), status="ok", **speeds, **known | values)


def test_a_rows_share_of_peak_counts_the_narrow_products():
    peaks = {Key("matrix", "float16"): 600.0, Key("fma", "float32"): 50.0}
    ceilings = {key: replace(Ceiling.of(key), measured=rate) for key, rate in peaks.items()}
    assert with_bounds(emulated_row(fell_back=False), ceilings, "gpu").peak_share == pytest.approx(
        0.5
    )
    assert with_bounds(emulated_row(fell_back=True), ceilings, "gpu").peak_share is None


@pytest.mark.parametrize(
    ("fell_back", "words"),
    [(False, "did not fall back"), (True, "fell back to the native kernel on")],
)
def test_the_table_says_what_is_emulated_and_whether_it_fell_back(fell_back, words):
    (remark,) = remarks([emulated_row(strategy="auto", picked="emulated", fell_back=fell_back)])
    assert "from 3 in float16" in remark and words in remark


def test_an_emulated_row_is_not_the_fastest_beside_a_native_one():
    emulated = emulated_row()
    native = replace(emulated, strategy="local", gflops=10.0)
    assert (fastest([emulated, native]), fastest([emulated])) == (native, emulated)


def test_a_comparison_says_that_a_row_fell_back():
    saved = load(Path(__file__).parents[1] / "results/format1.json")
    runs = runs_of([("run.json", replace(saved, rows=[emulated_row(fell_back=True)]))])
    assert "fell back to the native kernel on" in as_text(comparison(runs))


@pytest.mark.parametrize(("halves", "pays"), [(None, False), (400_000, True), (100_000, False)])
def test_an_unknown_chip_emulates_if_its_measured_ceilings_say_so(
    halves, pays, monkeypatch, tmp_path
):
    monkeypatch.setenv("CLMATMUL_CACHE", str(tmp_path))
    card = replace(ALL_TARGETS["rtx5080"], name="NVIDIA Z", architecture="sm_130")
    rates = {
        "fma float32": 50_000,
        "fma float64": 800,
        "matrix int8": 1e6,
        "matrix float16": halves,
    }
    CeilingStore(card).update(Ceiling.of(Key(*key.split()), measured=rates[key]) for key in rates)
    assert bool(worth_emulating(card, FLOAT32, Problem(8192, 8192, 8192).product)) == pays


@pytest.mark.slow
def test_explain_counts_the_34_products_of_complex128(nvidia_toolchain, capsys):
    def seconds(dtype):
        flags = f"explain emulated --dtype {dtype} --size 2048 --target sm_90 --format json"
        assert main(flags.split()) == 0
        return json.loads(capsys.readouterr().out)["kernels"][0]["least_seconds"]["arithmetic"]

    assert seconds("complex128") / seconds("float64") == pytest.approx(34 / 16)
