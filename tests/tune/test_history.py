"""Searches that an earlier version saved. Version 0.1.0 wrote and named the files."""

import json
import shutil
from pathlib import Path

import pytest
from descriptions import RDNA

from clmatmul.core.dtypes import FLOAT, HALF
from clmatmul.core.precisions import FLOAT16
from clmatmul.core.problem import Problem
from clmatmul.plan.methods import NAMED
from clmatmul.store import cache
from clmatmul.tune import history

FORMAT_1 = Path(__file__).with_name("searches-format-1")


@pytest.mark.parametrize(
    ("problem", "from_scratch"),
    [
        (Problem(512, 512, 512, alpha=1.0, beta=0.0), False),
        (Problem(96, 256, 64, FLOAT16, 3, "NT", "F", -1.5, 0.25), True),
    ],
)
def test_format_1_is_found_and_read(problem, from_scratch, monkeypatch):
    monkeypatch.setattr(history, "__version__", "0.1.0")
    monkeypatch.delenv("PYOPENCL_BUILD_OPTIONS", raising=False)
    shutil.copytree(FORMAT_1, cache.Entry.of("searches", RDNA, 1).path.with_suffix(""))
    (saved,) = FORMAT_1.glob(f"{problem.precision.name}-*.json")

    outcomes = history.SearchHistory(RDNA, problem, from_scratch, pytest.fail).read()
    stored = json.loads(saved.read_bytes())["content"]
    assert list(outcomes.values()) == list(stored.values())
    for strategy, label in zip(outcomes, stored, strict=True):  # which may lack later parameters
        assert set(label.split()) <= set(history.label(strategy).split())
    assert {type(outcome) for outcome in outcomes.values()} == {float, str}


def test_each_type_of_c_has_its_own_search():
    def search(result):
        problem = Problem(64, 64, 64, FLOAT16.storing(result=result))
        return history.SearchHistory(RDNA, problem, False, pytest.fail)

    search(HALF).add(NAMED["naive"].configure(RDNA, FLOAT16), 1.0)
    assert search(HALF).read() and not search(FLOAT).read()
