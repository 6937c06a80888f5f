"""The first run on a device whose parameters are guessed."""

import json
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from descriptions import NVIDIA
from tune.fake_device import Clock, FakeRunner, fake_seconds
from tune.saboteur import Saboteur

import clmatmul
from clmatmul.auto import tuned
from clmatmul.auto.candidates import was_measured
from clmatmul.bench import first_run, scorecard
from clmatmul.bench.request import Request, default_size
from clmatmul.cli import main
from clmatmul.cli.commands import bench as bench_command
from clmatmul.core.ceilings import PEAK, Ceiling
from clmatmul.core.precisions import FLOAT16, FLOAT32, PRECISIONS
from clmatmul.core.problem import Problem
from clmatmul.devices.queues import new_queue
from clmatmul.devices.targets import ALL_TARGETS
from clmatmul.limits.stored import CeilingStore
from clmatmul.runtime import choice
from clmatmul.runtime.session import Session
from clmatmul.store.tunings import SEARCHED, Tuning, TuningStore
from clmatmul.strategies import STRATEGIES
from clmatmul.tune import candidate_runner, evaluator, first_search, jobs, progress, tuner
from clmatmul.tune.candidate_runner import BadCandidate, CandidateRunner, OutOfTime

RADEON = ALL_TARGETS["rx7800xt"]
CUBE = Problem(4096, 4096, 4096)
NAIVE_SAMPLE = Path(__file__).parents[2] / "templates/samples/1_naive.cl"
DEFAULT = Request((CUBE,), tuple(STRATEGIES), {})


def stored(device):
    return {each.strategy: each for each in TuningStore(device, tuned=SEARCHED).read()}


@pytest.fixture
def prepare(monkeypatch, shared_neighbours):
    """Gives the runners that it made, on a device that is only a formula."""
    clock = Clock()
    for module in tuner, evaluator, progress:
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(first_run, "_measure_peaks", lambda *_: None)
    monkeypatch.setattr(first_run, "instruction_fault", lambda *_: None)

    def run(device, *requests, **behaviour):
        runners = []

        def make(live, seconds):
            runners.append(runner := FakeRunner(device, clock, **behaviour))
            runner.close, runner.parallel_builds, runner.limit = lambda: None, 2, seconds
            return runner

        monkeypatch.setattr(first_search, "CandidateRunner", make)
        first_run.prepare(None, device, requests, pytest.fail, print)
        return runners

    run.clock = clock
    return run


def test_each_strategy_is_searched_once_within_90_seconds(prepare):
    (runner,) = prepare(RADEON, DEFAULT)
    assert prepare.clock.now < runner.limit <= 90
    winners = stored(RADEON)
    assert winners.keys() == {"naive", "register", "tiled", "local", "image"}
    for name, winner in winners.items():
        guess = STRATEGIES[name].configure(RADEON, FLOAT32)
        gain = fake_seconds(guess, winner.problem.product) / winner.seconds
        assert winner.speedup == pytest.approx(gain) and gain >= 1
        assert winner.params.get("split_k", 1) == 1
    assert any(each.speedup > 1.05 for each in winners.values())
    assert not prepare(RADEON, DEFAULT)


def test_an_interruption_keeps_what_was_found(prepare):
    def seconds(strategy, product):
        if strategy.name == "local":
            raise KeyboardInterrupt
        return fake_seconds(strategy, product)

    request = replace(DEFAULT, strategies=("tiled", "local"))
    with pytest.raises(KeyboardInterrupt):
        prepare(RADEON, request, seconds=seconds)
    assert stored(RADEON).keys() == {"tiled"}
    (runner,) = prepare(RADEON, request)
    assert {each.name for each in runner.builds} == {"local"}


@pytest.mark.parametrize("step", ["build", "time", "verify", "irregular"])
def test_a_faulty_candidate_costs_only_itself(prepare, step):
    guess = STRATEGIES["local"].configure(RADEON, FLOAT32)
    request = replace(DEFAULT, strategies=("local",))
    prepare(RADEON, request, faults=lambda each: step if each.tile != guess.tile else None)
    params = stored(RADEON)["local"].params
    assert (params["tile_m"], params["tile_n"]) == guess.tile


@pytest.mark.parametrize(
    ("device", "change"),
    [
        (NVIDIA, {}),
        (RADEON, {"ignored": (SEARCHED,)}),
        (RADEON, {"strategies": ("local",), "matched": True}),
        (RADEON, {"strategies": ("local",), "overrides": {"vector": (1, 2)}}),
        (RADEON, {"problems": (replace(CUBE, precision=PRECISIONS["tf32"]),)}),
        (RADEON, {"strategies": ("volkov", "emulated", "tensor")}),
    ],
)
def test_nothing_is_searched_that_no_row_would_use(prepare, device, change):
    assert not prepare(device, replace(DEFAULT, **change))


def test_the_scorecard_searches_each_types_kernel_within_90_seconds(prepare):
    (runner,) = prepare(RADEON, *scorecard.bursts(RADEON), *scorecard.sustained(RADEON))
    found = {(each.strategy, each.dtype) for each in TuningStore(RADEON, tuned=SEARCHED).read()}
    assert found >= {("tensor", "float16"), ("tensor", "int8"), ("local", "float64")}
    assert runner.limit <= 90 and not any("complex" in dtype for _, dtype in found)


def test_if_the_matrix_cores_fail_their_check_the_next_kernel_is_searched(prepare, monkeypatch):
    monkeypatch.setattr(first_run, "instruction_fault", lambda _, each: each.uses_matrix_cores)
    request = Request((replace(CUBE, precision=FLOAT16),), ("auto", "tensor"), {})
    prepare(RADEON, request)
    assert stored(RADEON).keys() == {"local"} and not prepare(RADEON, request)


