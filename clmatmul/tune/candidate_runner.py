"""Builds and runs candidates on a live device, in workers: this process never opens a context."""

import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import pyopencl as cl

from clmatmul.core.description import Description
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.devices.query import describe, has_watchdog
from clmatmul.runtime import choice, selfcheck
from clmatmul.runtime.worker import NoWorker, Worker, WorkerLost
from clmatmul.strategies.base import Strategy
from clmatmul.tune import jobs

BUILD_SECONDS = 60
_LEAST_BUILD_SECONDS = 20
_TIMEOUT_FACTOR = 4  # times the slowest build that has succeeded
_MOST_WORKERS = 12
_DEVICE_BYTES_EACH = 2 * 2**30  # a context takes a fraction of this, and the problem needs room

Result = TypeVar("Result")

RUN_SECONDS = 5  # for one product, beside `_SLOWEST` times the fastest so far
_SLOWEST = 10
FIRST_LAUNCH_SECONDS = 30
_LOAD_SECONDS = 3600  # mostly for the reference, which the host computes
_MOST_BUILDS = 500  # a worker keeps all its programs, so after these it is replaced


class BadCandidate(Exception):
    """It hung, crashed, did not build or was wrong. An `Error` is no candidate's fault."""


class OutOfTime(Error):
    """Which is no candidate's fault."""


def _pool_size(device: Description) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Beside a GPU the builds never pause, so the search and the timing need cores of their own.
    free = (cores or 1) - 2 if device.kind == "gpu" else min(cores or 1, device.compute_units)
    return max(1, min(free, _MOST_WORKERS, device.memory_bytes // _DEVICE_BYTES_EACH))


class BuildPool:
    """Compiles in parallel. In processes, since a compiler may hold a lock, or crash."""

    def __init__(self, device: cl.Device) -> None:
        self.size = _pool_size(describe(device))
        self._device = device
        self._threads = ThreadPoolExecutor(self.size)
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._slowest = 0.0
        self._generation = 0  # a build from before the last `cancel` does not start

    def submit(self, strategy: Strategy, problem: Problem) -> "Future[None]":
        """Its result raises a `BadCandidate` if the candidate is to blame."""
        return self._threads.submit(self._build, strategy, problem, self._generation)

    def _build(self, strategy: Strategy, problem: Problem, generation: int) -> None:
        with self._lock:
            if generation != self._generation:
                return
            worker = self._idle.pop() if self._idle else Worker(self._device)
            self._busy.add(worker)
        try:
            worker.start()
            start = time.monotonic()
            worker.call(self._limit(), jobs.precompile, strategy, problem)
            self._slowest = max(self._slowest, time.monotonic() - start)
        except NoWorker:  # no room for another context, so the worker that times will build it
            pass
        except Error as error:
            if generation == self._generation:
                raise BadCandidate(str(error)) from None
        finally:
            with self._lock:
                self._busy.remove(worker)
                if generation == self._generation:
                    self._idle.append(worker)
                else:
                    worker.close()

    def _limit(self) -> float:
        usual = max(_LEAST_BUILD_SECONDS, round(_TIMEOUT_FACTOR * self._slowest))
        return min(usual, BUILD_SECONDS) if self._slowest else BUILD_SECONDS

    def cancel(self) -> None:
        """Stops the builds in flight."""
        with self._lock:
            self._generation += 1
            for worker in self._busy:
                worker.kill()

    def close(self) -> None:
        self.cancel()
        for worker in self._idle:  # all at once, since a context is slow to go
            worker.kill()
        self._threads.shutdown()
        for worker in self._idle:
            worker.close()


class CandidateRunner:
    def __init__(self, device: cl.Device, seconds: float = math.inf) -> None:
        """After so many seconds, whatever it does raises `OutOfTime`."""
        self.device = describe(device)
        self.live = device
        self._deadline, self._has_watchdog = time.monotonic() + seconds, has_watchdog(device)
        self._pool = BuildPool(device)
        self.parallel_builds = self._pool.size
        self._worker = Worker(device)
        self._is_loaded = False
        self._built: set[Strategy] = set()
        self._builds = 0
        self._precompiled: set[Strategy] = set()

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def set_problem(self, problem: Problem) -> None:
        """The problem for all that follows."""
        self._is_loaded = self._is_loaded and problem == self._problem
        self._problem: Problem = problem
        self._fastest: float | None = None
        self._precompiled.clear()
        self._start()  # ahead of the build pool, whose contexts would make it queue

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
        if fault := self._run(strategy, selfcheck.find_fault, selfcheck.SECONDS):
            raise BadCandidate(f"on awkward shapes, {fault}")

    def load(self) -> None:
        self._start()
        if not self._is_loaded:
            self._built.clear()
            self._call(_LOAD_SECONDS, jobs.load, self._problem)
            self._is_loaded = True

    def close(self) -> None:
        self._pool.close()
        self._worker.close()

    def _run(self, strategy: Strategy, job: Callable[..., Result], allowance: float) -> Result:
        if fault := choice.instruction_fault(self.live, strategy):
            raise BadCandidate(fault)
        if self._builds >= _MOST_BUILDS:
            self._worker.close()
        self.load()
        expected = self._fastest or strategy.costs.worst_seconds(self._problem.product.real)
        limit = RUN_SECONDS + _SLOWEST * expected
        try:
            with self._worker.replaced_on_error(Unsuitable):
                if strategy not in self._built:
                    self._builds += 1
                    self._call(BUILD_SECONDS, jobs.build, strategy)
                    if strategy not in self._precompiled:  # PoCL compiles at the first launch
                        allowance += FIRST_LAUNCH_SECONDS
                    if self._has_watchdog:
                        self._call(limit + allowance, jobs.check_launch_time, strategy)
                    self._built.add(strategy)
                return self._call(limit + allowance, job, strategy)
        except OutOfTime:
            raise
        except Error as error:
            raise BadCandidate(str(error)) from None

    def _call(self, seconds: float, job: Callable[..., Result], argument: object) -> Result:
        try:
            if (left := self.seconds_left) > 0:
                return self._worker.call(min(round(seconds, 1), left), job, argument)
        except WorkerLost:
            if self.seconds_left > 0:
                raise
        raise OutOfTime("the time ran out")

    def _start(self) -> None:
        if self._worker.start():
            self._is_loaded, self._builds = False, 0
