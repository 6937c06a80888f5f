"""The very parameters that each target gets, run on the default device and in the simulator."""

import shutil

import pytest
from descriptions import TARGETS
from exact_products import Case
from simulator import simulate

from clmatmul.core.precisions import FLOAT32, FLOAT64
from clmatmul.core.problem import Problem
from clmatmul.plan.methods import NAMED


def distinct_cases(precision):
    """Targets of one family share their kernels. Each problem has edges and a short first slab."""
    cases = {}
    for name in ("naive", "register", "tiled", "local", "image"):
        for target in TARGETS.values():
            if not NAMED[name].refusal(target, precision):
                strategy = NAMED[name].configure(target, precision)
                case = Case(strategy, Problem(68, 36, 12, precision, alpha=2, beta=-1))
                cases.setdefault(case.plan.launches[-1].source.render(), case)
    return list(cases.values())


CASES = distinct_cases(FLOAT32) + distinct_cases(FLOAT64)


def named(case):
    return f"{case.strategy.name}-{case.strategy.device.architecture}-{case.problem.precision}"


@pytest.mark.parametrize("case", CASES, ids=named)
def test_on_the_default_device(case, description, queue):
    if reason := case.strategy.refusal(description, case.problem.precision):
        pytest.skip(reason)
    if description.kind != "gpu" and named(case) != "local-gfx906-float32":
        pytest.skip("a CPU driver takes seconds to build each, and the simulator runs them all")
    case.run(queue)


@pytest.mark.slow
def test_in_the_simulator_with_the_targets_limits(require):
    require(shutil.which("oclgrind"), "oclgrind")
    (limits,) = {(target.max_work_group, target.local_bytes) for target in TARGETS.values()}
    log, counts = simulate([case.run for case in CASES], *limits)
    assert not log, log[:3000]
    assert len(counts) == len(CASES)
