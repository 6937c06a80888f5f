"""`bench --inspect`: runs a user's kernel under Oclgrind, to find its faults and count its loads.

Oclgrind is far too slow for the real size. A smaller one may be one that the kernel was never meant
for, so it counts only if the kernel gets it right on the device.
"""

import math
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import pyopencl as cl

from clmatmul.core.errors import Error
from clmatmul.core.problem import Problem, Size
from clmatmul.core.vendor import vendors
from clmatmul.core.verify import Inputs
from clmatmul.core.views import ceil_div
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import PlanGemm
from clmatmul.measure.measurement import Measurement
from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.own.checks import oclgrind
from clmatmul.own.checks.isolated import IsolatedGemm, PlainGemm
from clmatmul.own.checks.scaling import Scheme, block_side, safest_size, schemes
from clmatmul.own.evaluation import evaluate
from clmatmul.own.plans import junk
from clmatmul.own.text import macro_names
from clmatmul.plan.plans import Plan
from clmatmul.strategies.base import Traffic

SECONDS = 50  # for one row

_LIMITS = {
    "max-errors": 10**6,
    "max-wgsize": 4096,
    "local-mem-size": 2**22,
    "global-mem-size": 2**30,
}
_FLAGS = [word for name, limit in _LIMITS.items() for word in (f"--{name}", str(limit))]
_VENDORS_MACRO = re.compile(r"(?i)_+(nv|amd|gfx|intel|cuda).*|cl_(nv|amd|intel)_.*")
_LONGEST_BLOCK = 1024


