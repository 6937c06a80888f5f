"""Tries candidates on one problem: each as it comes, and in the end the fastest side by side."""

import math
import statistics
import textwrap
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from clmatmul.core.errors import Error
from clmatmul.measure.stopwatch import interleaved
from clmatmul.strategies.base import Strategy
from clmatmul.tune.candidate_runner import BadCandidate, CandidateRunner
from clmatmul.tune.history import Outcome, SearchHistory
from clmatmul.tune.progress import Progress
from clmatmul.tune.search import Search

_FAULT_LENGTH = 300  # a build log can run to pages
_REPEATS = 5
_TOO_SLOW = 1.25  # times the best, after which a candidate is not repeated
_LONG_SECONDS = 0.5  # for one product, which then needs no repeat

MARGIN = 1.01  # by which a candidate must be faster, in three rounds out of four
FEWEST_ROUNDS = 7
_FEWEST_ROUNDS_ALONE = 3  # when there is nothing to compare with
_MOST_ROUNDS = 25
_MOST_CANDIDATES = 4

Times = dict[Strategy, list[float]]
Preferences = Callable[[], Iterable[Strategy]]  # the first that works counts


class Evaluator:
    """Tells the search, its history and the user of each outcome."""

    def __init__(
        self, runner: CandidateRunner, search: Search, history: SearchHistory, progress: Progress
    ) -> None:
        self.runner, self.search, self.progress, self._history = runner, search, progress, history
        # Of this run alone: what `auto` picks gets another chance in the next.
        self.faults: dict[Strategy, str] = {}
        self._verify = cache(runner.verify)
        if earlier := history.read():
            progress.resumed(len(earlier))
        for strategy, outcome in earlier.items():
            search.record(strategy, outcome)

    def evaluate(self, strategy: Strategy, build: "Future[None]") -> None:
        best = min(self.search.seconds.values(), default=math.inf)
        with self.rejecting_on_fault(strategy):
            build.result()
            # The least, since all that disturbs a time lengthens it. The first run is a warm-up.
            seconds = self.runner.time(strategy)
            for repeat in range(_REPEATS - 1):
                if seconds > _LONG_SECONDS or (repeat and seconds > _TOO_SLOW * best):
                    break
                seconds = min(seconds, self.runner.time(strategy))
            if seconds < best:  # verifying is slow, so the others wait for the final comparison
                self._verify(strategy)
            self._record(strategy, seconds, is_best=seconds < best)

    def works(self, strategy: Strategy) -> bool:
        if strategy not in self.faults:
            with self.rejecting_on_fault(strategy):
                self._verify(strategy)
        return strategy not in self.faults

    @contextmanager
    def rejecting_on_fault(self, strategy: Strategy) -> Iterator[None]:
        try:
            yield
        except BadCandidate as fault:
            self.faults[strategy] = textwrap.shorten(str(fault), _FAULT_LENGTH)
            self._record(strategy, self.faults[strategy], is_best=False)

    def _record(self, strategy: Strategy, outcome: Outcome, is_best: bool) -> None:
        self._history.add(strategy, outcome)
        self.search.record(strategy, outcome)
        self.progress.tried(strategy, outcome, is_best)


class Timed(NamedTuple):
    strategy: Strategy
    seconds: float


class TuningResult(NamedTuple):
    before: Timed  # where the search began: `current`, unless that was from scratch
    after: Timed  # the best that it found
    current: Timed  # what `auto` picked until now
    untuned: Timed  # and what it picks with nothing stored
    replaces: bool  # whether `after` beat `current`
    candidates: int  # how many were compared with `before`
    saved: bool | None = None  # None if there was nothing to store

    @property
    def kept(self) -> Timed:
        return self.after if self.replaces else self.current


def beats(candidate: list[float], baseline: list[float]) -> bool:
    """From the times of each round. Noise decides a round either way, so it seldom wins most."""
    wins = [old > MARGIN * new for new, old in zip(candidate, baseline, strict=True)]
    return 4 * sum(wins) >= 3 * len(wins)


def compare(
    evaluator: Evaluator, baselines: Sequence[Preferences], deadline: float
) -> TuningResult:
    """The final. `baselines` give the result's `before`, `current` and `untuned`."""
    restarts = 0  # after a fault, which takes one configuration out
    while True:
        before, current, untuned = (_first_that_works(evaluator, each()) for each in baselines)
        gives_up = restarts >= _MOST_CANDIDATES and time.monotonic() > deadline
        candidates = [] if gives_up else _candidates(evaluator, before, deadline)
        if times := _time_in_rounds(evaluator, [before, current, untuned, *candidates], deadline):
            timed = {each: Timed(each, statistics.median(times[each])) for each in times}
            better = (each for each in candidates if beats(times[each], times[before]))
            after = min(better, key=lambda each: timed[each].seconds, default=before)
            with evaluator.rejecting_on_fault(after):
                if after != before:
                    evaluator.runner.verify_irregular_shapes(after)
                shown = timed[before], timed[after], timed[current], timed[untuned]
                return TuningResult(*shown, beats(times[after], times[current]), len(candidates))
        restarts += 1


def _first_that_works(evaluator: Evaluator, strategies: Iterable[Strategy]) -> Strategy:
    if found := next(filter(evaluator.works, strategies), None):
        return found
    raise Error(f"no configuration works: {next(iter(evaluator.faults.values()), 'none fits')}")


def _candidates(evaluator: Evaluator, before: Strategy, deadline: float) -> list[Strategy]:
    """As many as there is time for, and at least one."""
    chosen: list[Strategy] = []
    for each in evaluator.search.fastest():
        needed = (len(chosen) + 2) * FEWEST_ROUNDS * evaluator.search.seconds[each]
        if len(chosen) == _MOST_CANDIDATES or (chosen and time.monotonic() + needed > deadline):
            break
        if each != before and evaluator.works(each):
            chosen.append(each)
    return chosen


def _time_in_rounds(evaluator: Evaluator, strategies: list[Strategy], deadline: float) -> Times:
    """Empty if one of them failed."""
    times: Times = {each: [] for each in strategies}
    evaluator.progress.comparing(len(times))
    fewest = FEWEST_ROUNDS if len(times) > 1 else _FEWEST_ROUNDS_ALONE
    halfway = (time.monotonic() + deadline) / 2  # the rest is for the irregular shapes

    def needs_more(rounds: int) -> bool:
        return rounds < (fewest if time.monotonic() > halfway else _MOST_ROUNDS)

    for each in interleaved(list(times), needs_more):
        with evaluator.rejecting_on_fault(each):
            times[each].append(evaluator.runner.time(each))
        if each in evaluator.faults:
            return {}
    return times
