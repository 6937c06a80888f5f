"""Continuous loads on an OpenCL queue."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import pyopencl as cl

from clmatmul.measure.buffers import Buffers
from clmatmul.measure.load import ContinuousLoad, Mark, steady_factors
from clmatmul.runtime.scratch import is_done
from clmatmul.runtime.session import Executable, Session


class _QueueLoad(ContinuousLoad):
    def __init__(self, buffers: Buffers) -> None:
        buffers.queue.finish()
        # Without profiling, for which drivers pause between kernels.
        self._queue = cl.CommandQueue(buffers.queue.context, buffers.queue.device)
        self._factors = steady_factors(*buffers.factors, buffers.problem.precision.sums)

    def _mark(self, event: cl.Event) -> Mark:
        self._queue.flush()
        return Mark(partial(is_done, event), event.wait)


class PlanLoad(_QueueLoad):
    def __init__(self, buffers: Buffers, executable: Executable) -> None:
        super().__init__(buffers)
        plan, self._session = executable.plan, Session.of(buffers.queue)
        # Taken once: the pool would allocate large scratch memory anew for each product in flight.
        self._memory = {**buffers.memory, **self._session.scratch.take(plan.scratch, ())}
        self._executable = executable._replace(plan=replace(plan, scratch={}))
        multiplies = [place for place, launch in enumerate(plan.launches) if launch.product]
        self._ends = {*multiplies[:-1], len(plan.launches) - 1}
        self.pieces = len(self._ends)
        self._product: Iterator[cl.Event] = iter(())

    def enqueue(self) -> None:
        while (event := next(self._product, None)) is None:
            launches = self._session.launches(
                self._queue, self._executable, self._memory, *next(self._factors)
            )
            self._product = (each for i, (_, each) in enumerate(launches) if i in self._ends)
        self._event = event

    def mark(self) -> Mark:
        return self._mark(self._event)


class CallLoad(_QueueLoad):
    """For a library that enqueues a whole product in one call, given a queue, alpha and beta."""

    def __init__(
        self, buffers: Buffers, call: Callable[[cl.CommandQueue, complex, complex], None]
    ) -> None:
        super().__init__(buffers)
        self._call = call

    def enqueue(self) -> None:
        self._call(self._queue, *next(self._factors))

    def mark(self) -> Mark:
        return self._mark(cl.enqueue_marker(self._queue))