class Inspection:
    """Of one row, after the device has verified it."""

    def __init__(
        self, row: Measurement, gemm: IsolatedGemm, buffers: Callable[[Problem], Buffers]
    ) -> None:
        self._row, self._gemm, self._buffers = row, gemm, buffers
        self._problem = replace(gemm.problem, batch=1)
        self._real = self._problem.m, self._problem.n, self._problem.k
        self._multiply = next(each for each in gemm.plan.launches if each.product)
        self._kernel = self._multiply.source.kernel
        self._end = time.monotonic() + SECONDS

    def run(self) -> None:
        """Ends the row or gives it its traffic. Otherwise it raises `Error` with the reason."""
        block = self._block()
        if not self._row.ended:
            doubt = None
            for scheme in schemes(self._real, *block):
                if time.monotonic() < self._end and (plans := self._plans(scheme.sizes, True)):
                    if (counts := self._simulate(plans)) is None:
                        return
                    if traffic := self._scaled(scheme, counts):
                        self._gemm.traffic = traffic
                        return
                    doubt = "its loads do not grow evenly with the size, so they cannot be scaled"
            if doubt:
                raise Error(f"Oclgrind found no fault, but {doubt}")
        # What is left is to explain a wrong result, or to look for the race behind an unsteady one.
        if plans := self._plans([safest_size(self._real, *block)], False):
            self._simulate(plans, "" if self._row.ended else "race in local")
        if not self._row.ended:
            raise Error("it is not right at any size that is small enough for Oclgrind")

    def _block(self) -> tuple[int, int]:
        """The rows and columns of C that a work-group takes."""
        if not isinstance(gemm := self._gemm, PlainGemm):
            sides = int(gemm.params["block_m"]), int(gemm.params["block_n"])
            return sides[::-1] if self._problem.order == "F" else sides
        kernel, (m, n, k) = gemm.kernel, self._real
        if name := next(filter(_VENDORS_MACRO.fullmatch, sorted(macro_names(kernel.text))), None):
            raise Error(f"it tests {name}, so Oclgrind would not run the code that the device does")
        count, line = 2 * _LONGEST_BLOCK + 2, kernel.launch
        sizes = [(i, n, k) for i in range(count)] + [(m, i, k) for i in range(count)]
        groups = [
            math.prod(
                ceil_div(values[total], max(1, values[local]) if local else 1)
                for total, local in zip_longest(line.global_size, line.local_size)
            )
            for values in gemm.isolation.call(self._problem, evaluate, kernel, sizes, gemm.model)
        ]
        return block_side(groups[:count]), block_side(groups[count:])

    def _plans(self, sizes: Sequence[Size], must_be_right: bool) -> dict[Problem, Plan]:
        """Empty unless the kernel takes all these sizes."""
        plans = {}
        for m, n, k in sizes:
            problem = replace(self._problem, m=m, n=n, k=k)
            try:
                gemm = self._row.make(self._buffers(problem))
                assert isinstance(gemm, IsolatedGemm)
                if must_be_right:
                    gemm.compute(Inputs.draw(problem))
            except Error:
                return {}
            plans[problem] = _portable(gemm.plan)
        return plans

    def _simulate(self, plans: dict[Problem, Plan], sought: str = "") -> list[str] | None:
        """The counts of each, or None if it found a fault with the words `sought`."""
        jobs = [partial(run_simulated, plan, problem) for problem, plan in plans.items()]
        seconds = max(1, self._end - time.monotonic())
        log, counts = oclgrind.simulate(jobs, _FLAGS, seconds, stop_at_fault=True)
        for what, _, places in oclgrind.findings(log):
            if sought in what:
                lines = " and ".join(map(self._place, places)) or self._multiply.source.name
                earlier = f". On the device, {self._row.row.reason}" * self._row.ended
                self._row.end("wrong", f"{lines}: {what.lower()}, found by Oclgrind{earlier}")
                return None
        log = oclgrind.complaints(log)
        if len(counts) == len(jobs) and not log:
            return counts
        last = list(plans)[len(counts) - 1]
        done = f"found no fault up to {last.m}x{last.n}x{last.k}, and then " * bool(counts)
        raise Error(f"Oclgrind {done}stopped: {_last_words(log)}")

    def _place(self, place: str) -> str:
        return self._multiply.source.traced(f"{place}:1") if not self._kernel else place

    def _scaled(self, scheme: Scheme, counts: list[str]) -> Traffic | None:
        dtype = self._problem.precision.inputs
        name = self._kernel or "gemm"
        try:
            loads = [oclgrind.loads(each, name, dtype.texel * dtype.size) for each in counts]
        except Error as error:
            raise Error(f"it has no fault that Oclgrind can find, but {error}") from None
        levels = (dict(zip(scheme.sizes, level, strict=True)) for level in zip(*loads, strict=True))
        scaled = [scheme.scaled(level, self._real) for level in levels]
        if None in scaled or not any(scaled):
            return None
        return Traffic(*(self._gemm.problem.batch * (each or 0) for each in scaled))


def _portable(plan: Plan) -> Plan:
    """Without the options that only one vendor's compiler takes."""
    prefixes = "|".join(filter(None, (each.option_prefix for each in vendors().values())))
    launches = [
        replace(each, source=replace(each.source, options=options))
        for each in plan.launches
        for options in [re.sub(rf"({prefixes})\S+( \d+)?", "", each.source.options)]
    ]
    return replace(plan, launches=launches)


def _last_words(log: str) -> str:
    lines = [line.strip() for line in log.splitlines() if line.strip()] or ["no message"]
    if fatal := [place for place, line in enumerate(lines[:-1]) if "FATAL ERROR" in line]:
        return lines[fatal[0] + 1]
    return next((line for line in lines if "error: " in line), lines[-1])


def run_simulated(plan: Plan, problem: Problem, queue: cl.CommandQueue) -> None:
    """In the simulator's process. Its buffers are bare, so that it sees where they end."""
    inputs = Inputs.draw(problem)
    if not problem.beta:
        inputs.c[...] = junk(problem.precision.result)
    result = PlanGemm(plan, Buffers(Stopwatch(queue), problem)).compute(inputs)
    if inputs.check(result).fault:
        raise SystemExit("the result is wrong in the simulator")
