"""The two kinds of user's kernel, each with its plan for any problem: a file and a template."""

from clmatmul.core.dtypes import DType
from clmatmul.core.errors import Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.verify import poison_of
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.variant import Variant, check_options
from clmatmul.own.checks.isolated import IsolatedGemm, Isolation
from clmatmul.own.evaluation import evaluate_for, examine
from clmatmul.own.operands import junk
from clmatmul.own.plans import TooLarge, plan_kernel
from clmatmul.own.variants import PlainVariant
from clmatmul.plan.methods import Method
from clmatmul.plan.plans import Plan, plan_product
from clmatmul.strategies.base import Traffic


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
