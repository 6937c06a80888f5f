"""Takes all work-groups of a launch through its kernel, many groups and many rounds at once.

After a few rounds of a loop, the tracer guesses that its registers go on changing in the same
steps. It runs the later rounds side by side from the guessed values, and keeps them as far as each
ends where the next began. So a wrong guess costs time, but never gives a wrong address.
"""

import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import product
from weakref import WeakKeyDictionary

import numpy as np

from clmatmul.explain.trace.arithmetic import Unknowable
from clmatmul.explain.trace.flow import Flow, Loop
from clmatmul.explain.trace.machine import Access, Interpreter, Items, Known, Omission, Visit
from clmatmul.explain.trace.memory import AddressSpace
from clmatmul.explain.trace.ptx import BasicBlock, PtxKernel, Untraceable
from clmatmul.explain.trace.values import GROUPS, Array, Term, Uneven, Value, require_even

Log = list[Access | Visit | Omission]
State = list[Known]  # of a loop's carried registers

_MOST_ROUNDS = 2**26
_MOST_AT_ONCE = 2**18  # groups along one axis, or rounds
_MOST_BYTES = 2**28
_LONGEST_PERIOD = 8  # of a ring of buffers


class Tracer:
    def __init__(self, entry: PtxKernel, memory: AddressSpace, deadline: float) -> None:
        self._first, self._flow = entry.blocks[0], Flow(entry.blocks)
        self._memory, self._deadline = memory, deadline
        self._line = 0  # that it has reached
        self._held = WeakKeyDictionary[Term, int]()  # the bytes of those that logs keep
        self._rounds: dict[Loop, int] = {}  # that each took the last time

    def logs(self, groups: Sequence[int], size: Sequence[int]) -> Iterator[Log]:
        """One for each set of work-groups that go the same way. Both have three dimensions."""
        ids = np.unravel_index(np.arange(math.prod(size)), size, order="F")
        special = {f"%envreg{i}": Value(0) for i in range(6)}  # offsets of groups and items
        special["%laneid"] = Value.of(np.arange(math.prod(size)) % 32)
        for name, own, items, count in zip("xyz", ids, size, groups, strict=True):
            special |= {f"%tid.{name}": Value.of(own), f"%ntid.{name}": Value(items)}
            special[f"%nctaid.{name}"] = special[f"%envreg{6 + 'xyz'.index(name)}"] = Value(count)
        for starts in product(*(range(0, count, _MOST_AT_ONCE) for count in groups)):
            ends = (
                min(start + _MOST_AT_ONCE, count)
                for start, count in zip(starts, groups, strict=True)
            )
            waiting = [list(map(np.arange, starts, ends))]
            while waiting:
                box = waiting.pop()
                try:
                    yield self._trace(box, special, math.prod(size))
                except Uneven as uneven:
                    place, classes = GROUPS.index(uneven.axis), uneven.classes
                    kinds = np.unique(classes)
                    self._check_time(len(kinds) / 1000)
                    waiting += (
                        [*box[:place], box[place][classes == each], *box[place + 1 :]]
                        for each in kinds
                    )

    def _trace(self, box: list[Array], special: dict[str, Value], items: int) -> Log:
        own = {
            f"%ctaid.{name}": Value.along(axis, ids)
            for name, axis, ids in zip("xyz", GROUPS, box, strict=True)
        }
        self._machine = Interpreter(self._memory, special | own, [items, *map(len, box)])
        self._waiting: dict[BasicBlock, Items] = {self._first: 2**items - 1}
        while self._waiting:
            self._run(self._flow.nested)
        return self._machine.log

    def _check_time(self, more: float = 0) -> None:
        if time.monotonic() + more > self._deadline or sum(self._held.values()) > _MOST_BYTES:
            cause = "its loop never ends, or its groups and loops are too irregular to follow"
            raise Untraceable(self._line, cause)

    def _run(self, parts: list[BasicBlock | Loop]) -> None:
        for part in parts:
            if isinstance(part, Loop):
                self._loop(part)
            elif part in self._waiting:
                self._block(part)

    def _block(self, block: BasicBlock) -> None:
        machine, items = self._machine, self._waiting.pop(block)
        shared = set[str]().union(*(self._flow.live[each] for each in self._waiting))
        machine.visit(block, items)
        for operation in block.operations:
            self._line = operation.line
            if operation.touches_memory:
                machine.access(operation, items)
                if isinstance(last := machine.log[-1], Access):
                    self._held.update({x: x.array.nbytes for x in last.address.terms if x.is_large})
            if operation.opcode.startswith("wgmma.mma"):
                reason = "the matrix cores' own reads of local memory are not counted"
                machine.log.append(Omission(operation.line, reason, is_limited=True))
            if operation in self._flow.needed:
                machine.compute(operation, items, shared)
            machine.barriers += operation.name in ("bar", "barrier")
        try:
            taken = machine.where(block.operations[-1].guard, items) if block.taken else 0
        except Unknowable as cause:
            self._go(self._skip(block, str(cause)), items)
        else:
            self._go(block.taken, taken)
            self._go(block.following, items & ~taken)

    def _go(self, block: BasicBlock | None, items: Items) -> None:
        if block and items and block is not self._flow.end:
            self._waiting[block] = self._waiting.get(block, 0) | items

    def _skip(self, branch: BasicBlock, cause: str) -> BasicBlock:
        """Passes over all that depends on a branch whose way is not known."""
        machine, (blocks, meeting) = self._machine, self._flow.around(branch)
        for operation in (each for block in blocks for each in block.operations):
            machine.registers.update(dict.fromkeys(operation.results, cause))
            machine.barriers += operation.name in ("bar", "barrier")
            if operation.touches_memory:
                machine.log.append(
                    Omission(operation.line, f"how often it runs depends on {cause}")
                )
        return meeting

    def _loop(self, loop: Loop) -> None:
        states: deque[State] = deque(maxlen=2 * _LONGEST_PERIOD + 1)
        rounds, expected = 0, self._rounds.get(loop, 1024)
        while not loop.blocks.isdisjoint(self._waiting):
            self._check_time()
            if rounds > _MOST_ROUNDS:
                raise Untraceable(
                    loop.line, f"its loop has not ended after {_MOST_ROUNDS:,} rounds"
                )
            states.append(self._state(loop))
            period = _period([*states]) if not 0 <= expected - rounds <= 2 else 0
            most = (expected - rounds if expected > rounds else 8 * rounds) // max(period, 1)
            if period and (done := self._leap(loop, states[-1 - period], period, most)):
                rounds += done * period
                states.clear()
            else:
                self._run(loop.body)
                rounds += 1
        if rounds:
            self._rounds[loop] = rounds

    def _state(self, loop: Loop) -> State:
        return [self._machine.registers.get(name, Value(0)) for name in loop.carried]

    def _leap(self, loop: Loop, earlier: State, period: int, count: int) -> int:
        """Runs up to `count` periods side by side, and returns how many."""
        machine, axis = self._machine, len(self._machine.lengths)
        saved = dict(machine.registers), dict(self._waiting), len(machine.log), machine.barriers
        now, count = self._state(loop), min(count, _MOST_AT_ONCE)
        steps = _steps(earlier, now)
        while count > 1 and steps is not None:
            machine.lengths.append(count)
            try:
                if self._side_by_side(loop, now, steps, period):
                    for name, value in machine.registers.items():
                        if isinstance(value, Value) and value is not saved[0].get(name):
                            machine.registers[name] = value.at(axis, count - 1)
                    machine.barriers += machine.barriers != saved[3]  # the first round is long over
                    return count
                count = 0
            except Uneven as uneven:
                # Along another axis, it may come from rounds that the real loop never reaches.
                is_own = uneven.axis == axis
                count = (
                    int(np.argmax(uneven.classes != uneven.classes[0])) if is_own else count // 4
                )
            finally:
                machine.lengths.pop()
            machine.registers, self._waiting = dict(saved[0]), dict(saved[1])
            del machine.log[saved[2] :]
            machine.barriers = saved[3]
        return 0

    def _side_by_side(self, loop: Loop, now: State, steps: list[Value], period: int) -> bool:
        machine, waiting = self._machine, dict(self._waiting)
        axis = len(machine.lengths) - 1
        numbers = Value.along(axis, np.arange(machine.lengths[axis]))
        starts = [
            each if isinstance(each, str) else each + step * numbers
            for each, step in zip(now, steps, strict=True)
        ]
        machine.registers.update(zip(loop.carried, starts, strict=True))
        for _ in range(period):
            self._run(loop.body)
        if self._waiting != waiting or (made := _steps(starts, self._state(loop))) is None:
            return False
        for wanted, step in zip(steps, made, strict=True):
            if not (miss := step - wanted).at(axis, 0).is_zero:
                return False
            if miss.terms:
                require_even(miss.dense(), [axis])
        return True


def _steps(before: State, after: State) -> list[Value] | None:
    """None if a register has become known, or unknown."""
    pairs = list(zip(before, after, strict=True))
    if any(type(old) is not type(new) for old, new in pairs):
        return None
    return [
        new - old if isinstance(new, Value) and isinstance(old, Value) else Value(0)
        for old, new in pairs
    ]


def _period(states: list[State]) -> int:
    """The fewest rounds over which every register has always changed by the same step, or 0."""

    def holds(period: int) -> bool:
        steps = map(_steps, states[-1 - period :: -1], states[::-1])
        first = next(steps)
        changes = (
            first is not None and each is not None and _steps([*first], [*each]) for each in steps
        )
        return all(isinstance(each, list) and all(x.is_zero for x in each) for each in changes)

    return next(filter(holds, range(1, (len(states) + 1) // 2)), 0)
