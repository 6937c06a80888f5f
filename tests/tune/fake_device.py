"""A device that exists only as a formula: the cost model, with quirks that it knows nothing of."""

import functools
import math
import random
import threading
from concurrent.futures import Future, wait

from clmatmul.auto.ranking import guesses
from clmatmul.core.views import Product
from clmatmul.tune.candidate_runner import BadCandidate
from clmatmul.tune.history import label

_PATHS = {
    "gpu": {"register": 1.5, "tiled": 1.3, "image": 1.3, "volkov": 1.5, "chien": 1.5},
    "cpu": {"register": 1.5, "local": 3, "image": 10, "volkov": 5, "chien": 5},
}


@functools.cache
def fake_seconds(strategy, product, seed=0):
    ways = guesses(strategy, product)
    clocks = next((way.clocks for way in ways if way.strategy == strategy), ways[-1].clocks)
    # Each value has a small effect of its own, and register allocation adds some luck.
    quirks = [(f"{strategy.name} {pair}", 0.06) for pair in strategy.params.items()]
    quirks.append((label(strategy), 0.05))
    logarithm = sum(random.Random(f"{seed} {name}").uniform(0, most) for name, most in quirks)
    path = _PATHS[strategy.device.kind].get(strategy.name, 1)
    return clocks * path * math.exp(logarithm) / 2e9


class Clock:
    now = 0.0

    def monotonic(self):
        return self.now


class Killed(BaseException):
    pass


class FakeRunner:
    """`faults(strategy)` names the step, if any, at which a candidate fails."""

    live = None
    seconds_left = 60

    def __init__(self, device, clock, *, seconds=fake_seconds, faults=lambda strategy: None):
        self.device, self.parallel_builds = device, 12 if device.kind == "gpu" else 2
        self._clock, self._seconds, self._faults = clock, seconds, faults
        self.builds = {}
        self.steps = []  # each step's name and strategy
        self.timed_while_compiling = False
        self.dies_after = math.inf  # builds

    def set_problem(self, problem):
        self._product = Product.of(*problem.views)

    def precompile(self, strategy):
        if len(self.builds) >= self.dies_after:
            raise Killed
        self._clock.now += 2 / self.parallel_builds
        build = self.builds[strategy] = Future()
        if self._faults(strategy) == "build":
            build.set_exception(BadCandidate("it failed to build"))
        else:  # every other one is still at work when the one before it ends
            threading.Timer(0.003 * (len(self.builds) % 2 == 0), build.set_result, [None]).start()
        return build

    def load(self):
        pass

    def stop_compiling(self):
        wait(self.builds.values())

    def time(self, strategy):
        self._step("time", strategy)
        self.timed_while_compiling |= not all(build.done() for build in self.builds.values())
        seconds = self._seconds(strategy, self._product)
        self._clock.now += seconds + 0.01
        return seconds

    def verify(self, strategy):
        self._step("verify", strategy)

    def verify_irregular_shapes(self, strategy):
        self._step("irregular", strategy)

    def _step(self, name, strategy):
        self.steps.append((name, strategy))
        if self._faults(strategy) == name:
            raise BadCandidate(f"it failed at {name}")
