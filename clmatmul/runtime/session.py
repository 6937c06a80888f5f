"""Runs plans on a queue."""

import threading
from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clmatmul.core.views import VIEW_BYTES
from clmatmul.devices.query import describe
from clmatmul.plan.launches import Constants, Factor, Launch, LocalMemory, Scalar
from clmatmul.plan.plans import Plan
from clmatmul.runtime.build import programs_for
from clmatmul.runtime.scratch import ScratchPool, is_in_order, upload
from clmatmul.runtime.transfers import Transfers
from clmatmul.strategies.arguments import Pointer, Struct

_VIEW_TYPE = np.dtype((np.void, VIEW_BYTES))


@dataclass(slots=True)
class _Kernel:
    """It keeps its arguments between launches, and setting them all takes longer than one."""

    built: cl.Kernel
    last: tuple[object, complex, complex] = (None, 0, 0)  # whose `values` it has, and the factors
    memory_key: object = None  # of the memory that it has


class _Step(NamedTuple):
    launch: Launch
    kernel: _Kernel
    values: list[Any]  # of its arguments
    # The places of those that each call gives, and their names.
    memory: list[tuple[int, str]]
    factors: list[tuple[int, str]]
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None


class Executable(NamedTuple):
    """A plan with its kernels built and its arguments encoded."""

    plan: Plan
    steps: list[_Step]


class Session:
    """What is kept for one queue: kernels and scratch memory. Hold `lock` to use it.

    It lives on the queue object and holds no reference to it, so both go together. A global table
    would keep every context alive, and pyopencl's queues cannot be referred to weakly.
    """

    def __init__(self, queue: cl.CommandQueue) -> None:
        self.lock = threading.Lock()
        self.programs = programs_for(queue.context, queue.device)
        self.device = describe(queue.device)
        self.scratch = ScratchPool(queue, self.device)
        self.transfers = Transfers(queue.context, queue.device, self.device)
        self.calls: dict[Hashable, Any] = {}  # what matmul has prepared, by its arguments' shapes
        self.repeats: dict[Hashable, Any] = {}  # its last call on each set of device memory
        self.is_in_order = is_in_order(queue)
        self.last_call: cl.Event | None = None  # the event of matmul's last result on the device
        self._kernels: dict[Hashable, _Kernel] = {}

    @staticmethod
    def of(queue: cl.CommandQueue) -> "Session":
        session: Session | None = getattr(queue, "_clmatmul", None)
        return session or vars(queue).setdefault("_clmatmul", Session(queue))

    def build(self, plan: Plan, svm: Container[str] = ()) -> Executable:
        """`svm` names the memory that will be shared virtual memory rather than a buffer."""
        return Executable(plan, [self._step(launch, svm) for launch in plan.launches])

    def _step(self, launch: Launch, svm: Container[str]) -> _Step:
        # Left to guess their types, pyopencl takes 14 us over each argument.
        types: list[Any] = []
        values: list[Any] = []
        memory: list[tuple[int, str]] = []
        factors: list[tuple[int, str]] = []
        for argument in launch.arguments.values():
            place = len(values)
            if isinstance(argument, Scalar):
                if isinstance(argument.value, Factor):
                    factors.append((place, argument.value.value))
                types.append(argument.type)
                values.append(argument.value)
            elif isinstance(argument, Struct):
                values.append(argument.to_bytes())
                types.append((np.void, len(values[-1])))
            elif isinstance(argument, Pointer):
                memory.append((place, argument.memory))
                types.append(None)
                values.append(None)
            elif isinstance(argument, LocalMemory):
                types.append(None)
                values.append(cl.LocalMemory(argument.nbytes))
            elif isinstance(argument, Constants):
                types.append(None)
                values.append(upload(self.programs.context, argument.values))
            else:
                memory.append((place, argument.memory))
                types += None, _VIEW_TYPE
                values += None, argument.to_bytes()
        # NVIDIA's driver refuses a buffer for an argument that has once been given an SVM pointer.
        shared = [place for place, name in memory if name in svm]
        key = launch.source, launch.source.kernel, *shared
        if not (kernel := self._kernels.get(key)):
            kernel = self._kernels[key] = _Kernel(self.programs.kernel(launch.source, types))
        return _Step(launch, kernel, values, memory, factors, *launch.grid)

    def launches(
        self,
        queue: cl.CommandQueue,
        executable: Executable,
        memory: Mapping[str, Any],
        alpha: complex,
        beta: complex,
        wait_for: Sequence[cl.Event] = (),
        memory_key: object = None,
    ) -> Iterator[tuple[Launch, cl.Event]]:
        """Enqueues one launch after another, each as the one before it is consumed.

        Calls with equal `memory_key`s have the same memory. A key must not keep that alive.
        """
        if needs := executable.plan.scratch:
            memory = {**self.scratch.take(needs, wait_for), **memory}
            memory_key = memory_key and (memory_key, self.scratch.allocations)
        for launch, kernel, values, buffers, factors, global_size, local_size in executable.steps:
            built, (last_values, last_alpha, last_beta) = kernel.built, kernel.last
            if not (last_values is values and last_alpha == alpha and last_beta == beta):
                arguments, given = values[:], {**memory, **Factor.values(alpha, beta)}
                for place, name in (*buffers, *factors):
                    arguments[place] = given[name]
                kernel.last = None, 0, 0  # in case only some get set
                built.set_args(*arguments)
                kernel.memory_key, kernel.last = memory_key, (values, alpha, beta)
            elif memory_key is None or memory_key != kernel.memory_key:
                kernel.memory_key = None
                for place, name in buffers:
                    built.set_arg(place, memory[name])
                kernel.memory_key = memory_key
            event = cl.enqueue_nd_range_kernel(
                queue, built, global_size, local_size, None, wait_for
            )
            wait_for = (event,)
            if needs:
                self.scratch.last_use = event
            yield launch, event


def paced(launches: Iterator[tuple[Launch, cl.Event]]) -> Iterator[tuple[Launch, cl.Event]]:
    """Stays one multiply ahead of the device, so that it never idles yet Ctrl-C answers soon."""
    previous = None
    for launch, event in launches:
        yield launch, event
        if launch.product:
            if previous is not None:
                event.command_queue.flush()
                previous.wait()
            previous = event
