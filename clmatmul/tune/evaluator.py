"""Tries candidates on one problem, and tells the search, its history and the user of each."""

import math
import textwrap
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager

from clmatmul.strategies.base import Strategy
from clmatmul.tune.candidate_runner import BadCandidate, CandidateRunner
from clmatmul.tune.history import Outcome, SearchHistory
from clmatmul.tune.progress import Progress
from clmatmul.tune.search import Search

_FAULT_LENGTH = 300  # a build log can run to pages
_REPEATS = 5
_TOO_SLOW = 1.25  # times the best, after which a candidate is not repeated
_LONG_SECONDS = 0.5  # for one product, which then needs no repeat


class Evaluator:
    def __init__(
        self, runner: CandidateRunner, search: Search, history: SearchHistory, progress: Progress
    ) -> None:
        self.runner, self.search, self.progress, self._history = runner, search, progress, history
        # Of this run alone: what `auto` picks gets another chance in the next.
        self.faults: dict[Strategy, str] = {}
        self._verified: set[Strategy] = set()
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

    def _verify(self, strategy: Strategy) -> None:
        if strategy not in self._verified:
            self.runner.verify(strategy)
            self._verified.add(strategy)

    def _record(self, strategy: Strategy, outcome: Outcome, is_best: bool) -> None:
        self._history.add(strategy, outcome)
        self.search.record(strategy, outcome)
        self.progress.tried(strategy, outcome, is_best)
