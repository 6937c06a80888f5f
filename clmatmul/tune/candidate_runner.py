"""Runs candidates on a live device, in worker processes: this one never opens a context."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

import pyopencl as cl

from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.devices.query import describe
from clmatmul.runtime import choice, selfcheck
from clmatmul.runtime.worker import Worker
from clmatmul.strategies.base import Strategy
from clmatmul.tune import jobs
from clmatmul.tune.build_pool import BUILD_SECONDS, START_SECONDS, BadCandidate, BuildPool

Result = TypeVar("Result")

RUN_SECONDS = 5  # for one product, beside `_SLOWEST` times the fastest so far
_SLOWEST = 10
FIRST_LAUNCH_SECONDS = 30
_LOAD_SECONDS = 3600  # mostly for the reference, which the host computes
_MOST_BUILDS = 500  # a worker keeps all its programs, so after these it is replaced


class CandidateRunner:
    def __init__(self, device: cl.Device) -> None:
        self.device = describe(device)
        self.live = device
        self._pool = BuildPool(device)
        self.parallel_builds = self._pool.size
        self._worker: Worker | None = None
        self._is_loaded = False
        self._built: set[Strategy] = set()
        self._builds = 0
        self._precompiled: set[Strategy] = set()

    def set_problem(self, problem: Problem) -> None:
        """The problem for all that follows."""
        self._problem, self._is_loaded = problem, False
        self._fastest: float | None = None
        self._precompiled.clear()
        self._started()  # ahead of the build pool, whose contexts would make it queue

    def precompile(self, strategy: Strategy) -> "Future[None]":
        self._precompiled.add(strategy)
        return self._pool.submit(strategy, self._problem)

    def stop_compiling(self) -> None:
        if self.device.kind != "gpu":  # there they do no harm, and new contexts are slow to make
            self._precompiled.clear()
            self._pool.cancel()

    def time(self, strategy: Strategy) -> float:
        """One product from a cold cache, as the bench times it."""
        seconds = self._run(strategy, jobs.time, 0)
        self._fastest = min(seconds, self._fastest or seconds)
        return seconds

    def verify(self, strategy: Strategy) -> None:
        """Every element of the problem itself."""
        self._run(strategy, jobs.verify, self._problem.compulsory_bytes / 1e7)

    def verify_irregular_shapes(self, strategy: Strategy) -> None:
        if fault := selfcheck.fault(self.live, strategy):
            raise BadCandidate(f"on awkward shapes, {fault}")

    def load(self) -> Worker:
        worker = self._started()
        if not self._is_loaded:
            self._built.clear()
            worker.call(_LOAD_SECONDS, jobs.load, self._problem)
            self._is_loaded = True
        return worker

    def close(self) -> None:
        self._pool.close()
        self._stop_worker()

    def _run(self, strategy: Strategy, job: Callable[..., Result], allowance: float) -> Result:
        if fault := choice.instruction_fault(self.live, strategy):
            raise BadCandidate(fault)
        if self._builds >= _MOST_BUILDS:
            self._stop_worker()
        worker = self.load()
        expected = self._fastest or strategy.costs.worst_seconds(self._problem.product.real)
        limit = RUN_SECONDS + _SLOWEST * expected
        try:
            if strategy not in self._built:
                self._builds += 1
                worker.call(BUILD_SECONDS, jobs.build, strategy)
                self._built.add(strategy)
                if strategy not in self._precompiled:  # PoCL compiles at the first launch
                    allowance += FIRST_LAUNCH_SECONDS
            return worker.call(round(limit + allowance, 1), job, strategy)
        except Error as error:
            if not isinstance(error, Unsuitable):
                self._stop_worker()  # a faulty kernel may have damaged the context
            raise BadCandidate(str(error)) from None

    def _started(self) -> Worker:
        if self._worker is None or not self._worker.is_alive:
            self._stop_worker()
            try:
                self._worker = Worker(self.live)
                self._worker.call(START_SECONDS, jobs.start)
            except (Error, OSError) as error:
                raise Error(f"cannot start a worker: {error}") from None
        return self._worker

    def _stop_worker(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker, self._is_loaded, self._builds = None, False, 0
