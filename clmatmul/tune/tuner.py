"""Tunes problems within a budget: the search, the final comparison, and the stored entry."""

import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, Future, wait
from itertools import islice

from clmatmul.auto import rule
from clmatmul.auto.ranking import ranked
from clmatmul.auto.tuned import configured
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.records import AUTO
from clmatmul.plan.plans import check_room
from clmatmul.runtime import choice
from clmatmul.store.tunings import SEARCHED, Tuning, TuningStore
from clmatmul.strategies import NATIVE
from clmatmul.strategies.base import Strategy
from clmatmul.tune.candidate_runner import CandidateRunner
from clmatmul.tune.evaluator import FEWEST_ROUNDS, Evaluator, TuningResult, compare
from clmatmul.tune.history import SearchHistory
from clmatmul.tune.progress import Progress, Task
from clmatmul.tune.search import Search

_LIKELY = 6
_EARLIER_WINNERS = 2
_COMPARISON_SHARE = 0.2  # of the time, up to:
_COMPARISON_SECONDS = 20
_USEFUL_SECONDS = 10  # in much less, a search hardly gets past its first builds


class Tuner:
    """Finds the fastest configuration of one strategy, or for `auto` of any."""

    share = 1.0  # of a budget, beside other tuners
    _may_split = True
    _fewest = 0  # candidates that are timed, even if that takes more than its seconds

    def __init__(
        self,
        runner: CandidateRunner,
        problem: Problem,
        progress: Progress,
        from_scratch: bool,
        tuned: str = AUTO,
    ) -> None:
        self.task = Task(problem, tuned)
        self.history = SearchHistory(runner.device, problem, from_scratch, progress.warn, tuned)
        self._runner, self._progress, self._from_scratch = runner, progress, from_scratch
        self._store = TuningStore(runner.device, progress.warn, tuned)
        self._searched = TuningStore(runner.device, progress.warn, SEARCHED)

    def run(self, seconds: float) -> TuningResult:
        """Raises `Unsuitable` if the device cannot do the problem, or `Error` if nothing works."""
        deadline = time.monotonic() + seconds
        runner, device, (problem, tuned) = self._runner, self._runner.device, self.task
        if not any(self._untuned()):
            rule.usual_family(device).configure(device, problem.precision.unrounded)  # says why not
        check_room(device, {view.memory.upper(): view.nbytes for view in problem.views})
        runner.set_problem(problem)
        search = Search(device, problem, self._likely(), tuned, self._may_split)
        evaluator = Evaluator(runner, search, self.history, self._progress)
        try:
            comparison = min(_COMPARISON_SHARE * seconds, _COMPARISON_SECONDS)
            _explore(evaluator, deadline - comparison, self._fewest)
        finally:
            runner.stop_compiling()
        result = compare(evaluator, (self._start, self._current, self._untuned), deadline)
        if tuned != AUTO and not (result.candidates or result.replaces or self._fewest):
            return result  # or `bench --tuned` would show our guess as tuned
        return result._replace(saved=self._store.save(self._tuning(result)))

    def _untuned(self, shipped: bool = True) -> Iterator[Strategy]:
        device, (problem, tuned) = self._runner.device, self.task
        live, wanted = self._runner.live, (problem.precision, problem.product)
        if shipped:
            yield from choice.tuned(live, device, self._searched.read(), *wanted, tuned)
        if tuned == AUTO:
            yield from ranked(device, *wanted, shipped=shipped)
        else:
            yield NATIVE[tuned].configure(device, problem.precision)

    def _current(self) -> Iterator[Strategy]:
        """What would be tried now, in its order."""
        runner, stored, p = self._runner, self._store.read(), self.task.problem
        yield from choice.tuned(runner.live, runner.device, stored, p.precision, p.product)
        yield from self._untuned()

    def _start(self) -> Iterator[Strategy]:
        return self._untuned(shipped=False) if self._from_scratch else self._current()

    def _likely(self) -> Iterator[Strategy]:
        yield from islice(self._start(), _LIKELY)
        if not self._from_scratch:
            device, precision = self._runner.device, self.task.problem.precision
            stored = [each for each in self._store.read() if each.dtype == precision.name]
            for each in stored[-_EARLIER_WINNERS:]:
                if strategy := configured(device, precision, each.strategy, each.params):
                    yield strategy

    def _tuning(self, result: TuningResult) -> Tuning:
        p, (strategy, seconds) = self.task.problem, result.kept
        return Tuning(
            dtype=p.precision.name, m=p.m, n=p.n, k=p.k, batch=p.batch, trans=p.trans,
            order=p.order, strategy=strategy.name, params=strategy.params, seconds=seconds,
            speedup=result.untuned.seconds / seconds, driver=self._runner.device.driver,
            result=p.precision.unusual_result,
        )  # fmt: skip


def tune_all(
    tuners: Iterable[Tuner], budget: float, progress: Progress, useful: float = _USEFUL_SECONDS
) -> Iterator[tuple[Task, TuningResult | Error]]:
    """The least searched go first, so that a rerun gets to those that a short budget missed."""
    deadline = time.monotonic() + budget
    waiting = sorted(tuners, key=lambda tuner: tuner.history.size)
    least = min(useful, budget / 4)
    any_tuned = False  # however short the budget, one is
    for done, tuner in enumerate(waiting):
        left = deadline - time.monotonic()
        result: TuningResult | Error
        result = Unsuitable("the budget ran out; run the command again to go on")
        if left > 0 or not any_tuned:
            own = left * tuner.share / sum(each.share for each in waiting[done:])
            seconds = max(0, own, min(left, least * tuner.share))
            progress.begin(tuner.task, seconds)
            try:
                result = tuner.run(seconds)
                any_tuned = True
            except Error as error:
                result = error
            progress.end()
        yield tuner.task, result


def _explore(evaluator: Evaluator, deadline: float, fewest: int) -> None:
    runner, search = evaluator.runner, evaluator.search
    # On a CPU a compiler would slow whatever is timed, so the two take turns.
    take_turns = runner.device.kind != "gpu"
    building: dict[Future[None], Strategy] = {}

    def seconds_left() -> float:
        if len(search.seconds) < fewest:
            return runner.seconds_left
        comparison = 2 * FEWEST_ROUNDS * min(search.seconds.values(), default=0)
        return deadline - comparison - time.monotonic()

    while seconds_left() > 0:
        while len(building) < runner.parallel_builds and (candidate := search.propose()):
            building[runner.precompile(candidate)] = candidate
        if not building:
            return
        runner.load()
        done, running = wait(
            building, seconds_left(), ALL_COMPLETED if take_turns else FIRST_COMPLETED
        )
        if running and take_turns:
            runner.stop_compiling()
            building = {build: building[build] for build in building if build in done}
        ready = [build for build in building if build in done]
        # Beside a GPU, one at a time: each result frees a worker and informs its next candidate.
        for build in ready if take_turns else ready[:1]:
            evaluator.evaluate(building.pop(build), build)
