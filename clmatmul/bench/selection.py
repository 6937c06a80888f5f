"""Which configuration a row runs, and where its parameters come from."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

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
from clmatmul.store.tunings import SEARCHED

_TRIAL_ROUNDS = 3


class Selector:
    def __init__(self, stopwatch: Stopwatch, builder: Builder) -> None:
        self._stopwatch, self._builder = stopwatch, builder
        self._session = Session.of(stopwatch.queue)
        self._fastest: dict[tuple[str, str, Problem], Method] = {}

    def select(self, variant: Variant, problem: Problem) -> tuple[Method, Origin]:
        if variant.matched:
            # A template must get the same parameters as the original beside it.
            original = replace(variant, template=None)
            small = problem.shrunk(2 * default_size(self._session.device) ** 3)
            if (key := (variant.name, original.label, small)) not in self._fastest:
                self._fastest[key] = self._trial(original, small)
            return self._fastest[key], "tried"
        session, name, ignored = self._session, variant.name, variant.ignored
        wanted = problem.precision, problem.product
        usual: Origin = "measured" if was_measured(session.device) else "guessed"
        stores: dict[str, Origin] = {name: "tuned"} if variant.tuned or name == AUTO else {}
        if variant.tuned or not variant.overrides:
            stores[SEARCHED] = "searched"
        winners = {
            origin: winner
            for store, origin in stores.items()
            if store not in ignored
            for winner in islice(choice.winners(session, store, name, *wanted), 1)
        }
        if name == AUTO:
            method = choice.choose(session, AUTO, *wanted, {}, ignored, variant.allow_emulation)
            return method, next((each for each in winners if winners[each] == method), usual)
        origin = next(iter(winners), usual)
        params = (winners[origin].params if winners else {}) | variant.overrides
        return choice.choose(session, name, *wanted, params, ignored), origin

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
