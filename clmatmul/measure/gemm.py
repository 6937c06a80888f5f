"""What can be verified and timed: one problem, computed by a strategy or by a peer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice

import numpy as np
import pyopencl as cl

from clmatmul.core.dtypes import DType, HostArray
from clmatmul.core.errors import Error
from clmatmul.core.records import Origin, Params
from clmatmul.core.verify import Inputs
from clmatmul.measure.buffers import Buffers
from clmatmul.measure.load import ContinuousLoad, Factors, Mark
from clmatmul.measure.timer import timer_of
from clmatmul.measure.variant import Variant
from clmatmul.plan import plans as plan
from clmatmul.plan.emulation import Emulated
from clmatmul.plan.emulation.verdicts import VERDICTS, WORDS, Branch, is_fallback
from clmatmul.plan.launches import Launch
from clmatmul.plan.methods import Method
from clmatmul.runtime.scratch import is_done
from clmatmul.runtime.session import Executable, Session, paced
from clmatmul.strategies.base import Traffic
from clmatmul.vendors.recording import Window

Launches = Iterator[tuple[Launch, cl.Event]]


@dataclass(frozen=True)
class Timing:
    seconds: float
    kernel_seconds: float | None = None  # the multiply alone, where it can be told apart

    def __post_init__(self) -> None:
        if not self.seconds > 0:
            raise Error("the device's timer gave no time")


class Gemm(ABC):
    """One way to compute one problem. Making one raises `Unsuitable` if it cannot."""

    params: Params
    traffic: Traffic | None = None
    origin: Origin | None = None  # of the parameters
    verdict: Branch | None = None  # on the last product that was computed, if it was emulated
    narrow_products: float | None = None  # for each wide one, if it is emulated
    widens_to: DType | None = None  # the type in which a peer holds weights
    is_on_host = False  # whether the CPU does the work, whatever the device
    takes_any_factors = True  # or only some, such as the alpha and beta of its own problem

    @property
    def fell_back(self) -> bool | None:
        return None if self.verdict is None else self.verdict is not Branch.EMULATE

    @abstractmethod
    def compute(self, inputs: Inputs) -> HostArray:
        """The result for these inputs, with their alpha and beta. Later timings use them too."""

    def get_ready(self) -> None:  # noqa: B027 (most need nothing)
        """Before each timing: work that must not count against the row's budget."""

    @abstractmethod
    def time(self, cold: bool) -> Timing: ...

    @abstractmethod
    def sustain(self, seconds: float, product_seconds: float) -> tuple[Window, HostArray]:
        """Runs without pause. The result is the last product's, and with beta that of one more."""


class MissingPeer(Error):
    """The message is one line on how to get it."""


class Peer(ABC):
    """A library, opened for one device. Making one raises `MissingPeer` if it is not there."""

    name: str
    version: str

    @abstractmethod
    def gemm(self, buffers: Buffers) -> Gemm: ...


def mark_at(queue: cl.CommandQueue, event: cl.Event) -> Mark:
    queue.flush()
    return Mark(partial(is_done, event), event.wait)


class PlanGemm(Gemm):
    def __init__(self, planned: plan.Plan, buffers: Buffers) -> None:
        self.plan, self._buffers, self._session = planned, buffers, Session.of(buffers.queue)
        plan.check_room(self._session.device, buffers.sizes | planned.scratch_sizes)
        self._multiplies = [i for i, launch in enumerate(planned.launches) if launch.product]

    @cached_property
    def _executable(self) -> Executable:
        return self._session.build(self.plan)

    @cached_property
    def _verdicts(self) -> dict[str, cl.Buffer]:
        """Of an emulated product's guard. The pool's memory may be gone before it is read."""
        size, context = self.plan.scratch_sizes.get(VERDICTS), self._buffers.queue.context
        return {VERDICTS: cl.Buffer(context, cl.mem_flags.READ_WRITE, size)} if size else {}

    def _launches(self) -> Launches:
        queue, factors = self._buffers.queue, self._buffers.factors
        memory = self._buffers.memory | self._verdicts
        return paced(self._session.launches(queue, self._executable, memory, *factors))

    def _run(self) -> None:
        list(self._launches())

    def compute(self, inputs: Inputs) -> HostArray:
        result = self._buffers.compute(inputs, self._run)
        for buffer in self._verdicts.values():
            verdicts = np.empty(buffer.size // 4, np.int32)
            cl.enqueue_copy(self._buffers.queue, verdicts, buffer)
            self.verdict = Branch(verdicts[::WORDS].max())
        return result

    def time(self, cold: bool) -> Timing:
        # Pacing waits for the device from the second multiply on, and by then the host is ahead.
        head = self._multiplies[1] if len(self._multiplies) > 1 else len(self.plan.launches)

        def start() -> Launches:
            launches = self._launches()
            return chain(list(islice(launches, head)), launches)

        timer = timer_of(self._buffers.queue)
        timed = list(self._buffers.time(self._run, start, cold))
        events = [event for _, event in timed]
        events[-1].wait()
        if self.fell_back:
            return Timing(timer.seconds(events))
        multiply = [event for each, event in timed if each.multiplies and not is_fallback(each)]
        return Timing(timer.seconds(events), timer.busy_seconds(multiply))

    def sustain(self, seconds: float, product_seconds: float) -> tuple[Window, HostArray]:
        return self._buffers.sustain(self._load, self._run, seconds, product_seconds)

    def _load(self, queue: cl.CommandQueue, factors: Factors) -> ContinuousLoad:
        # Taken once: the pool would allocate large scratch memory anew for each product in flight.
        memory = {**self._buffers.memory, **self._session.scratch.take(self.plan.scratch, ())}
        executable = self._executable._replace(plan=replace(self.plan, scratch={}))
        ends = {*self._multiplies[:-1], len(self.plan.launches) - 1}  # of the pieces
        products = (self._session.launches(queue, executable, memory, *each) for each in factors)
        pieces = (event for each in products for i, (_, event) in enumerate(each) if i in ends)
        newest: cl.Event

        def enqueue() -> None:
            nonlocal newest
            newest = next(pieces)

        return ContinuousLoad(enqueue, lambda: mark_at(queue, newest), len(ends))


class StrategyGemm(PlanGemm):
    """Runs the same plan as the library does."""

    def __init__(self, strategy: Method, buffers: Buffers, variant: Variant | None = None) -> None:
        self.strategy, self.variant, self.params = strategy, variant, strategy.params
        planned = plan.plan_product(strategy, buffers.problem.product)
        if variant:
            planned = variant.applied_to(planned, strategy.device)
        super().__init__(planned, buffers)
        self.traffic = plan.traffic(strategy, planned)
        if isinstance(strategy, Emulated):
            self.narrow_products = strategy.scheme_for(buffers.problem.product).products
