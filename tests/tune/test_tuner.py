"""Whole runs on a fake device with a fake clock."""

import random
from dataclasses import replace

import pytest
from descriptions import AVX2, NVIDIA, RDNA
from tune.fake_device import Clock, FakeRunner, Killed, fake_seconds

from clmatmul.auto.ranking import ranked
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.precisions import FLOAT32, FLOAT64
from clmatmul.core.problem import Problem
from clmatmul.core.views import Product
from clmatmul.plan.methods import NAMED
from clmatmul.store.tunings import TuningStore
from clmatmul.tune import evaluator, progress, tuner
from clmatmul.tune.history import SearchHistory
from clmatmul.tune.tables import before_and_after

pytestmark = pytest.mark.usefixtures("shared_neighbours")

PROBLEM = Problem(1025, 1025, 1025)
PRODUCT = Product.of(*PROBLEM.views)


def table_of(device, results):
    return before_and_after(device, {progress.Task(each): results[each] for each in results})


def first_pick(device, shipped=True):
    return next(ranked(device, FLOAT32, PRODUCT, shipped=shipped))


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in evaluator, progress, tuner:
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def lines():
    return []


@pytest.fixture
def tune_all(lines):
    def run(runner, seconds, problems, from_scratch=False, tuned="auto"):
        reporter = progress.Progress(seconds, lines.append, lines.append)
        tuners = [tuner.Tuner(runner, each, reporter, from_scratch, tuned) for each in problems]
        return {task.problem: result for task, result in tuner.tune_all(tuners, seconds, reporter)}

    return run


@pytest.fixture
def tune(tune_all):
    def run(runner, seconds=10, **options):
        return tune_all(runner, seconds, [PROBLEM], **options)[PROBLEM]

    return run


def test_the_winner_is_verified_twice_over_and_stored_within_the_budget(tune, clock):
    runner = FakeRunner(RDNA, clock)
    result = tune(runner)
    winner = result.after.strategy
    assert result.before.strategy == first_pick(RDNA) != winner and result.replaces
    assert {("verify", winner), ("irregular", winner)} <= set(runner.steps)
    (stored,) = TuningStore(RDNA).read()
    assert (stored.strategy, stored.params) == (winner.name, winner.params)
    assert stored.speedup == result.before.seconds / result.after.seconds > 1.01
    assert 7 < clock.now <= 10


def test_the_final_comparison_runs_in_rounds_of_alternating_order(tune, clock):
    runner = FakeRunner(RDNA, clock)
    result = tune(runner, 5)
    last_verified = max(i for i, (step, _) in enumerate(runner.steps) if step == "verify")
    order = [strategy for step, strategy in runner.steps[last_verified:] if step == "time"]
    first = list(dict.fromkeys(order))
    assert first[0] == result.before.strategy and len(first) == 1 + result.candidates > 1
    assert order[-2 * len(first) :] in (first + first[::-1], first[::-1] + first)


@pytest.mark.parametrize("step", ["build", "time", "verify", "irregular"])
def test_faulty_candidates_are_recorded_and_rejected(step, tune, clock, lines):
    def is_faulty(strategy):
        return strategy.params.get("layout") == "tiled" and strategy.name == "local"

    def seconds(strategy, product):
        return fake_seconds(strategy, product) / (2 if is_faulty(strategy) else 1)

    def new_runner():
        return FakeRunner(RDNA, clock, seconds=seconds, faults=lambda s: is_faulty(s) and step)

    runner = new_runner()
    result = tune(runner, 15)
    assert not is_faulty(result.kept.strategy)
    assert result.replaces or step == "irregular"
    assert any("passed over local" in line and step in line for line in lines)
    outcomes = SearchHistory(RDNA, PROBLEM, False, pytest.fail).read()
    faulty = {each for each, outcome in outcomes.items() if isinstance(outcome, str)}
    again = new_runner()
    tune(again, 3)
    assert faulty and not faulty & {*again.builds, *(strategy for _, strategy in again.steps)}


def test_a_killed_run_loses_only_the_candidates_in_flight(tune, clock, lines):
    first, second = FakeRunner(RDNA, clock), FakeRunner(RDNA, clock)
    first.dies_after = 30
    with pytest.raises(Killed):
        tune(first)
    assert TuningStore(RDNA).read() == []
    assert tune(second).replaces
    timed = {strategy for _, strategy in first.steps}
    assert len(timed) >= 30 - first.parallel_builds and not timed & second.builds.keys()
    assert any(f"resuming after {len(timed)} candidates" in line for line in lines)


@pytest.mark.parametrize(("gain", "noise", "replaced"), [(1.005, 0, 0), (1, 0.2, 0), (1.3, 0.1, 1)])
def test_the_current_choice_is_replaced_only_beyond_the_noise(gain, noise, replaced, tune, clock):
    current, luck = first_pick(RDNA), random.Random(0)

    def seconds(strategy, product):
        return 1e-3 * (gain if strategy == current else 1) * (1 + noise * luck.random())

    result = tune(FakeRunner(RDNA, clock, seconds=seconds))
    assert result.replaces == replaced == (TuningStore(RDNA).read()[0].params != current.params)
    assert replaced or result.after == result.before


def test_the_next_run_starts_from_the_stored_winner(tune, clock):
    first, second = (tune(FakeRunner(RDNA, clock)) for _ in range(2))
    assert second.before == first.after and second.untuned == first.before
    assert len(TuningStore(RDNA).read()) == 1


