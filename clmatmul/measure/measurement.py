"""One row in the making: what it times, its timings and how it ended."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import pyopencl as cl

from clmatmul.core.dtypes import HostArray
from clmatmul.core.errors import BrokenConstraint, Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.records import Row, Status
from clmatmul.core.verify import Inputs, Verdict
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import Gemm, Timing

MIN_REPEATS = 3
ENOUGH_REPEATS = 9
MAX_REPEATS = 50
STEADY_SPREAD = 0.01
BUDGET_SECONDS = 2.0  # for one row's repeats, flushes included


class WrongResult(Error):
    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.fault)
        self.verdict = verdict


def require_right(inputs: Inputs, result: HostArray, when: str) -> None:
    if (verdict := inputs.check(result)).fault:
        raise WrongResult(verdict._replace(fault=when + verdict.fault))


@dataclass
class Measurement:
    row: Row  # its status is "ok" until something ends it
    make: Callable[[Buffers], Gemm]
    gemm: Gemm | None = None
    timings: list[Timing] = field(default_factory=list)
    spent: float = 0

    @property
    def ended(self) -> bool:
        return self.row.status != "ok"

    def end(self, status: Status, reason: str) -> None:
        self.row = replace(self.row, status=status, reason=reason)
        self.gemm = None

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Whatever goes wrong inside ends this row and no other."""
        try:
            yield
        except WrongResult as wrong:
            self.record(wrong.verdict)
        except (Unsuitable, BrokenConstraint) as reason:
            self.end("skipped", str(reason).removeprefix(f"{self.row.strategy}: "))
        except (MemoryError, cl.MemoryError) as error:
            self.end("skipped", f"out of memory: {error}")
        except (Error, cl.Error) as error:
            self.end("failed", str(error))

    def record(self, verdict: Verdict) -> None:
        self.row = replace(self.row, error=verdict.error)
        if verdict.fault:
            self.end("wrong", verdict.fault)

    def repeat(self) -> None:
        assert self.gemm is not None
        self.gemm.get_ready()
        start = time.perf_counter()
        self.timings.append(self.gemm.time(cold=self.row.cache == "cold"))
        self.spent += time.perf_counter() - start

    @property
    def spread(self) -> float:
        low, middle, high = np.percentile([t.seconds for t in self.timings], (25, 50, 75))
        return float((high - low) / middle)

    @property
    def may_repeat(self) -> bool:
        count = len(self.timings)
        in_budget = self.spent < BUDGET_SECONDS and count < MAX_REPEATS
        return not self.ended and (count < MIN_REPEATS or in_budget)

    @property
    def is_steady(self) -> bool:
        return len(self.timings) >= ENOUGH_REPEATS and self.spread <= STEADY_SPREAD

    def result(self, problem: Problem) -> Row | None:
        """None if it was interrupted before it had anything to say."""
        if self.ended:
            return self.row
        if not self.timings or self.gemm is None:
            return None
        seconds = statistics.median(timing.seconds for timing in self.timings)
        nanoseconds = 1e9 * statistics.median(t.kernel_seconds or t.seconds for t in self.timings)
        if (has_weights := problem.precision.has_weights) and self.gemm.widens_to:
            problem = replace(
                problem, precision=problem.precision.storing(weights=self.gemm.widens_to)
            )
        row = replace(
            self.row,
            weights_gbs=problem.views[1].nbytes / seconds / 1e9 if has_weights else None,
            seconds=seconds,
            spread=self.spread if len(self.timings) > 1 else None,
            repeats=len(self.timings),
            gflops=problem.flops / seconds / 1e9,
            fell_back=self.gemm.fell_back,
            narrow_products=self.gemm.narrow_products,
            min_dram_gbs=problem.compulsory_bytes / nanoseconds,
        )
        if self.timings[0].kernel_seconds is not None:
            row = replace(row, kernel_gflops=problem.flops / nanoseconds)
        if self.gemm.traffic is None or self.gemm.fell_back:
            return row
        local, texture, cached = (size / nanoseconds for size in self.gemm.traffic)
        return replace(row, local_gbs=local, texture_gbs=texture, global_gbs=cached)
