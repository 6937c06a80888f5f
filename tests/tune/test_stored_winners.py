"""The store, and what `auto` makes of it."""

import json
import pickle
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from descriptions import NVIDIA, RDNA

from clmatmul import matmul
from clmatmul.auto import tuned as tuning_lookup
from clmatmul.bench.request import Request
from clmatmul.bench.runner import Bench
from clmatmul.core.precisions import FLOAT16, TF32
from clmatmul.core.problem import Problem
from clmatmul.core.views import Product
from clmatmul.plan.methods import NAMED
from clmatmul.runtime import choice, selfcheck
from clmatmul.runtime.session import Session
from clmatmul.store import cache
from clmatmul.store.tunings import Tuning, TuningStore
from clmatmul.tune.tables import listing

FORMAT_1 = Path(__file__).with_name("tunings-format-1.json")  # version 0.1.0 wrote it
TUNING = Tuning(**json.loads(FORMAT_1.read_bytes())["content"][0])


def put(device, text):
    path = cache.Entry.of("tunings", device, 1).path
    path.parent.mkdir(parents=True)
    path.write_text(text)
    return path


def suitable(tunings, problem, device=RDNA):
    found = tuning_lookup.suitable(tunings, device, problem.precision, Product.of(*problem.views))
    return [strategy for _, strategy in found]


def test_format_1_is_read_and_written():
    path = put(RDNA, FORMAT_1.read_text())
    (strategy,) = suitable(TuningStore(RDNA).read(), Problem(512, 512, 512))
    assert strategy.name == "local" and strategy.params.items() >= TUNING.params.items()
    TuningStore(RDNA).save(TUNING)
    assert path.read_text() == FORMAT_1.read_text()


@pytest.mark.parametrize(
    ("problem", "applies"),
    [
        (Problem(512, 512, 512, order="F", alpha=2, beta=1), True),
        (Problem(500, 500, 600), True),
        (Problem(480, 448, 512), True),
        (Problem(35, 79, 19), False),
        (Problem(1024, 1024, 1024), False),
        (Problem(512, 512, 64), False),
        (Problem(512, 512, 512, batch=8), False),
        (Problem(512, 512, 512, trans="NT"), False),
        (Problem(512, 512, 512, FLOAT16), False),
        (Problem(512, 512, 512, TF32), False),
    ],
)
def test_a_winner_applies_to_its_problem_and_near_ones(problem, applies):
    assert bool(suitable([TUNING], problem)) == applies


def test_the_nearest_winner_comes_first():
    larger = replace(TUNING, k=640, params=TUNING.params | {"unroll": 2})
    assert [each.unroll for each in suitable([TUNING, larger], Problem(512, 512, 600))] == [2, 4]


def test_a_winner_is_not_stretched_over_one_more_round_of_work_groups():
    params = NAMED["tensor"].configure(NVIDIA, FLOAT16).params
    sizes = dict(m=12 * params["block_m"], n=11 * params["block_n"], k=256)
    tuning = replace(TUNING, dtype="float16", strategy="tensor", params=params, speedup=1, **sizes)
    assert suitable([tuning], replace(tuning.problem, m=tuning.m - 8), NVIDIA)
    assert not suitable([tuning], replace(tuning.problem, m=tuning.m + 8), NVIDIA)


def test_split_k_is_kept_only_for_the_same_number_of_blocks():
    tuning = replace(TUNING, m=128, n=128, k=8192, params=TUNING.params | {"split_k": 7})
    same, more = (suitable([tuning], Problem(m, 128, 8000))[0] for m in (120, 160))
    assert same.split_k == 7 != more.split_k


@pytest.mark.parametrize(
    "change",
    [
        {"strategy": "future"},
        {"strategy": "tensor", "params": {}},  # it would round float32
        {"dtype": "float8"},
        {"params": {"future": 1}},
        {"params": {"block_m": "128"}},
        {"params": {"tile_m": 7}},
    ],
)
def test_what_this_version_refuses_is_passed_over_and_kept(change):
    refused, store = replace(TUNING, **change), TuningStore(NVIDIA)
    store.save(refused)
    assert suitable(store.read(), TUNING.problem, NVIDIA) == []
    assert "passed over" in listing(NVIDIA, {"auto": store.read()})
    store.save(replace(TUNING, m=64))
    assert refused in store.read()


@pytest.mark.parametrize(
    "change", [{"m": 0}, {"n": "5"}, {"trans": "X"}, {"params": []}, {"speedup": None}]
)
def test_a_damaged_store_is_a_warning(change):
    put(RDNA, json.dumps({"format": 1, "content": [asdict(TUNING) | change]}))
    with pytest.warns(cache.CacheWarning, match="damaged"):
        assert TuningStore(RDNA).read() == []


