"""`bench --inspect`: runs a user's kernel under Oclgrind, as a second opinion on its faults.

Oclgrind is far too slow for the real size. A smaller one may be one that the kernel was never meant
for, so it counts only if the kernel gets it right on the device.
"""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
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
from clmatmul.own.evaluation import evaluate
from clmatmul.own.plans import junk
from clmatmul.plan.plans import Plan

SECONDS = 50  # for one row
SMALL_TERMS = 2**21  # Oclgrind takes some seconds over this many

_LIMITS = {
    "max-errors": 10**6,
    "max-wgsize": 4096,
    "local-mem-size": 2**22,
    "global-mem-size": 2**30,
}
_FLAGS = [word for name, limit in _LIMITS.items() for word in (f"--{name}", str(limit))]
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
        self._end = time.monotonic() + SECONDS

    def run(self) -> None:
        """Ends the row if it finds a fault. Raises `Error` if it could not look."""
        block = self._block()
        for size in () if self._row.ended else _small_sizes(self._real, *block):
            if time.monotonic() < self._end and (gemm := self._at(size, must_be_right=True)):
                return self._simulate(gemm)
        # What is left is to explain a wrong result, or to look for the race behind an unsteady one.
        if gemm := self._at(_safest_size(self._real, *block), must_be_right=False):
            self._simulate(gemm, "" if self._row.ended else "race in local")
        if not self._row.ended:
            raise Error("it is not right at any size that is small enough for Oclgrind")
        return None

    def _block(self) -> tuple[int, int]:
        """The rows and columns of C that a work-group takes."""
        if not isinstance(gemm := self._gemm, PlainGemm):
            sides = int(gemm.params["block_m"]), int(gemm.params["block_n"])
            return sides[::-1] if self._problem.order == "F" else sides
        kernel, (m, n, k) = gemm.kernel, self._real
        if name := kernel.vendors_macro:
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

    def _at(self, size: Size, must_be_right: bool) -> IsolatedGemm | None:
        problem = replace(self._problem, m=size[0], n=size[1], k=size[2])
        try:
            gemm = self._row.make(self._buffers(problem))
            assert isinstance(gemm, IsolatedGemm)
            if must_be_right:
                gemm.compute(Inputs.draw(problem))
        except Error:
            return None
        return gemm

    def _simulate(self, gemm: IsolatedGemm, sought: str = "") -> None:
        """Only a fault with the words `sought` counts."""
        job = partial(run_simulated, _portable(gemm.plan), gemm.problem)
        seconds = max(1, self._end - time.monotonic())
        log, counts = oclgrind.simulate([job], _FLAGS, seconds, stop_at_fault=True)
        for what, _, places in oclgrind.findings(log):
            if sought in what:
                lines = " and ".join(map(self._place, places)) or self._multiply.source.name
                earlier = f". On the device, {self._row.row.reason}" * self._row.ended
                self._row.end("wrong", f"{lines}: {what.lower()}, found by Oclgrind{earlier}")
                return
        if (log := oclgrind.complaints(log)) or not counts:
            raise Error(f"Oclgrind stopped: {_last_words(log)}")

    def _place(self, place: str) -> str:
        return (
            self._multiply.source.traced(f"{place}:1")
            if not self._multiply.source.kernel
            else place
        )


def block_side(groups: Sequence[int]) -> int:
    """From the number of work-groups as one side grows by ones. At least 16."""
    steps = [place for place in range(1, len(groups)) if groups[place] != groups[place - 1]]
    side = steps[-1] - steps[-2] if len(steps) > 1 else 1
    return side * math.ceil(16 / side)


def _shrunk(side: int, block: int, blocks: int) -> int:
    """To at most so many blocks, of which the last is as full as before."""
    return min(side, (side - 1) % block + 1 + (blocks - 1) * block)


def _small_sizes(real: Size, block_m: int, block_n: int) -> Iterator[Size]:
    """The likeliest first. No launch line tells how deep a slab is, so depths are tried in turn."""
    if math.prod(real) <= SMALL_TERMS:
        yield real
        return
    m, n, k = real
    for depth in dict.fromkeys(
        [block_m] * bool(block_m & (block_m - 1)) + [16, 32, 64, 48, 80, 128]
    ):
        yield _shrunk(m, block_m, 2), _shrunk(n, block_n, 2), _shrunk(k, depth, 3)
        if m == n == k:  # many kernels take nothing else
            yield (side := _shrunk(m, math.lcm(block_m, block_n, depth), 2)), side, side
    yield _safest_size(real, block_m, block_n)


def _safest_size(real: Size, block_m: int, block_n: int) -> Size:
    """For a kernel that is wrong at every size, so that no trial tells which sizes it takes."""

    def shrunk(side: int, block: int) -> int:
        period = block * math.ceil(128 / block)
        return _shrunk(side, period, 1 if 2 * _shrunk(side, period, 1) >= period else 2)

    depth = min(block_m, 128) if block_m & (block_m - 1) else 128
    return shrunk(real[0], block_m), shrunk(real[1], block_n), shrunk(real[2], depth)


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