def winner(device, name, seconds, problem=CUBE, **params):
    params = STRATEGIES[name].configure(device, problem.precision, params).params
    return Tuning(
        dtype=problem.precision.name, m=problem.m, n=problem.n, k=problem.k, batch=1, trans="NN",
        order="C", strategy=name, params=params, seconds=seconds, speedup=1, driver=device.driver,
    )  # fmt: skip


def test_auto_takes_the_fastest_winner_only_where_it_is_known_to_be_better():
    def pick(tunings, problem):
        found = tuned.searched(tunings, RADEON, problem.precision, problem.product, "auto")
        return next((strategy.name for _, strategy in found), None)

    both = [winner(RADEON, "local", 2), winner(RADEON, "tiled", 1)]
    assert pick(both, Problem(6144, 8192, 5000, trans="NT")) == "tiled"
    assert pick(both, Problem(1, 4096, 4096)) is pick(both, Problem(96, 96, 96)) is None
    assert pick(both[1:], CUBE) is None  # `local` may be faster
    halves = replace(CUBE, precision=FLOAT16)
    assert pick([winner(RADEON, "local", 1, halves)], halves) is None  # and so may `tensor`


def test_a_search_never_gives_auto_matrix_cores_that_lose_small_numbers():
    card, halves = ALL_TARGETS["mi210"], replace(CUBE, precision=FLOAT16)
    both = [winner(card, "local", 9, halves), winner(card, "tensor", 1, halves)]
    ((_, picked),) = tuned.searched(both, card, FLOAT16, halves.product, "auto")
    assert picked.name == "local"


@pytest.mark.parametrize(("gflops", "size"), [(30_000, 4096), (2000, 2048), (300, 1024), (5, 512)])
def test_the_default_size_follows_the_measured_speed(gflops, size):
    CeilingStore(RADEON).update([Ceiling.of(PEAK, measured=gflops)])
    assert default_size(RADEON) == size


def test_a_new_default_size_is_used_and_the_kernel_is_read_once(monkeypatch, tmp_path, capsys):
    """It may come from a pipe."""
    kernel = tmp_path / "mine.cl"
    kernel.write_text(NAIVE_SAMPLE.read_text())

    def learn_the_speed(*_):
        kernel.write_text("")
        monkeypatch.setattr(bench_command, "default_size", lambda device: 24)

    monkeypatch.setattr(first_run, "prepare", learn_the_speed)
    usual = "bench --device 0 --strategy naive --peer none --format json --kernel"
    assert main([*usual.split(), str(kernel)]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [(row["m"], row["status"]) for row in rows] == [(24, "ok")] * 2


def test_bench_and_matmul_use_a_winner_and_guessed_does_not(device, description, capsys):
    found = winner(description, "naive", 1, block_m=2, block_n=2)
    TuningStore(description, tuned=SEARCHED).save(found)

    def row(*flags):
        usual = "bench --device 0 --strategy naive --size 40 --peer none --format json"
        assert main([*usual.split(), *flags]) == 0
        (row,) = json.loads(capsys.readouterr().out)["rows"]
        return row["params_origin"] == "searched", row["params"] == found.params

    assert (row(), row("--guessed")) == ((True, True), (False, False))
    session, ones = Session.of(queue := new_queue(device)), np.ones((8, 8), np.float32)
    assert choice.choose(session, "naive", FLOAT32, CUBE.product, {}).params == found.params
    assert (clmatmul.matmul(ones, ones, strategy="naive", queue=queue) == 8).all()
    assert main(["tune", "--device", "0", "--clear"]) == 0 and not stored(description)


def test_a_launch_that_could_reset_a_display_is_never_made(device, description, monkeypatch):
    queue, problem = new_queue(device, profiling=True), Problem(64, 64, 2048)
    naive = STRATEGIES["naive"].configure(description, FLOAT32)
    jobs.load(queue, problem)
    jobs.build(queue, naive)
    jobs.check_launch_time(queue, naive)
    monkeypatch.setattr(jobs, "LAUNCH_SECONDS", jobs.time(queue, naive) / 100)
    with pytest.raises(clmatmul.Error, match="could reset the GPU"):
        jobs.check_launch_time(queue, naive)


@pytest.mark.slow
def test_the_runner_stops_at_its_deadline_and_blames_no_candidate(device, description, monkeypatch):
    monkeypatch.setattr(candidate_runner, "has_watchdog", lambda device: False)
    params = STRATEGIES["naive"].configure(description, FLOAT32).params
    hanging = Saboteur(device=description, precision=FLOAT32, flaw="hanging", **params)
    start = time.monotonic()
    with closing(CandidateRunner(device, 4)) as runner, pytest.raises(OutOfTime) as raised:
        runner.set_problem(Problem(33, 31, 17))
        runner.time(hanging)
    assert time.monotonic() - start < 8 and not isinstance(raised.value, BadCandidate)


@pytest.mark.slow
def test_a_real_first_run(description, monkeypatch, capsys):
    """Intel's CPU runtime is guessed as it is."""
    if was_measured(description):
        monkeypatch.setenv("CLMATMUL_ARCHITECTURE", "generic")
    command = "bench --device 0 --strategy tiled,auto --size 256 --peer none --format json"
    for is_first in True, False:
        assert main(command.split()) == 0
        printed = capsys.readouterr()
        assert ("tiled in float32: " in printed.err) == is_first
        row = json.loads(printed.out)["rows"][0]
        assert (row["status"], row["params_origin"]) == ("ok", "searched")
