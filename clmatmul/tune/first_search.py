"""The short search that replaces a strategy's guessed parameters on a device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import islice

import pyopencl as cl

from clmatmul.auto.ranking import ranked
from clmatmul.auto.tuned import configured
from clmatmul.core.errors import Error
from clmatmul.core.records import Params
from clmatmul.results.labels import one_line, tile
from clmatmul.strategies import NATIVE
from clmatmul.strategies.base import Strategy
from clmatmul.strategies.blocked import Blocked, shape
from clmatmul.strategies.direct import Direct, Register
from clmatmul.strategies.naive import Naive
from clmatmul.tune.candidate_runner import CandidateRunner
from clmatmul.tune.history import SearchHistory
from clmatmul.tune.neighbours import is_plausible
from clmatmul.tune.progress import Progress, Task, speed
from clmatmul.tune.tuner import Tuner, tune_all

SECONDS = 75  # for all of a default bench's or scorecard's searches
_MOST_SECONDS, _LEAST_SECONDS = 20, 6  # for each of a few, and for each of many
_GRACE_SECONDS = 12  # for the last comparison, after which it is cut off
_SMALL_SHARE = 0.4
# Between them, these have won on most GPUs in the tunings that CLBlast's users have sent in.
_PROVEN_SHAPES = (
    shape(128, 128, 8, 8),
    shape(128, 128, 16, 8),
    shape(64, 64, 8, 8),
    shape(64, 64, 4, 8),
    shape(128, 64, 16, 8),
    shape(64, 128, 4, 16),
    shape(32, 32, 4, 8),
)


class _FirstTuner(Tuner):
    _may_split = False  # its winner is for all sizes
    _fewest = 2  # so that a winner has beaten something

    def __init__(
        self, runner: CandidateRunner, task: Task, progress: Progress, share: float
    ) -> None:
        super().__init__(runner, task.problem, progress, from_scratch=False, tuned=task.tuned)
        self.share, self._store = share, self._searched
        name = f"first {task.tuned}"
        self.history = SearchHistory(runner.device, task.problem, False, progress.warn, name)

    def _current(self) -> Iterator[Strategy]:
        """An earlier winner of this search, and then the guess. `tune`'s winners play no part."""
        return super()._untuned()

    def _untuned(self, shipped: bool = False) -> Iterator[Strategy]:
        """Only the guess, so that a gain is always given against it."""
        return super()._untuned(shipped)

    def _likely(self) -> Iterator[Strategy]:
        device, (problem, name) = self._runner.device, self.task
        yield from self._current()
        picks = ranked(device, problem.precision, problem.product)
        yield from (each.with_split(1) for each in islice(picks, 2) if each.name == name)
        for params in self._promising():
            strategy = configured(device, problem.precision, name, params)
            if strategy and is_plausible(strategy):
                yield strategy

    def _promising(self) -> Iterator[Params]:
        """What has won for a related strategy comes first, so that neither is the luckier."""
        family, dtype = NATIVE[self.task.tuned], self.task.problem.precision.name
        if issubclass(family, Blocked):
            for each in (x for x in self._searched.read() if x.dtype == dtype):
                if issubclass(NATIVE.get(each.strategy, Strategy), Blocked):
                    yield {
                        k: v for k, v in each.params.items() if k in _shared(family, each.strategy)
                    }
            yield from _PROVEN_SHAPES if self._runner.device.kind == "gpu" else ()


def _shared(family: type[Strategy], other: str) -> Sequence[str]:
    loop = "unroll", "prefetch"
    are_alike = issubclass(family, Direct) and issubclass(NATIVE[other], Direct)
    return [*_PROVEN_SHAPES[0], *loop * are_alike]


def search(
    device: cl.Device,
    tasks: Sequence[Task],
    warn: Callable[[str], None],
    note: Callable[[str], None],
) -> None:
    """Stores a winner for each task as it ends, and each candidate's time for a rerun."""
    # `tiled` and `image` go on from where `register` got to, so that one gets another turn.
    shares = [(each, 1.0) for each in tasks if each.tuned != Naive.name]
    brief = (Register.name, Naive.name) if len(shares) > 1 else (Naive.name,)
    shares += [(each, _SMALL_SHARE) for name in brief for each in tasks if each.tuned == name]
    total = sum(share for _, share in shares)
    budget = min(_MOST_SECONDS * total, max(SECONDS, _LEAST_SECONDS * total))
    note(
        f"This device's best parameters are not known, so they are searched for, once, in about "
        f"{budget:.0f} s. --guessed skips that."
    )
    runner = CandidateRunner(device, budget + _GRACE_SECONDS)
    progress = Progress(budget, warn, lambda line: None)
    tuners = [_FirstTuner(runner, task, progress, share) for task, share in shares]
    try:
        with closing(runner), closing(progress):
            for (problem, name), result in tune_all(tuners, budget, progress, useful=0):
                if isinstance(result, Error):
                    outcome = one_line(str(result))
                else:
                    (winner, seconds), before = result.kept, speed(problem, result.current.seconds)
                    after = f"{speed(problem, seconds)} GFLOP/s with {tile(winner.params)}"
                    outcome = f"from {before} to {after}" if result.replaces else after
                note(f"  {name} in {problem.precision}: {outcome}")
    except KeyboardInterrupt:
        note("What was found is kept, and the next run goes on from there.")
        raise
