"""Tries a user's kernel on small, untimed problems, since the timed one forgives many mistakes.

A kernel may rest on round sizes without saying so. So a failure makes the row wrong only where the
same sizes are right in a problem that differs in nothing else. The others are just listed.
"""

import itertools
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.verify import INT8_TERMS_IN_FLOAT, Inputs
from clmatmul.core.views import round_up
from clmatmul.measure.measurement import Measurement, WrongResult
from clmatmul.own.checks.isolated import IsolatedGemm, PlainGemm

_UNITS = range(48, 257)  # of the sides; it must be a multiple of the kernel's block
_MOST_UNITS = 4  # that are tried
_SEARCH_SECONDS = 1.2  # after which a safe `needs` is not narrowed further
_TRIAL_SECONDS = 10  # for a kernel that never ends at some size; a compiler may run first
_QUICK_SECONDS = 0.5  # of a timed problem that can be run again


class _Failure(NamedTuple):
    words: str
    is_decisive: bool


class FurtherChecks:
    """Of one row, after it has been verified and timed."""

    def __init__(self, row: Measurement, gemm: IsolatedGemm) -> None:
        self._row, self._gemm, self._timed = row, gemm, gemm.problem
        self._seconds = row.timings[0].seconds
        self._kernel = gemm.kernel if isinstance(gemm, PlainGemm) else None
        self._faults: dict[tuple[Problem, bool], str] = {(self._timed, False): ""}
        self._has_crashed = False
        self._search_end = time.monotonic() + _SEARCH_SECONDS

    def run(self) -> None:
        failures = list(self._failures())
        self._row.row = replace(self._row.row, fails_on=[each.words for each in failures])
        if decisive := next((each.words for each in failures if each.is_decisive), None):
            self._row.end("wrong", f"it is right on this problem, but not on {decisive}")
        if any(self._faults.values()):  # it may have spoilt anything in its process
            self._gemm.isolation.worker.close()

    def _failures(self) -> Iterator[_Failure]:
        first_wrong = None
        for unit in itertools.islice(self._units(), _MOST_UNITS):
            shapes = self._shapes(unit)
            cubes = [self._sized(side, side, side) for side in (unit, 2 * unit, 4 * unit)]
            if not any(map(self._fault, shapes)):
                yield from self._of_arithmetic(shapes[0])
                yield from self._of_edges(unit, ["mnk"] if cubes[0] in shapes else [*"mnk"])
                return
            if not any(map(self._fault, cubes)):
                yield from (found := list(self._of_shapes(shapes, cubes)))
                yield from self._of_arithmetic(cubes[0])
                yield from () if found[0].is_decisive else self._of_edges(unit, ["mnk"])
                return
            first_wrong = first_wrong or next(filter(self._fault, shapes))
            if self._has_crashed:  # too large a block stays within the guard zones
                break
        if first_wrong:
            sides = (f"{side} == {getattr(self._timed, side)}" for side in "mnk")
            yield self._failure(first_wrong, False, " && ".join(sides))
        if self._seconds < _QUICK_SECONDS:
            yield from self._of_arithmetic(self._timed)

    def _units(self) -> Iterator[int]:
        """Those that it claims to take. The timed sides tell best what its block may be."""
        common = math.gcd(self._timed.m, self._timed.n, self._timed.k)

        def rank(unit: int) -> tuple[bool, bool]:
            return bool(common % unit and unit % common), unit not in (64, 128)

        for m, n, k in (1, 1, 1), (1, 2, 4):  # a cube is what a wrong result is held against
            for unit in sorted(_UNITS, key=rank):
                if self._gemm.on(self._sized(m * unit, n * unit, k * unit)):
                    yield unit

    def _shapes(self, unit: int) -> list[Problem]:
        """Two with as many different sides as it takes, and those in opposite orders."""
        every = list(itertools.product((unit, 2 * unit, 4 * unit), repeat=3))
        for count in 3, 2:
            problems = (self._sized(*sides) for sides in every if len({*sides}) == count)
            if taken := [each for each in problems if self._gemm.on(each)]:
                return list(dict.fromkeys((taken[0], taken[-1])))
        return [self._sized(unit, unit, unit)]

    def _of_shapes(self, shapes: list[Problem], cubes: list[Problem]) -> Iterator[_Failure]:
        """Strides and bounds that are mixed up do no harm in a cube."""
        is_meant = not self._kernel or self._kernel.knows_every_side
        is_decisive = is_meant and all(self._fault(each) == "" for each in cubes)
        *others, last = filter(self._fault, shapes)
        yield from (self._failure(each, is_decisive) for each in others)
        yield self._failure(last, is_decisive, "m == n && n == k")

    def _of_arithmetic(self, right: Problem) -> Iterator[_Failure]:
        """Alpha and beta, and sums of int8 that a float cannot hold."""
        factors = (2, -3), (2, right.beta), (right.alpha, -3)
        scaled = (replace(right, alpha=alpha, beta=beta) for alpha, beta in factors)
        taken = next((each for each in scaled if each != right and self._gemm.on(each)), None)
        if taken and self._fault(taken) and self._fault(right) == "":
            yield self._failure(taken, True)
        if not right.precision.sums.is_integer:
            return
        is_deep = self._timed.k > INT8_TERMS_IN_FLOAT
        depth = self._timed.k if is_deep else round_up(2 * INT8_TERMS_IN_FLOAT, right.k)
        deep = replace(right, k=depth)
        if not self._gemm.on(deep) and self._seconds < _QUICK_SECONDS:
            deep = self._timed
        if deep.k > INT8_TERMS_IN_FLOAT and self._fault(deep, True) and self._fault(deep) == "":
            words = (
                f"{self._name(deep)} with large inputs of one sign: {self._fault(deep, True)}. "
                "It seems to add in float, which rounds a sum above 2^24: add in int"
            )
            yield _Failure(words, is_deep)

    def _of_edges(self, unit: int, groups: list[str]) -> Iterator[_Failure]:
        """Sizes that leave the last block partly empty. The sides of a group grow together."""

        def grown(steps: dict[str, int]) -> Problem:
            sides = {side: unit + steps[group] for group in steps for side in group}
            return self._sized(*(sides.get(side, unit) for side in "mnk"))

        divisors = [step for step in range(1, unit) if unit % step == 0]
        least = {
            group: step
            for group in groups
            if (step := next((d for d in divisors if self._gemm.on(grown({group: d}))), 0))
        }
        odd = zip(least.items(), (5, 3, 7), strict=False)
        varied = grown({group: step * times % unit or step for (group, step), times in odd})
        ragged = varied if self._gemm.on(varied) else grown(least)
        if not (least and self._fault(ragged)):
            return
        needs: list[str] = []
        for group, step in least.items():
            if self._is_late or self._fault(grown({group: step})):
                right = unit
                for prime in 2, 3, 5, 7:
                    while right % prime == 0 and right // prime > step and not self._is_late:
                        if self._fault(grown({group: right // prime})) != "":
                            break
                        right //= prime
                needs += (f"{side} % {right} == 0" for side in group)
        yield self._failure(ragged, False, " && ".join(needs))

    @property
    def _is_late(self) -> bool:
        return time.monotonic() > self._search_end

    def _sized(self, m: int, n: int, k: int) -> Problem:
        return replace(self._timed, m=m, n=n, k=k, batch=min(self._timed.batch, 2))

    def _fault(self, problem: Problem, large_sums: bool = False) -> str | None:
        """Empty if it is right, and None if the problem is not one that it claims to take."""
        if (problem, large_sums) not in self._faults:
            if not (gemm := self._gemm.on(problem)):
                return None
            inputs = Inputs.draw(problem, large_sums=large_sums, device=gemm.isolation.device)
            if inputs.overflows or inputs.underflows:
                return None
            fault, expected = "", self._seconds * problem.flops / self._timed.flops
            try:
                gemm.verify(inputs, _TRIAL_SECONDS + 20 * expected)
            except Unsuitable:
                return None
            except WrongResult as wrong:
                fault = str(wrong)
            except Error as error:  # on a GPU, a fault ends the context too
                fault, self._has_crashed = str(error), True
                gemm.isolation.worker.close()
            self._faults[problem, large_sums] = fault
        return self._faults[problem, large_sums]

    def _failure(self, problem: Problem, is_decisive: bool, needs: str = "") -> _Failure:
        words = f"{self._name(problem)}: {self._fault(problem)}"
        if needs and self._kernel:
            if had := self._kernel.launch.needs:
                needs = f"({had}) && {needs}"
            words += f". If it is not meant for such sizes, write needs=({needs})"
        return _Failure(words, is_decisive)

    def _name(self, problem: Problem) -> str:
        is_scaled = (problem.alpha, problem.beta) != (self._timed.alpha, self._timed.beta)
        factors = f" with alpha {problem.alpha:g} and beta {problem.beta:g}" * is_scaled
        return f"{problem.m}x{problem.n}x{problem.k}{factors}"
