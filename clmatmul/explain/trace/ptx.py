"""Reads one kernel of a PTX file into blocks of instructions."""

import re
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import count
from typing import NamedTuple

from clmatmul.core.errors import Error

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_STATEMENT = re.compile(
    r"""\.loc\s(?P<place>[^\n]*) | (?P<label>[\w$]+)\s*:(?!:) | (?P<brace>[{}]) | \.\w[^;]*;
    | (?:@(?P<guard>!?%?\w+)\s+)? (?P<opcode>[a-z][\w.:]*) (?P<operands>[^;]*);""",
    re.VERBOSE,
)
_OPERAND = re.compile(r"\{[^}]*\}|\[[^\]]*\]|\([^)]*\)|[^,\s]+")
_NAME = re.compile(r"(?<!\w)[%$A-Za-z_][\w$.]*")
_VARIABLE = re.compile(
    r"\.(shared|local|const|global)\s+\.align\s+(\d+)\s+\.[a-z]+(\d+)\s+([\w$]+)"
    r"(?:\[(\d+)\])?(?:\s*=\s*\{?([-\d\s,]+)\}?\s*;)?"
)
_TYPE = re.compile(r"(?:[usbf]|bf)\d+(?:x2)?|pred|tf32|e\dm\d(?:x2)?")
_ENDS = ("bra", "brx", "ret", "exit", "trap")
_NOT_DATA = ("mbarrier", "prefetch", "prefetchu", "txq", "suq", "fence")  # though with brackets
_WRITES_NOTHING = (*_ENDS, "bar", "barrier", "call", "nanosleep", "setmaxnreg")


class Untraceable(Exception):
    """The whole kernel is, because of this line."""

    def __init__(self, line: int, reason: str) -> None:
        self.line, self.reason = line, reason


@dataclass(eq=False)
class Operation:
    opcode: str
    operands: list[str]
    guard: str  # a predicate, with ! if it is negated
    line: int  # of the source, or 0

    def __post_init__(self) -> None:
        self.name, *modifiers = self.opcode.split(".")
        self.modifiers = [each.partition("::")[0] for each in modifiers]
        self.types = [each for each in self.modifiers if _TYPE.fullmatch(each)]
        first = self.operands[0] if self.operands else "["
        has_result = not (first[0] == "[" or self.name in _WRITES_NOTHING or first[0].isdigit())
        self.results = names_in(first) if has_result else []
        self.sources = [] if self.name in _NOT_DATA else self.operands[has_result:]
        has_address = self.name == "call" or any(each[0] == "[" for each in self.sources)
        self.touches_memory = has_address and "param" not in self.modifiers

    @cached_property
    def reads(self) -> list[str]:
        return names_in(" ".join((self.guard, *self.sources)))

    @cached_property
    def nbytes(self) -> int:
        """That a load or a store moves for one work-item."""
        elements = next((int(each[1:]) for each in self.modifiers if each in ("v2", "v4", "v8")), 1)
        return elements * bits_of(self.types[-1]) // 8


@dataclass(eq=False)
class BasicBlock:
    """Only its last operation can branch. The kernel's last block is empty, and is its end."""

    number: int
    operations: list[Operation] = field(default_factory=list)
    taken: "BasicBlock | None" = None  # where that branch leads
    following: "BasicBlock | None" = None

    @property
    def successors(self) -> list["BasicBlock"]:
        return [each for each in (self.taken, self.following) if each]


class Variable(NamedTuple):
    space: str
    alignment: int
    nbytes: int
    content: bytes | None


class PtxKernel(NamedTuple):
    parameters: dict[str, str]  # the declaration of each, by its name
    variables: dict[str, Variable]
    blocks: list[BasicBlock]


def names_in(text: str) -> list[str]:
    return _NAME.findall(text)


@cache
def bits_of(type_name: str) -> int:
    return 1 if type_name == "pred" else int(re.findall(r"\d+", type_name)[0]) << ("x" in type_name)


def variables_in(text: str) -> dict[str, Variable]:
    found = {}
    for space, alignment, bits, name, length, values in _VARIABLE.findall(text):
        size, nbytes = int(bits) // 8, int(bits) // 8 * int(length or 1)
        numbers = (int(each) % 256**size for each in re.findall(r"-?\d+", values))
        content = b"".join(each.to_bytes(size, "little") for each in numbers).ljust(nbytes, b"\0")
        found[name] = Variable(space, int(alignment), nbytes, content if values else None)
    return found


def parse(text: str, kernel: str = "") -> PtxKernel:
    """Of that name, or else the first."""
    text = _COMMENT.sub("", text)
    name = re.escape(kernel) or r"\w+"
    if not (start := re.search(rf"\.entry\s+{name}\s*\(([^)]*)\)[^{{]*", text)):
        raise Error(f"its PTX has no kernel {kernel}")
    parameters = {
        re.findall(r"[\w$]+", each.partition("[")[0])[-1]: each
        for each in start[1].split(",")
        if each.strip()
    }
    blocks = _blocks(text[start.end() :])
    used = {
        name
        for block in blocks
        for each in block.operations
        for name in names_in(" ".join(each.operands))
    }
    variables = {name: each for name, each in variables_in(text).items() if name in used}
    return PtxKernel(parameters, variables, blocks)


def _blocks(body: str) -> list[BasicBlock]:
    blocks, line, new_scope = [BasicBlock(0)], 0, count()
    scope: tuple[int, ...] = ()  # inlined assembly may repeat a label, each time in its own braces
    labels: dict[tuple[tuple[int, ...], str], BasicBlock] = {}
    branches = []

    def begin_block(is_reached: bool = True) -> None:
        blocks.append(BasicBlock(len(blocks)))
        blocks[-2].following = blocks[-1] if is_reached else None

    for found in _STATEMENT.finditer(body):
        if found["place"]:  # the second is where it was inlined; file 1 is the source itself
            places = re.findall(r"(?:^|inlined_at)\s*1\s+([1-9]\d*)", found["place"])
            line = int(places[0]) if places else 0
        elif found["label"] and not re.match(r"\$?L_*(tmp|func)", found["label"]):
            begin_block()
            labels[scope, found["label"]] = blocks[-1]
        elif found["brace"]:
            if not (scope := (*scope, next(new_scope)) if found["brace"] == "{" else scope[:-1]):
                break
        elif found["opcode"]:
            operands = _OPERAND.findall(found["operands"])
            operation = Operation(found["opcode"], operands, found["guard"] or "", line)
            blocks[-1].operations.append(operation)
            if operation.name in _ENDS:
                branches.append((blocks[-1], scope))
                begin_block(bool(operation.guard))
    begin_block()
    # An operation that the compiler has moved has no line. What uses its result soon follows.
    for operation in reversed([each for block in blocks for each in block.operations]):
        operation.line = line = operation.line or line
    for block, scope in branches:
        if (last := block.operations[-1]).name == "brx":
            raise Untraceable(last.line, "it jumps through a table, which cannot be followed")
        outwards = ((scope[:end], *last.operands[:1]) for end in range(len(scope), 0, -1))
        block.taken = next((labels[each] for each in outwards if each in labels), blocks[-1])
    return blocks
