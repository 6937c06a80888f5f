"""Real faults on a real device."""

from contextlib import closing

import pytest
from tune.saboteur import Saboteur

from clmatmul.core.errors import Unsuitable
from clmatmul.core.precisions import FLOAT32
from clmatmul.core.problem import Problem
from clmatmul.plan.methods import NAMED
from clmatmul.tune import candidate_runner
from clmatmul.tune.candidate_runner import BadCandidate, CandidateRunner

PROBLEM = Problem(33, 31, 17)


@pytest.fixture(scope="module")
def runner(device):
    with closing(CandidateRunner(device)) as runner:
        runner.set_problem(PROBLEM)
        yield runner


@pytest.fixture
def sound(description):
    return NAMED["naive"].configure(description, FLOAT32)


@pytest.fixture
def flawed(sound):
    return lambda flaw: Saboteur(device=sound.device, precision=FLOAT32, flaw=flaw, **sound.params)


@pytest.mark.parametrize(
    ("flaw", "finding"), [("wrong", "elements are wrong"), ("wild", "crashed|driver failed")]
)
@pytest.mark.slow
def test_the_next_candidate_outlives_a_faulty_one(flaw, finding, runner, sound, flawed):
    if flaw == "wild" and sound.device.kind != "cpu":
        pytest.skip("a stray write could upset a GPU that others use")
    with pytest.raises(BadCandidate, match=finding):
        runner.verify(flawed(flaw))
    runner.verify(sound)
    assert 0 < runner.time(sound) < 1


@pytest.mark.slow
def test_a_kernel_that_hangs_is_stopped(runner, sound, flawed, monkeypatch):
    runner.time(sound)
    with monkeypatch.context() as patch, pytest.raises(BadCandidate, match="took more than"):
        patch.setattr(candidate_runner, "RUN_SECONDS", 1)
        patch.setattr(candidate_runner, "FIRST_LAUNCH_SECONDS", 0)
        runner.time(flawed("hanging"))
    runner.verify(sound)


@pytest.mark.parametrize(
    ("flaw", "finding"), [("unbuildable", "could not build"), ("fatal to the compiler", "crashed")]
)
def test_the_build_pool_outlives_a_faulty_build(flaw, finding, runner, sound, flawed):
    with pytest.raises(BadCandidate, match=finding):
        runner.precompile(flawed(flaw)).result()
    assert runner.precompile(sound).exception() is None


def test_a_problem_too_large_is_no_candidates_fault(runner, sound):
    runner.set_problem(Problem(2**20, 2**20, 2**20))
    with pytest.raises(Unsuitable, match="largest buffer"):
        runner.time(sound)
    runner.set_problem(PROBLEM)
