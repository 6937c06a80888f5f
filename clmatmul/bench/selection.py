"""Which configuration a row runs, and where its parameters come from."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import pyopencl as cl

from clmatmul.auto.candidates import was_measured
from clmatmul.bench.request import default_size
from clmatmul.core.errors import Error
from clmatmul.core.problem import Problem
from clmatmul.core.records import AUTO, Origin
from clmatmul.core.verify import Inputs
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import StrategyGemm
from clmatmul.measure.stopwatch import Stopwatch, interleaved
from clmatmul.measure.variant import Variant
from clmatmul.plan.methods import Method
from clmatmul.runtime import choice
from clmatmul.runtime.builder import Builder
from clmatmul.runtime.session import Session
from clmatmul.store.tunings import TuningStore
from clmatmul.strategies.base import Strategy

_TRIAL_ROUNDS = 3


class Selector:
    def __init__(self, stopwatch: Stopwatch, builder: Builder) -> None:
        self._stopwatch, self._builder = stopwatch, builder
        self._session = Session.of(stopwatch.queue)
        self._stored = cache(lambda name: TuningStore(stopwatch.device, tuned=name).read())
        self._fastest: dict[tuple[str, str, Problem], Method] = {}

    def select(self, variant: Variant, problem: Problem) -> tuple[Method, Origin]:
        session, device, precision = self._session, self._session.device, problem.precision
        usual: Origin = "measured" if was_measured(device) else "guessed"
        if variant.name == AUTO:
            options = variant.untuned, variant.allow_emulation
            strategy = choice.choose(session, AUTO, precision, problem.product, {}, *options)
            is_tuned = not variant.untuned and strategy == self._winner(AUTO, problem)
            return strategy, "tuned" if is_tuned else usual
        if variant.matched:
            # A template must get the same parameters as the original beside it.
            original = replace(variant, template=None)
            small = problem.shrunk(2 * default_size(device) ** 3)
            if (key := (variant.name, original.label, small)) not in self._fastest:
                self._fastest[key] = self._trial(original, small)
            return self._fastest[key], "tried"
        winner = self._winner(variant.name, problem) if variant.tuned else None
        params = (winner.params if winner else {}) | variant.overrides
        strategy = choice.choose(session, variant.name, precision, problem.product, params)
        return strategy, "tuned" if winner else usual

    def _winner(self, name: str, problem: Problem) -> Strategy | None:
        live, device = self._session.programs.device, self._session.device
        found = choice.tuned(live, device, self._stored(name), problem.precision, problem.product)
        return next(found, None)

    def _trial(self, variant: Variant, problem: Problem) -> Method:
        """The fastest of the variant's configurations. Its row is verified and timed afresh."""
        strategies = variant.configurations(self._session.device, problem.precision)
        if len(strategies) == 1:
            return strategies[0]
        buffers = Buffers(self._stopwatch, problem)
        gemms = [StrategyGemm(each, buffers, variant) for each in strategies]
        self._builder.start(launch.source for gemm in gemms for launch in gemm.plan.launches)
        buffers.load(Inputs.draw(problem))
        self._builder.finish()
        seconds: dict[Method, float] = {}
        for gemm in interleaved(gemms, lambda rounds: rounds < _TRIAL_ROUNDS):
            with suppress(Error, cl.Error):  # if none works, the row says why
                time = gemm.time(cold=True).seconds
                seconds[gemm.strategy] = min(time, seconds.get(gemm.strategy, time))
        return min(seconds, key=seconds.__getitem__, default=strategies[0])
