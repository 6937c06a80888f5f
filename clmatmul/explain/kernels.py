"""Traces the multiply of a plan: gets its PTX, and hands it the launch's arguments."""

from __future__ import annotations

import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.core.errors import Error
from clmatmul.core.problem import Problem
from clmatmul.core.vendor import MemoryRules, vendor_of
from clmatmul.core.views import View
from clmatmul.explain.counts import Counts, count
from clmatmul.explain.faults import Fault, faults_in
from clmatmul.explain.trace.machine import Omission
from clmatmul.explain.trace.memory import AddressSpace, Region
from clmatmul.explain.trace.ptx import Untraceable, parse
from clmatmul.explain.trace.tracer import Log, Tracer
from clmatmul.own.kernel import PlainSource
from clmatmul.plan.emulation.verdicts import branch_of
from clmatmul.plan.launches import Constants, Factor, Launch, LocalMemory, Scalar
from clmatmul.plan.plans import Plan
from clmatmul.strategies.arguments import Struct
from clmatmul.vendors.nvidia import offline

if TYPE_CHECKING:
    from clmatmul.runtime.build import Programs

SECONDS = 8
USUAL_GROUP = 256  # work-items along the first dimension, where the launch leaves it to the driver
_NO_RULES = MemoryRules(origin="", unit="line", unit_bytes=64)  # for bytes and faults alone


@dataclass
class Trace:
    counts: Counts
    faults: list[Fault]
    size: tuple[int, ...]  # of a work-group


def ptx_of(
    source: Source, device: Description, programs: Programs | None, with_lines: bool = True
) -> str:
    """The driver's own if it makes PTX, or else clang's. Its lines are those of the whole text."""
    vendor = vendor_of(device)
    if isinstance(source, PlainSource):
        source = replace(source, code=re.sub(r'(?m)^#line \d+ ".*"', "", source.code))
    if not (programs and vendor.takes_ptx):
        return offline.ptx(source, device, stand_ins=vendor.stand_ins(device))
    source = replace(source, options=f"{source.options} -nv-line-info") if with_lines else source
    return programs.binary(source).decode()


def multiplies_of(plan: Plan) -> list[Launch]:
    """The launches of its first multiply kernel. A long product is cut into several."""
    first = next(each for each in plan.launches if each.product)
    return [each for each in plan.launches if each.source == first.source]


def grid_of(launch: Launch) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The work-groups, and the work-items of each, in three dimensions."""
    totals, size = launch.grid
    size = size or (max(each for each in range(1, USUAL_GROUP + 1) if totals[0] % each == 0),)
    totals, size = (*totals, 1, 1)[:3], (*size, 1, 1)[:3]
    return tuple(total // each for total, each in zip(totals, size, strict=True)), size


def trace(
    ptx: str, plan: Plan, problem: Problem, device: Description, finds_faults: bool = True
) -> Trace:
    launches, deadline = multiplies_of(plan), time.monotonic() + SECONDS
    faults: dict[object, Fault] = {}

    def logs() -> Iterator[Log]:
        entry = parse(ptx, launches[0].source.kernel)
        for launch in launches:
            arguments = list(arguments_of(launch, plan, problem))
            memory = AddressSpace(entry, arguments, rules.reserved_local)
            for log in Tracer(entry, memory, deadline).logs(*grid_of(launch)):
                for fault in faults_in(log) if finds_faults else ():
                    faults.setdefault((fault.lines, fault.array), fault)
                yield log

    known = vendor_of(device).memory_rules
    rules, wave = (known(device), device.wave) if known else (_NO_RULES, 32)
    try:
        counts = count(logs(), rules, wave)
    except Untraceable as stop:
        omission = Omission(stop.line, f"{stop.reason}, so no line is counted")
        counts = Counts(rules, wave, omissions={stop.line: omission})
    except (IndexError, KeyError, TypeError, ValueError) as error:  # it may hold anyone's assembly
        raise Error(f"its PTX has a form that cannot be followed ({error!r})") from None
    return Trace(counts, list(faults.values()), grid_of(launches[0])[1])


def arguments_of(launch: Launch, plan: Plan, problem: Problem) -> Iterator[Region | bytes]:
    """In the kernel's order: what each points to, or its own bytes."""
    factors = Factor.values(problem.alpha, problem.beta)
    for name, each in launch.arguments.items():
        if isinstance(each, Scalar):
            value = factors[each.value.value] if isinstance(each.value, Factor) else each.value
            yield np.array(value).astype(each.type).tobytes()
        elif isinstance(each, Struct):
            yield each.to_bytes()
        elif isinstance(each, LocalMemory):
            yield Region(name, "local", each.nbytes)
        elif isinstance(each, Constants):
            yield Region(name, "global", each.values.nbytes, each.values.tobytes())
        else:
            region = _region(each.memory, plan, problem)
            if name == "verdict":  # of emulation's guard: take the branch that this launch is on
                chosen = np.full(region.nbytes // 4, branch_of(launch), np.int32)
                region = region._replace(content=chosen.tobytes())
            yield region
            yield from [each.to_bytes()] if isinstance(each, View) else []


def _region(memory: str, plan: Plan, problem: Problem) -> Region:
    if not (scratch := plan.scratch.get(memory)):
        return Region(memory.upper(), "global", problem.views["abc".index(memory)].nbytes)
    texel = scratch.dtype.texel * scratch.dtype.size
    space = "image" if scratch.image else "global"
    return Region(memory, space, scratch.nbytes, pitch=scratch.width * texel, texel=texel)