def test_eight_processes_at_once_lose_no_entry():
    script = """
import multiprocessing, pickle, sys
from dataclasses import replace
from clmatmul.store.tunings import TuningStore
device, tuning = pickle.load(sys.stdin.buffer)
def save(m):
    return all([TuningStore(device).save(replace(tuning, m=m, n=n)) for n in range(2, 7)])
with multiprocessing.get_context("fork").Pool(8) as pool:
    assert all(pool.map(save, range(2, 10), chunksize=1))
"""
    given, root = pickle.dumps((RDNA, TUNING)), Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", script], input=given, cwd=root, check=True, timeout=120)
    assert len(TuningStore(RDNA).read()) == 40


@pytest.fixture
def store_naive(description):
    """A winner that `auto` would never pick by itself."""

    def store(driver=description.driver, **sizes):
        tuning = replace(TUNING, strategy="naive", params={}, driver=driver, speedup=1, **sizes)
        TuningStore(replace(description, driver=driver)).save(tuning)

    return store


def picked(queue):
    call = list(Session.of(queue).calls.values())[-1]
    multiply = next(launch for launch in call.executable.plan.launches if launch.product)
    return multiply.source.template.rpartition("/")[2]


def multiply(queue, m, n, k):
    a, b = (np.random.default_rng(0).integers(-3, 4, shape) for shape in ((m, k), (k, n)))
    assert (matmul(a.astype("f4"), b.astype("f4"), queue=queue) == a @ b).all()
    return picked(queue)


@pytest.fixture
def new_queue(queue):
    return cl.CommandQueue(queue.context)


def test_matmul_uses_a_winner_near_its_shape_and_reads_the_store_once(
    store_naive, new_queue, monkeypatch
):
    store_naive(m=128, n=1, k=96)
    store_naive(m=128, n=112, k=96)
    assert multiply(new_queue, 128, 112, 96) == "naive"
    monkeypatch.setattr(cache, "folder", lambda: pytest.fail("it looked for the store again"))
    assert multiply(new_queue, 128, 112, 96) == multiply(new_queue, 128, 112, 100) == "naive"
    assert multiply(new_queue, 128, 1, 96) == "naive"
    assert multiply(new_queue, 35, 79, 19) != "naive"


def test_the_bench_uses_it_too(store_naive, device):
    store_naive(m=33, n=31, k=17)
    bench = Bench(device, Request((Problem(33, 31, 17),), ("auto",), {}, peers=()), print, print)
    bench.run()
    assert [(row.status, row.picked) for row in bench.rows] == [("ok", "naive")]


def test_a_winner_from_another_driver_is_verified_before_use(store_naive, new_queue, folder):
    store_naive("older", m=33, n=31, k=17)
    assert multiply(new_queue, 33, 31, 17) == "naive"
    assert list(folder.glob("checks/*/*.json"))


def test_and_passed_over_if_it_fails(store_naive, new_queue, monkeypatch):
    store_naive("older", m=33, n=31, k=17)
    monkeypatch.setattr(selfcheck, "fault", lambda device, strategy: "it is wrong")
    with pytest.warns(choice.FallbackWarning, match="driver older fails .* it is wrong"):
        assert multiply(new_queue, 33, 31, 17) != "naive"


def test_this_drivers_entry_hides_an_older_one():
    TuningStore(replace(RDNA, driver="older")).save(replace(TUNING, driver="older"))
    TuningStore(RDNA).save(TUNING)
    assert TuningStore(RDNA).read() == [TUNING]


def test_a_stored_tensor_kernel_still_needs_sound_instructions(queue, monkeypatch):
    TuningStore(RDNA).save(replace(TUNING, dtype="float16", strategy="tensor", params={}))
    session, product = Session(queue), Product.of(*Problem(512, 512, 512, FLOAT16).views)
    session.device, session.build = RDNA, lambda plan: None
    monkeypatch.setattr(selfcheck, "fault", lambda device, strategy: None)
    assert choice.choose(session, "auto", FLOAT16, product, {}).name == "tensor"
    monkeypatch.setattr(selfcheck, "fault", lambda device, strategy: "smoke")
    with pytest.warns(choice.FallbackWarning, match="wmma failed its self-check"):
        assert choice.choose(session, "auto", FLOAT16, product, {}).name == "local"


@pytest.mark.parametrize("result", [None, "float32"])
def test_a_winner_is_only_for_its_own_type_of_c(store_naive, new_queue, result):
    store_naive(m=128, n=112, k=96, dtype="float16", result=result)
    a, b = np.ones((128, 96), np.float16), np.ones((96, 112), np.float16)
    for dtype in "float16", "float32":
        assert (matmul(a, b, out=np.empty((128, 112), dtype), queue=new_queue) == 96).all()
        assert (picked(new_queue) == "naive") == (dtype == (result or "float16"))


def test_winners_for_two_types_of_c_are_both_kept_and_named():
    half = replace(TUNING, dtype="float16")
    tunings = [replace(half, result=result) for result in (None, "float32", "float128")]
    assert all(map(TuningStore(RDNA).save, tunings)) and TuningStore(RDNA).read() == tunings
    text = listing(RDNA, {"auto": tunings})
    assert all(f"512 float16 {each}" in text for each in ("NN", "to float32", "to float128"))
    assert "passed over" in text and "passed over" not in listing(RDNA, {"auto": tunings[:2]})
