"""What runs in the workers. Each function takes the worker's queue first."""

from dataclasses import replace
from typing import NamedTuple

import pyopencl as cl

from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.verify import Inputs, passes
from clmatmul.core.views import round_up
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.gemm import PlanGemm, StrategyGemm
from clmatmul.measure.peers.numpy import let_blas_settle
from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.plan.pieces import LAUNCH_SECONDS
from clmatmul.plan.plans import plan_product
from clmatmul.runtime.session import Session
from clmatmul.strategies.base import Strategy

_SLICES = 64
_LEAST_DEPTH = 32


class _Loaded(NamedTuple):
    buffers: Buffers
    passes: list[Inputs]  # with their references, which are slow to make
    gemms: dict[Strategy, StrategyGemm]


_loaded: dict[cl.CommandQueue, _Loaded] = {}


def precompile(queue: cl.CommandQueue, strategy: Strategy, problem: Problem) -> None:
    """Leaves the kernels in the driver's cache on disk, where the worker that times finds them."""
    queue = cl.CommandQueue(queue.context)  # the programs go when it does
    session = Session.of(queue)
    executable = session.build(plan_product(strategy, problem.product))
    if session.device.kind == "cpu":
        # PoCL makes the machine code at the first launch, for which one work-group will do.
        steps = [step._replace(global_size=(step.launch.work_items,)) for step in executable.steps]
        memory = Buffers(Stopwatch(queue), problem).memory
        list(session.launches(queue, executable._replace(steps=steps), memory, 1, 0))
        queue.finish()


def load(queue: cl.CommandQueue, problem: Problem) -> None:
    _loaded.clear()
    stopwatch = Stopwatch(queue)
    stopwatch.check_timer()
    buffers = Buffers(stopwatch, problem)
    buffers.check_room()
    _loaded[queue] = _Loaded(buffers, passes(problem, stopwatch.device), {})
    buffers.load(_loaded[queue].passes[-1])
    stopwatch.run(list, queue.finish, cold=True)  # builds its kernels, on no candidate's time
    queue.finish()
    let_blas_settle(stopwatch.device)  # it computed the reference


def build(queue: cl.CommandQueue, strategy: Strategy) -> None:
    buffers, _, gemms = _loaded[queue]
    gemms[strategy] = StrategyGemm(strategy, buffers)
    Session.of(queue).build(gemms[strategy].plan)


def check_launch_time(queue: cl.CommandQueue, strategy: Strategy) -> None:
    """On a slice of K. A kernel that spills can be far slower than its plan allows for."""
    buffers, _, gemms = _loaded[queue]
    product = buffers.problem.product
    depth = product.extent("k")
    if (short := round_up(depth // _SLICES or 1, _LEAST_DEPTH)) < depth:
        trial = PlanGemm(plan_product(strategy, product.part("k", 0, short)), buffers)
        timing = trial.time(cold=True)
        launches = sum(bool(each.product) for each in gemms[strategy].plan.launches)
        seconds = (timing.kernel_seconds or timing.seconds) * depth / short / launches
        if seconds > LAUNCH_SECONDS:
            raise Unsuitable(f"a launch would take {seconds:.2g} s, which could reset the GPU")


def time(queue: cl.CommandQueue, strategy: Strategy) -> float:
    return _loaded[queue].gemms[strategy].time(cold=True).seconds


def verify(queue: cl.CommandQueue, strategy: Strategy) -> None:
    _, needed, gemms = _loaded[queue]
    for inputs in needed:
        # As new inputs, to be copied again: an earlier candidate may have written over them.
        if fault := inputs.check(gemms[strategy].compute(replace(inputs))).fault:
            raise Error(fault)
