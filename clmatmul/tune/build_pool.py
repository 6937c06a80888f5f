"""Compiles candidates in parallel. In processes, since a compiler may hold a lock, or crash."""

import os
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

import pyopencl as cl

from clmatmul.core.description import Description
from clmatmul.core.errors import Error
from clmatmul.core.problem import Problem
from clmatmul.devices.query import describe
from clmatmul.runtime.worker import Worker, WorkerLost
from clmatmul.strategies.base import Strategy
from clmatmul.tune import jobs

BUILD_SECONDS = 60
START_SECONDS = 120
_LEAST_BUILD_SECONDS = 20
_TIMEOUT_FACTOR = 4  # times the slowest build that has succeeded
_MOST_WORKERS = 12
_DEVICE_BYTES_EACH = 2 * 2**30  # a context takes a fraction of this, and the problem needs room


class BadCandidate(Exception):
    """It hung, crashed, did not build or was wrong. An `Error` is no candidate's fault."""


def _pool_size(device: Description) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Beside a GPU the builds never pause, so the search and the timing need cores of their own.
    free = (cores or 1) - 2 if device.kind == "gpu" else min(cores or 1, device.compute_units)
    return max(1, min(free, _MOST_WORKERS, device.memory_bytes // _DEVICE_BYTES_EACH))


class BuildPool:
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
            try:
                worker = self._idle.pop() if self._idle else Worker(self._device)
            except OSError:
                return
            self._busy.add(worker)
        try:
            # If there is no room for another context, the worker that times builds for itself.
            with suppress(WorkerLost):
                worker.call(START_SECONDS, jobs.start)
            if worker.is_alive:
                start = time.monotonic()
                worker.call(self._limit(), jobs.precompile, strategy, problem)
                self._slowest = max(self._slowest, time.monotonic() - start)
        except Error as error:
            if generation == self._generation:
                raise BadCandidate(str(error)) from None
        finally:
            with self._lock:
                self._busy.remove(worker)
                if worker.is_alive and generation == self._generation:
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
