"""What the tracer must know of a kernel's control flow before it starts."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from clmatmul.explain.trace.ptx import BasicBlock, Operation, names_in


@dataclass(eq=False)
class Loop:
    head: BasicBlock
    blocks: set[BasicBlock]
    body: list["BasicBlock | Loop"]  # from the head on
    carried: list[str]  # registers that one round leaves to the next

    @property
    def line(self) -> int:
        """Of the test that goes round again."""
        latches = (each for each in self.blocks if self.head in each.successors and each.operations)
        return max(latches, key=lambda each: each.number).operations[-1].line


class Flow:
    def __init__(self, blocks: list[BasicBlock]) -> None:
        self.end = blocks[-1]
        self._order = _reverse_postorder(blocks[0])
        self._before = defaultdict(list)
        for block in self._order:
            for successor in block.successors:
                self._before[successor].append(block)
        self.needed = self._needed()
        self.live = self._live()
        # A block comes after all that lead to it, and a loop's blocks come together.
        self.nested = self._nested(self._order)

    def _needed(self) -> set[Operation]:
        """Those whose results may decide an address or a branch."""
        operations = [each for block in self._order for each in block.operations]
        writers = defaultdict(list)
        for each in operations:
            for name in each.results:
                writers[name].append(each)
        wanted = [name for each in operations for name in _deciders(each)]
        needed = set()
        while wanted:
            for each in writers.pop(wanted.pop(), ()):
                needed.add(each)
                wanted += each.reads
        return needed

    def _live(self) -> dict[BasicBlock, set[str]]:
        """The registers that are still to be read, at the start of each block."""
        live: dict[BasicBlock, set[str]] = defaultdict(set)
        stale = list(self._order)
        while stale:
            block = stale.pop()
            names = set[str]().union(*(live[each] for each in block.successors))
            for each in reversed(block.operations):
                names.difference_update(() if each.guard else each.results)
                names.update(each.reads if each in self.needed else _deciders(each))
            if names != live[block]:
                live[block] = names
                stale += self._before[block]
        return live

    def _nested(self, order: list[BasicBlock]) -> list["BasicBlock | Loop"]:
        parts: list[BasicBlock | Loop] = []
        left = set(order)
        for block in filter(left.__contains__, order):
            inside = _reached(self._before[block], self._before.__getitem__, left)
            inside &= _reached(block.successors, lambda each: each.successors, inside)
            if inside:
                written = {name for each in inside for op in each.operations for name in op.results}
                rest = self._nested([each for each in order if each in inside and each != block])
                parts.append(Loop(block, inside, [block, *rest], [*written & self.live[block]]))
            else:
                parts.append(block)
            left -= {block, *inside}
        return parts

    @cached_property
    def _always_after(self) -> dict[BasicBlock, set[BasicBlock]]:
        """The post-dominators of each block."""
        after = dict.fromkeys(self._order, {self.end, *self._order}) | {self.end: {self.end}}  # noqa: RUF024
        stale = list(self._order)
        while stale:
            if (block := stale.pop()).successors:
                common = set.intersection(*(after[each] for each in block.successors)) | {block}
                if common != after[block]:
                    after[block] = common
                    stale += self._before[block]
        return after

    def around(self, branch: BasicBlock) -> tuple[set[BasicBlock], BasicBlock]:
        """The blocks that depend on this one's branch, and the block where its two ways meet."""
        after = self._always_after
        meeting = max(after[branch] - {branch}, key=lambda each: len(after[each]))
        others = {*self._order} - {meeting}
        return _reached(branch.successors, lambda each: each.successors, others), meeting


def _deciders(operation: Operation) -> list[str]:
    """The registers that decide whether it runs, and where it goes in memory."""
    places = [each for each in operation.sources if each[0] == "["]
    copied_bytes = operation.sources[2:] if operation.name == "cp" else []
    return names_in(" ".join((operation.guard, *places, *copied_bytes)))


def _reached(
    starts: Iterable[BasicBlock],
    neighbours: Callable[[BasicBlock], list[BasicBlock]],
    allowed: set[BasicBlock],
) -> set[BasicBlock]:
    found, waiting = set(), list(starts)
    while waiting:
        if (block := waiting.pop()) in allowed and block not in found:
            found.add(block)
            waiting += neighbours(block)
    return found


def _reverse_postorder(first: BasicBlock) -> list[BasicBlock]:
    order, seen, path = [], {first}, [first]
    while path:
        if unseen := next((each for each in path[-1].successors if each not in seen), None):
            seen.add(unseen)
            path.append(unseen)
        else:
            order.append(path.pop())
    return order[::-1]
