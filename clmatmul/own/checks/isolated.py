"""Runs and times users' kernels in another process, so that a crash or a hang costs one row.

A GPU's fault also kills its context, and the worker has its own. Results are checked here, out of
the kernel's reach.
"""

import copy
import itertools
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pyopencl as cl

from clmatmul.core.dtypes import DType, HostArray, as_bytes
from clmatmul.core.errors import BrokenConstraint, Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.records import Params
from clmatmul.core.verify import Inputs, Verdict, poison_of
from clmatmul.devices.query import describe
from clmatmul.measure.buffers import Buffers, buffer_sizes
from clmatmul.measure.gemm import Gemm, Timing
from clmatmul.measure.load import AFTERWARDS
from clmatmul.measure.measurement import WrongResult, require_right
from clmatmul.measure.variant import Variant, check_options
from clmatmul.own.checks import isolated_jobs as jobs
from clmatmul.own.checks.causes import likely_cause
from clmatmul.own.checks.isolated_jobs import guard_bytes
from clmatmul.own.evaluation import evaluate_for, examine
from clmatmul.own.plans import TooLarge, junk, plan_kernel
from clmatmul.own.variants import PlainVariant
from clmatmul.plan.methods import Method
from clmatmul.plan.plans import Plan, check_room, plan_product
from clmatmul.runtime.worker import Worker
from clmatmul.strategies.base import Traffic
from clmatmul.vendors.recording import Window

Result = TypeVar("Result")
MAX_PRINTED = 2**14  # bytes of a launch's printf that are shown

_rows = itertools.count()


class Isolation:
    """One worker for all such rows, with their time limit and a place for what they print."""

    def __init__(
        self, device: cl.Device, seconds: Callable[[Problem], float], note: Callable[[str], None]
    ) -> None:
        self.device = describe(device)
        self.worker, self._seconds, self._note = Worker(device), seconds, note

    def call(
        self,
        problem: Problem,
        job: Callable[..., Result],
        *arguments: Any,
        extra_seconds: float = 0,
        seconds: float | None = None,
    ) -> Result:
        """`seconds` takes the place of the usual time limit, and keeps the job's printf quiet."""
        self.worker.start()
        try:
            limit = seconds or self._seconds(problem) + extra_seconds
            return self.worker.call(limit, job, *arguments)
        finally:
            printed = self.worker.take_output(MAX_PRINTED).rstrip()
            if printed and job is jobs.compute and not seconds:
                self._note(printed)


