"""Runs one operation at a time, for the work-items that have reached it, and logs its accesses."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from clmatmul.explain.trace.arithmetic import Unknowable, as_type, compare, compute, select
from clmatmul.explain.trace.memory import AddressSpace, Region
from clmatmul.explain.trace.ptx import BasicBlock, Operation, bits_of
from clmatmul.explain.trace.values import ITEMS, Array, Value, require_even

Items = int  # a bit for each work-item of a group
Known = Value | str  # the text says what an unknown value depends on

_PTX_WAVE = 32
_WORD = re.compile(r"[^{},\s]+")
_NOT_COUNTED = {
    "atom": "atomic operations are not counted",
    "red": "atomic operations are not counted",
    "sust": "writes to an image are not counted",
    "suld": "reads of a read_write image are not counted",
    "call": "it calls a function that the compiler did not inline",
}


class Access(NamedTuple):
    operation: Operation
    region: Region
    is_store: bool
    width: int  # bytes for each work-item
    address: Value
    items: Items
    lengths: tuple[int, ...]  # of the axes
    barriers: int  # that came before it


class Visit(NamedTuple):
    block: BasicBlock
    items: Items
    times: int


class Omission(NamedTuple):
    line: int
    reason: str
    is_limited: bool = False  # whether the rest of the trace is sure to be whole


@lru_cache(4096)
def as_flags(items: Items, count: int) -> Array:
    bits = np.frombuffer(items.to_bytes(count // 8 + 1, "little"), np.uint8)
    return np.unpackbits(bits, count=count, bitorder="little").astype(bool)


class Interpreter:
    def __init__(self, memory: AddressSpace, special: dict[str, Value], lengths: list[int]) -> None:
        self.memory, self.lengths = memory, lengths
        symbols = {name: Value(address) for name, address in memory.symbols.items()}
        self.registers: dict[str, Known] = {**special, **symbols}
        self.log: list[Access | Visit | Omission] = []
        self.barriers = 0

    def visit(self, block: BasicBlock, items: Items) -> None:
        self.log.append(Visit(block, items, math.prod(self.lengths[1:])))

    def where(self, guard: str, items: Items) -> Items:
        """Those of them for which it holds, which must be the same in all groups and rounds."""
        if not guard:
            return items
        truth = as_type(self._value(guard), "pred")
        if not truth.terms:
            return items * truth.first
        flags, own = truth.dense().astype(bool), as_flags(items, self.lengths[ITEMS])
        if flags.shape[-1] > 1:
            flags &= own
        require_even(flags, range(1, len(self.lengths)))
        first = flags.reshape(-1, flags.shape[-1])[0] & own
        return int.from_bytes(np.packbits(first, bitorder="little").tobytes(), "little")

    def compute(self, operation: Operation, items: Items, shared: set[str]) -> None:
        """Other work-items still need their own values of the `shared` registers."""
        results: list[Known]
        try:
            if not (running := self.where(operation.guard, items)):
                return
            results = [*self._results(operation, running)]
        except Unknowable as cause:
            running, results = items, [str(cause)] * len(operation.results)
        except OverflowError:
            running, results = items, ["a number of over 63 bits"] * len(operation.results)
        for name, new in zip(operation.results, results, strict=False):
            old = self.registers.get(name, new) if name in shared or running != items else new
            if isinstance(old, Value) and isinstance(new, Value) and old is not new:
                new = select(new, old, Value.of(as_flags(running, self.lengths[ITEMS])))  # noqa: PLW2901
            self.registers[name] = old if isinstance(old, str) else new

    def _results(self, operation: Operation, items: Items) -> list[Value]:
        name, sources, ids = operation.name, operation.sources, np.arange(self.lengths[ITEMS])
        if name == "elect":
            return [Value(0), Value.of(ids % _PTX_WAVE == 0)]
        if name == "mbarrier":
            return [Value(1)]  # the wait is over
        if name in ("ld", "ldu"):
            address, kind = self._address(sources[0]), operation.types[-1]
            size = bits_of(kind) // 8
            places = (address + Value(i * size) for i in range(len(operation.results)))
            return [as_type(self.memory.load(each, size), kind) for each in places]
        if operation.touches_memory:
            raise Unknowable("loaded data")
        values = [self._value(word) for each in sources for word in _WORD.findall(each)]
        is_broadcast = operation.opcode.startswith("shfl.sync.idx") and not values[1].terms
        if is_broadcast and values[2].first == _PTX_WAVE - 1:  # the wave takes one lane's value
            givers = ids - ids % _PTX_WAVE + values[1].first % _PTX_WAVE
            return [values[0].at(ITEMS, *givers.clip(max=ids[-1]))]
        if name in ("setp", "min", "max") and items.bit_count() < len(ids):
            # What idle work-items hold must not set groups apart, so they copy a busy one.
            flags = as_flags(items, len(ids))
            copied = np.where(flags, ids, flags.argmax()).tolist()
            values = [each.at(ITEMS, *copied) for each in values]
        return compute(operation, values)

    def _value(self, word: str) -> Value:
        if word[0] == "!":
            return Value(1) - self._value(word[1:])
        if word[0] in "-0123456789":
            is_float = word[:2].lower() in ("0f", "0d")
            return Value(int(word[2:], 16) if is_float else int(word.rstrip("U"), 0))
        # An ordinary register that was never written holds a value that does not matter.
        is_ordinary = (
            re.fullmatch(r"%(r|rs|rd|f|fd|h|hh|p)\d+", word) if word not in self.registers else None
        )
        value = Value(0) if is_ordinary else self.registers.get(word, f"the register {word}")
        if isinstance(value, str):
            raise Unknowable(value)
        return value

    def _address(self, operand: str) -> Value:
        base, _, offset = operand.strip("[] ").partition("+")
        is_short = re.fullmatch(r"%r\d+", base.strip())
        address = self._value(base.strip()) + Value(int(offset or "0", 0))
        return as_type(address, "s32" if is_short else "s64")

    def access(self, operation: Operation, items: Items) -> None:
        try:
            if items := self.where(operation.guard, items):
                self._access(operation, items)
        except Unknowable as cause:
            self.log.append(Omission(operation.line, f"its address depends on {cause}"))

    def _access(self, operation: Operation, items: Items) -> None:
        name, sources, modifiers = operation.name, operation.sources, operation.modifiers
        if name in ("ld", "ldu", "st"):
            self._log(operation, self._address(sources[0]), operation.nbytes, items, name == "st")
        elif name in ("ldmatrix", "stmatrix"):  # each of the first lanes gives a row of 16 bytes
            rows = 8 * next(int(each[1:]) for each in modifiers if re.fullmatch(r"x\d", each))
            givers = sum(2**rows - 1 << first for first in range(0, self.lengths[ITEMS], _PTX_WAVE))
            self._log(operation, self._address(sources[0]), 16, items & givers, name[0] == "s")
        elif name == "cp" and modifiers[1] in ("ca", "cg"):
            width = self._value(sources[2]).first
            self.registers["is_read"] = compare("ne", self._value(sources[:4][-1]), Value(0))
            self._log(operation, self._address(sources[1]), width, self.where("is_read", items))
            self._log(operation, self._address(sources[0]), width, items, is_store=True)
        elif name == "tex":
            self._read_image(operation, items)
        elif "bulk" in modifiers:
            self.log.append(
                Omission(operation.line, "the copy engine's moves are not counted", True)
            )
        else:
            reason = _NOT_COUNTED.get(name, f"the instruction {operation.opcode} is not known")
            self.log.append(Omission(operation.line, reason))

    def _read_image(self, operation: Operation, items: Items) -> None:
        handle, _, place = operation.sources[0].strip("[]").partition("{")
        start = self._value(handle.partition(",")[0].strip())
        if (holder := self.memory.region_at(start.first)) and holder.space == "argument":
            start = self.memory.load(start, 8)
        if operation.types[-1] != "s32" or not (image := self.memory.region_at(start.first)):
            raise Unknowable("a floating-point number")
        x, *rest = (as_type(self._value(each), "s32") for each in _WORD.findall(place))
        down = rest[0] * Value(image.pitch) if "2d" in operation.modifiers else Value(0)
        self._log(operation, start + x * Value(image.texel) + down, image.texel, items)

    def _log(
        self, operation: Operation, address: Value, width: int, items: Items, is_store: bool = False
    ) -> None:
        if not items:
            return
        first = address.at(ITEMS, (items & -items).bit_length() - 1).first
        if not (region := self.memory.region_at(first)):
            self.log.append(Omission(operation.line, "its address lies in no array"))
        elif region.space == "constant" or "const" in operation.modifiers:
            is_table = region.space == "constant"  # and not a whole matrix
            self.log.append(Omission(operation.line, "constant memory is not counted", is_table))
        elif region.space != "argument":
            lengths = tuple(self.lengths)
            self.log.append(
                Access(operation, region, is_store, width, address, items, lengths, self.barriers)
            )