def test_a_pick_that_failed_once_gets_another_chance_in_the_next_run(tune, clock):
    pick = first_pick(RDNA)
    unlucky = FakeRunner(RDNA, clock, faults=lambda strategy: strategy == pick and "time")
    assert tune(unlucky, 5).untuned.strategy != pick
    assert tune(FakeRunner(RDNA, clock), 5).untuned.strategy == pick


def test_from_scratch_never_leaves_auto_slower(tune_all, clock):
    shipped, by_rule = first_pick(NVIDIA), first_pick(NVIDIA, shipped=False)
    assert shipped != by_rule

    def seconds(strategy, product):
        return fake_seconds(strategy, product) / (3 if strategy == shipped else 1)

    runner = FakeRunner(NVIDIA, clock, seconds=seconds)
    results = tune_all(runner, 3, [PROBLEM], from_scratch=True)
    result = results[PROBLEM]
    assert shipped not in runner.builds and result.before.strategy == by_rule
    assert (
        result.kept.strategy == shipped and TuningStore(NVIDIA).read()[0].params == shipped.params
    )
    assert "auto keeps" in table_of(NVIDIA, results)


@pytest.mark.parametrize(("device", "overlaps"), [(AVX2, False), (RDNA, True)])
def test_only_a_gpu_is_timed_while_candidates_compile(device, overlaps, tune, clock):
    runner = FakeRunner(device, clock)
    tune(runner)
    assert len(runner.builds) > 5 and runner.timed_while_compiling == overlaps


def test_a_rerun_gets_to_the_problems_that_the_budget_missed(tune_all, clock):
    problems = [Problem(size, size, size) for size in range(1000, 9000, 1000)]
    first = tune_all(FakeRunner(RDNA, clock), 8, problems)
    missed = [problem for problem, result in first.items() if isinstance(result, Unsuitable)]
    assert missed and "budget ran out" in table_of(RDNA, first)
    second = tune_all(FakeRunner(RDNA, clock), 8, problems)
    assert isinstance(second[missed[0]], evaluator.TuningResult)


def test_a_problem_that_cannot_be_done_ends_no_other(tune_all, clock):
    device, double = replace(RDNA, float64=False), replace(PROBLEM, precision=FLOAT64)
    results = tune_all(FakeRunner(device, clock), 6, [double, Problem(*[10**6] * 3), PROBLEM])
    table = table_of(device, results)
    assert "skipped (1)" in table and "no float64" in table and "replaced" in table
    assert "skipped (2)" in table and "largest buffer" in table


def test_nothing_is_stored_if_nothing_works(tune_all, clock):
    runner = FakeRunner(RDNA, clock, faults=lambda strategy: "verify")
    result = tune_all(runner, 10, [PROBLEM])[PROBLEM]
    assert type(result) is Error and "no configuration works" in str(result)
    assert TuningStore(RDNA).read() == []


def test_a_store_that_cannot_be_written_costs_a_warning_a_file(tune_all, clock, folder, lines):
    folder.touch()  # permission bits would not stop root
    results = tune_all(FakeRunner(RDNA, clock), 6, [PROBLEM])
    assert results[PROBLEM].replaces and "not saved" in table_of(RDNA, results)
    assert str(folder) in table_of(RDNA, results).replace("\n    ", "")
    assert sum("cannot save" in line for line in lines) == 2


@pytest.mark.parametrize("content", ['{"local": -1}', "[1]", '{"local block_m=8'])
def test_a_damaged_history_is_begun_again(content, tune, clock, folder, lines):
    tune(FakeRunner(RDNA, clock), 2)
    (path,) = folder.glob("searches/**/*.json")
    path.write_text(f'{{"format": 1, "content": {content}}}')
    assert tune(FakeRunner(RDNA, clock), 4).candidates
    assert sum("damaged" in line for line in lines) == 1


@pytest.mark.parametrize("name", ["register", "image"])
def test_a_strategy_is_tuned_for_itself_and_leaves_auto_alone(name, clock, tune_all):
    runner = FakeRunner(RDNA, clock)
    result = tune_all(runner, 30, [PROBLEM], tuned=name)[PROBLEM]
    assert len(runner.builds) > 20 and {each.name for _, each in runner.steps} == {name}
    assert result.before.strategy == NAMED[name].configure(RDNA, FLOAT32)
    assert result.after.seconds < result.before.seconds
    (stored,) = TuningStore(RDNA, tuned=name).read()
    assert (stored.strategy, stored.params) == (name, result.after.strategy.params)
    assert not TuningStore(RDNA).read() and not SearchHistory(RDNA, PROBLEM, False, print).read()
    again = tune_all(FakeRunner(RDNA, clock), 5, [PROBLEM], tuned=name)[PROBLEM]
    assert again.before.strategy == result.after.strategy


def test_a_guess_that_was_compared_with_nothing_is_not_stored_as_tuned(clock, tune_all):
    results = tune_all(FakeRunner(RDNA, clock), 0.001, [PROBLEM], tuned="register")
    assert not TuningStore(RDNA, tuned="register").read()
    assert "larger --budget" in table_of(RDNA, results)


def test_a_strategy_that_the_device_lacks_is_skipped(clock, tune_all):
    result = tune_all(FakeRunner(AVX2, clock), 5, [PROBLEM], tuned="tensor")[PROBLEM]
    assert isinstance(result, Unsuitable) and "matrix cores" in str(result)