class IsolatedGemm(Gemm):
    """Every launch that it times is checked too."""

    def __init__(self, isolation: Isolation, problem: Problem, params: Params) -> None:
        self.isolation, self.params = isolation, params
        self._take(problem)
        isolation.call(problem, jobs.build, self.plan)

    @abstractmethod
    def _plan(self, problem: Problem) -> Plan:
        """Raises `Unsuitable` for a problem that the kernel does not claim to take."""

    @abstractmethod
    def _blank(self, dtype: DType) -> float:
        """What C holds beforehand, if beta is 0."""

    def _take(self, problem: Problem) -> None:
        self.problem, self.plan, self._row = problem, self._plan(problem), next(_rows)
        self._job = jobs.Job(self._row, self.plan, problem)
        sizes, guards = buffer_sizes(problem), 2 * guard_bytes(problem)
        copies = {f"the worker's {name}": sizes[name] + guards for name in "ABC"}
        check_room(self.isolation.device, sizes | copies | self.plan.scratch_sizes)

    def on(self, problem: Problem) -> "IsolatedGemm | None":
        """The same kernel on another problem, if it claims to take that."""
        other = copy.copy(self)
        try:
            other._take(problem)
        except (Error, BrokenConstraint):
            return None
        return other

    def compute(self, inputs: Inputs) -> HostArray:
        with self.isolation.worker.replaced_on_error():
            return self.verify(inputs)

    def verify(self, inputs: Inputs, seconds: float | None = None) -> HostArray:
        """As `compute`, but a fault leaves the worker as it is."""
        self._inputs = inputs
        self._job = jobs.Job(self._row, self.plan, inputs.problem, inputs.exact, inputs.large_sums)
        blank = self._blank(inputs.problem.precision.result)
        outcome = self.isolation.call(self.problem, jobs.compute, self._job, blank, seconds=seconds)
        result = self._result(outcome)
        if (verdict := inputs.check(result)).fault:
            cause = likely_cause(inputs, result) or ("" if seconds else self._adds_to_c())
            fault = ". ".join(filter(None, (verdict.fault, cause)))
            raise WrongResult(verdict._replace(fault=fault))
        self._verified = outcome.fingerprint
        return result

    def time_unchecked(self) -> Timing:
        """A wrong kernel holds the device as long as a right one."""
        with self.isolation.worker.replaced_on_error():
            timing, outcome = self.isolation.call(self.problem, jobs.time, self._job, True, b"")
        if outcome.stray_write:
            self.isolation.worker.close()
        return timing

    def get_ready(self) -> None:
        with self.isolation.worker.replaced_on_error():
            self.isolation.call(self.problem, jobs.get_ready, self._job)

    def time(self, cold: bool) -> Timing:
        problem, when = self._inputs.problem, "in a timed launch, "
        with self.isolation.worker.replaced_on_error():
            timing, outcome = self.isolation.call(
                problem, jobs.time, self._job, cold, self._verified
            )
            if outcome.result is not None:  # which may be right, with sums in another order
                require_right(self._inputs, self._result(outcome, when), when)
        return timing

    def sustain(self, seconds: float, product_seconds: float) -> tuple[Window, HostArray]:
        arguments, longest = (self._job, seconds, product_seconds), seconds + 4 * product_seconds
        with self.isolation.worker.replaced_on_error():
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

    def _adds_to_c(self) -> str:
        """Words for it, if that is why the result is wrong."""
        inputs = self._inputs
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
            "It is right if C holds zeros beforehand, so it seems to add to C. "
            "With beta 0, C holds anything: store the sum with =, not +="
        )


class PlainGemm(IsolatedGemm):
    def __init__(self, isolation: Isolation, variant: PlainVariant, buffers: Buffers) -> None:
        sample, device, problem = variant.sample, isolation.device, buffers.problem
        self.kernel = kernel = variant.kernel.built_for(problem)
        self.sample, self.takes_any_factors = sample, not kernel.launch.restricted_factors
        if sample:
            sample.check(device, problem)
        kernel.check(problem)
        if problem.precision.is_double and not device.float64:
            raise Unsuitable("the device has no float64")
        check_options(kernel.options, device)
        self.model = tuple(sample.model_on(device)) if sample else ()
        self._compiled = isolation.call(problem, examine, kernel, self.model)
        super().__init__(isolation, problem, variant.params)

    def _plan(self, problem: Problem) -> Plan:
        self.kernel.check(problem)
        values = self.isolation.call(problem, evaluate_for, self.kernel, problem, self.model)
        if self.model:
            self.traffic = Traffic(*(values[each] for each in self.model))
        kernel = self.kernel.built_for(problem)
        try:
            return plan_kernel(kernel, self._compiled, values, problem, self.isolation.device)
        except TooLarge as error:
            if self.sample or kernel.macros:
                raise Unsuitable(error.cause) from None
            raise

    def _blank(self, dtype: DType) -> float:
        return junk(dtype)  # the usual kernel ends with `beta * c`, which NaN would spoil


class TemplateGemm(IsolatedGemm):
    def __init__(
        self, isolation: Isolation, strategy: Method, variant: Variant, problem: Problem
    ) -> None:
        self._strategy, self._variant = strategy, variant
        self._sources: set[object] = set()
        super().__init__(isolation, problem, strategy.params)

    def _plan(self, problem: Problem) -> Plan:
        plan = plan_product(self._strategy, problem.product)
        plan = self._variant.applied_to(plan, self.isolation.device)
        sources: set[object] = {each.source for each in plan.launches if each.product}
        self._sources = self._sources or sources
        if not sources <= self._sources:
            raise Unsuitable("a saved source holds only for the layouts that it was printed for")
        return plan

    def _blank(self, dtype: DType) -> float:
        return poison_of(dtype)
