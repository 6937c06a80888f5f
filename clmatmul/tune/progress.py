"""Tells how a search is going: a line for each event that matters, and a bar on a terminal."""

import time
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from tqdm import tqdm

from clmatmul.core.problem import Problem
from clmatmul.core.records import AUTO
from clmatmul.results import figures
from clmatmul.results.labels import one_line
from clmatmul.strategies.base import Strategy
from clmatmul.tune.history import Outcome, label

_QUIET_SECONDS = 10  # the longest that a log goes without a line, while candidates come in


class Task(NamedTuple):
    problem: Problem
    tuned: str = AUTO  # or the one strategy that is tuned

    @property
    def label(self) -> str:
        return problem_label(self.problem) + f" {self.tuned}" * (self.tuned != AUTO)


def problem_label(problem: Problem, dtype: str = "") -> str:
    """`dtype` is for a stored name, which this version may not know."""
    size = f"{problem.m}x{problem.n}x{problem.k}"
    batch = f" batch {problem.batch}" * (problem.batch > 1)
    return one_line(f"{size} {dtype or problem.precision} {problem.trans} {problem.order}{batch}")


def speed(problem: Problem, seconds: float) -> str:
    return figures.rate(problem.flops / seconds / 1e9)


class Progress:
    def __init__(
        self, budget: float, warn: Callable[[str], None], note: Callable[[str], None]
    ) -> None:
        self.warn, self._note = cache(warn), note  # every search would give the same warnings
        self._budget = budget
        self._start = self._last_line = time.monotonic()
        self._bar = tqdm(
            total=budget,
            leave=False,
            disable=None,
            bar_format="{desc} |{bar}| {n:.0f} of {total:.0f} s",
        )

    def begin(self, task: Task, seconds: float) -> None:
        self._problem, self._count, self._best = task.problem, 0, ""
        self._name = f"{task.tuned}: " * (task.tuned != AUTO)
        self._say(f"tuning {task.label} for {seconds:.0f} s")

    def resumed(self, count: int) -> None:
        self._count = count
        self._say(f"resuming after {count} candidates")

    def tried(self, strategy: Strategy, outcome: Outcome, is_best: bool) -> None:
        self._count += 1
        if isinstance(outcome, str):
            self._say(f"#{self._count} passed over {label(strategy)}: {one_line(outcome)}")
        elif is_best:
            self._best = f", best {speed(self._problem, outcome)} GFLOP/s"
            self._say(f"#{self._count} {speed(self._problem, outcome)} GFLOP/s {label(strategy)}")
        elif self._bar.disable and time.monotonic() > self._last_line + _QUIET_SECONDS:
            self._say(f"{self._count} tried{self._best}")
        if not self._bar.disable:
            self._bar.n = min(time.monotonic() - self._start, self._budget)
            self._bar.set_description_str(f"{self._name}{self._count} tried{self._best}")

    def comparing(self, count: int) -> None:
        self._say(f"{self._count} tried; a final of {count}")

    def end(self) -> None:
        self._say("done")

    def close(self) -> None:
        self._bar.close()

    def _say(self, text: str) -> None:
        self._last_line = time.monotonic()
        self._note(f"{self._last_line - self._start:5.1f} s  {text}")
