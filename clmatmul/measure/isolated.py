"""Runs and times users' kernels in another process, so that a crash or a hang costs one row.

A GPU's fault also kills its context, and the worker has its own. Results are checked here, out of
the kernel's reach.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import pyopencl as cl

from clmatmul.dtypes import HostArray, as_bytes
from clmatmul.errors import Error
from clmatmul.hardware.query import describe
from clmatmul.measure import isolated_jobs as jobs
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import Gemm, Timing
from clmatmul.measure.guards import guard_bytes
from clmatmul.measure.load import AFTERWARDS, Window
from clmatmul.measure.measurement import WrongResult, require_right
from clmatmul.plain.operands import junk
from clmatmul.plain.storage_order import fitting_order
from clmatmul.problem import Problem
from clmatmul.records import Params
from clmatmul.runtime.plan import Plan, check_room
from clmatmul.runtime.worker import Worker
from clmatmul.verify import Inputs, Verdict, poison_of

Result = TypeVar("Result")
MAX_PRINTED = 2**14  # bytes of a launch's printf that are shown

_rows = itertools.count()


class Isolation:
    """One worker for all such rows, started when it is needed and replaced after any fault."""

    def __init__(
        self, device: cl.Device, seconds: Callable[[Problem], float], note: Callable[[str], None]
    ) -> None:
        self.device = describe(device)
        self._device, self._seconds, self._note = device, seconds, note
        self._worker: Worker | None = None

    def call(
        self,
        problem: Problem,
        job: Callable[..., Result],
        *arguments: Any,
        extra_seconds: float = 0,
    ) -> Result:
        if not (self._worker and self._worker.is_alive):
            self.close()
            self._worker = Worker(self._device)
        try:
            return self._worker.call(self._seconds(problem) + extra_seconds, job, *arguments)
        finally:
            printed = self._worker.take_output(MAX_PRINTED).rstrip()
            if printed and job is jobs.compute:
                self._note(printed)

    @contextmanager
    def running(self) -> Iterator[None]:
        """A kernel that went wrong may have spoilt anything in its process."""
        try:
            yield
        except Error:
            self.close()
            raise

    def close(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None


class IsolatedGemm(Gemm):
    """Every launch that it times is checked too."""

    def __init__(
        self, isolation: Isolation, plan: Plan, buffers: Buffers, params: Params, *, is_plain: bool
    ) -> None:
        self.isolation, self._is_plain, self._row = isolation, is_plain, next(_rows)
        self.plan, self.problem, self.params = plan, buffers.problem, params
        guards = 2 * guard_bytes(buffers.problem)
        copies = {f"the worker's {name}": buffers.sizes[name] + guards for name in "ABC"}
        check_room(isolation.device, buffers.sizes | copies | plan.scratch_sizes)
        isolation.call(buffers.problem, jobs.build, plan)

    def compute(self, inputs: Inputs) -> HostArray:
        self._inputs = inputs
        self._job = jobs.Job(self._row, self.plan, inputs.problem, inputs.exact)
        # The usual plain kernel ends with `alpha * sum + beta * c`, which NaN would fail.
        blank = (junk if self._is_plain else poison_of)(inputs.problem.precision.result)
        with self.isolation.running():
            outcome = self.isolation.call(inputs.problem, jobs.compute, self._job, blank)
            result = self._result(outcome)
            if (verdict := inputs.check(result)).fault:
                raise WrongResult(verdict._replace(fault=verdict.fault + self._cause(result)))
        self._verified = outcome.fingerprint
        return result

    def get_ready(self) -> None:
        with self.isolation.running():
            self.isolation.call(self.problem, jobs.get_ready, self._job)

    def time(self, cold: bool) -> Timing:
        problem, when = self._inputs.problem, "in a timed launch, "
        with self.isolation.running():
            timing, outcome = self.isolation.call(
                problem, jobs.time, self._job, cold, self._verified
            )
            if outcome.result is not None:  # which may be right, with sums in another order
                require_right(self._inputs, self._result(outcome, when), when)
        return timing

    def sustain(self, seconds: float, product_seconds: float) -> tuple[Window, HostArray]:
        arguments, longest = (self._job, seconds, product_seconds), seconds + 4 * product_seconds
        with self.isolation.running():
            window, outcome = self.isolation.call(
                self._inputs.problem, jobs.sustain, *arguments, extra_seconds=longest
            )
            result = self._result(outcome, AFTERWARDS)
            if outcome.fingerprint != self._verified:  # here too, so that a fault ends the worker
                require_right(self._inputs, result, AFTERWARDS)
        return window, result

    def _result(self, outcome: jobs.Readback, when: str = "") -> HostArray:
        """With NaN where nothing was written, as in every other row."""
        if outcome.stray_write:
            raise WrongResult(Verdict(None, when + outcome.stray_write))
        result = np.empty_like(self._inputs.c)
        as_bytes(result)[:] = outcome.result
        if not self._inputs.problem.beta:
            dtype = self._inputs.problem.precision.result
            result[result == np.array(junk(dtype), result.dtype)] = poison_of(dtype)
        return result

    def _cause(self, result: HostArray) -> str:
        """Of a wrong result, if it is one of the usual two."""
        inputs = self._inputs
        if self._is_plain and (other := fitting_order(inputs, result)):
            return f". It seems to be written for --order {other.order} --trans {other.trans}"
        if inputs.problem.beta:
            return ""
        try:
            from_zero = self._result(
                self.isolation.call(inputs.problem, jobs.compute, self._job, 0)
            )
        except Error:
            return ""
        if inputs.check(from_zero).fault:
            return ""
        return (
            ". It is right if C holds zeros beforehand, so it seems to add to C. "
            "With beta 0, C holds anything: store the sum with =, not +="
        )
