"""Keeps a user's kernel, which is one launch however slow, from making a driver reset the GPU."""

import math
from contextlib import suppress
from dataclasses import replace

from clmatmul.core.errors import Error, Unsuitable
from clmatmul.own.checks.isolated import IsolatedGemm
from clmatmul.plan.pieces import LAUNCH_SECONDS

_ROUND = 128  # suits most kernels, and a cube of this side is safe even for a lone work-item


def check_launch_time(gemm: IsolatedGemm) -> None:
    """Doubles the sides, from a small problem up. Raises `Unsuitable` if the next is too slow."""
    ladder = [gemm.problem]
    while math.prod(sides := (ladder[0].m, ladder[0].n, ladder[0].k)) > _ROUND**3:
        m, n, k = (side // (2 * _ROUND) * _ROUND or min(side, _ROUND) for side in sides)
        ladder.insert(0, replace(gemm.problem, m=m, n=n, k=k))
    timed, seconds = None, 0.0
    for step in filter(None, map(gemm.on, ladder)):
        launches = sum(bool(each.product) for each in step.plan.launches)
        if timed and seconds * step.problem.flops / timed.flops / launches > LAUNCH_SECONDS:
            raise Unsuitable(
                f"one launch would take about {seconds * gemm.problem.flops / timed.flops:.2g} s, "
                "and a GPU that drives a display is reset after about 2 s. "
                f"Give --size {timed.m}x{timed.n}x{timed.k}, or --time-limit 0 if this GPU has none"
            )
        if step.problem != gemm.problem:
            with suppress(Error):  # it need not work at any size but the one asked for
                timing = step.time_unchecked()
                timed, seconds = step.problem, timing.kernel_seconds or timing.seconds
