"""Tries a kernel on small, awkward products in another process, before it meets the caller's data.

The matrix-core kernels lean on driver behaviour that nobody promises, and a kernel that faults
takes its whole context down.
"""

import hashlib
import os
import threading
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np
import pyopencl as cl

from clmatmul.core.dtypes import as_bytes
from clmatmul.core.errors import Error
from clmatmul.core.formats import PANEL
from clmatmul.core.problem import Problem
from clmatmul.core.verify import Inputs
from clmatmul.plan.emulation import Emulated
from clmatmul.plan.emulation.verdicts import is_fallback
from clmatmul.plan.methods import Method
from clmatmul.plan.plans import Plan, plan_product, planner_of
from clmatmul.runtime.builder import Builder
from clmatmul.runtime.scratch import upload
from clmatmul.runtime.session import Session
from clmatmul.runtime.worker import Worker, WorkerLost
from clmatmul.store import cache
from clmatmul.strategies.arguments import Struct

SECONDS = 120  # with room for a slow compiler on a busy machine
_PASSES_FORMAT = 1
_PASSES_KEPT = 200

_faults: dict[Method, str | None] = {}
_lock = threading.Lock()


class Malfunction(str):
    """A wrong result, a crash or a hang, as opposed to a driver's refusal."""


def fault(device: cl.Device, method: Method) -> str | None:
    """What is wrong with the method on this device, if anything. Passes are remembered."""
    with _lock:
        if method not in _faults:
            _faults[method] = _try_unless_passed(device, method)
        return _faults[method]


def _try_unless_passed(device: cl.Device, method: Method) -> str | None:
    # Losing this entry costs only time, which is not worth a warning.
    entry = cache.Entry.of("checks", method.device, _PASSES_FORMAT, warn=lambda message: None)
    passes, digest = entry.read(list) or [], _digest(method)
    if digest in passes:
        return None
    try:
        with Worker(device) as worker:
            found = worker.call(SECONDS, find_fault, method)
    except WorkerLost as error:
        return Malfunction(error)
    except (Error, OSError) as error:
        return str(error)
    if not found:
        entry.write([*passes, digest][-_PASSES_KEPT:])
    return found


def _digest(method: Method) -> str:
    """Of all that the driver would be given."""
    launches = [each for problem in _problems(method) for each in _plan(method, problem).launches]
    code = [each.source.render() for each in launches]
    structs = [x for each in launches for x in each.arguments.values() if isinstance(x, Struct)]
    given = code, structs, os.getenv("PYOPENCL_BUILD_OPTIONS")
    return hashlib.sha256(ascii(given).encode()).hexdigest()


def _problems(method: Method) -> Iterator[Problem]:
    """Aligned and not, with edges, and deep enough to go round any ring of slabs."""
    kernel, precision = planner_of(method).kernel, method.precision
    m, n = kernel.block_m, kernel.block_n
    if precision.has_weights:
        yield Problem(m + 3, 12 * PANEL + 5, 2304, precision, trans="NT", alpha=-2, beta=0.5)
        return
    for beta in 0, -1:
        yield Problem(m + 8, 2 * n + 8, 1096, precision, beta=beta)
    last_beta = 3 if precision.sums.is_integer else 0.5
    yield Problem(35, 79, 19, precision, batch=2, trans="TT", alpha=-2, beta=last_beta)


def _plan(method: Method, problem: Problem) -> Plan:
    """Without a native kernel to fall back on, whose right result would prove nothing."""
    plan = plan_product(method, problem.product)
    return replace(plan, launches=[each for each in plan.launches if not is_fallback(each)])


def inputs_for(method: Method, problem: Problem) -> Inputs:
    if not isinstance(method, Emulated):
        return Inputs.draw(problem, exact=True, device=method.device)
    inputs = Inputs.draw(problem)  # whole numbers would have no low halves
    if method.keeps_subnormals and problem.beta:
        # A large element that meets only zeros makes the other low halves of its row subnormal.
        inputs.a[..., 0], inputs.b[..., 0, :] = 2**14, 0
    return inputs


def find_fault(queue: cl.CommandQueue, method: Method) -> str | None:
    """The check itself, in this process."""
    session = Session.of(queue)
    plans = {problem: _plan(method, problem) for problem in _problems(method)}
    with closing(Builder(session.programs)) as builder:
        builder.start(each.source for plan in plans.values() for each in plan.launches)
        builder.finish()
    for problem, plan in plans.items():
        inputs = inputs_for(method, problem)
        memory = {name: upload(queue.context, x) for name, x in inputs.on(method.device).items()}
        executable = session.build(plan)
        list(session.launches(queue, executable, memory, problem.alpha, problem.beta))
        result = np.empty_like(inputs.c)
        cl.enqueue_copy(queue, as_bytes(result), memory["c"])
        if found := inputs.check(result).fault:
            return Malfunction(found)
    return None
