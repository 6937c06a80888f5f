"""Says what is wrong with a line's accesses, and tries a cure on the traced addresses first."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from clmatmul.compile.tidy import without_comments
from clmatmul.explain.counts import Site
from clmatmul.explain.kernels import Trace
from clmatmul.explain.trace.machine import Access
from clmatmul.explain.trace.memory import WIDEST, Region
from clmatmul.explain.trace.values import Array
from clmatmul.explain.waves import IDLE, cost, first_group, in_pairs, in_waves, served_together

_WORTH = 0.8  # of the transactions: a cure must leave no more than this
_NEARBY = 128  # bytes between neighbours, under which each works on a run of its own
_SECTOR_ITEMS = 8  # side by side, whose floats fill one
_WIDEN = "Give the work-group its work-items along dimension 0."
_VLOAD = " vload and vstore promise no alignment, so they are split into single elements."
_PRIVATE = (
    "An index into a private array is not known when the kernel is compiled, so {}. Give its loops "
    "constant bounds and #pragma unroll. If it is too large for registers, use a smaller one."
)
_FATES = {
    True: "the array went to memory",
    False: "each access takes many instructions to pick a register",
    None: "the array goes to memory, unless it is very small",
}
_UNREADABLE = ArithmeticError, LookupError, RecursionError, SyntaxError, TypeError, ValueError
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
}


Hits = dict[int, list[list[int]]]  # the lanes at each address, in each bank or sector


class Advice(NamedTuple):
    text: str
    hits: Hits  # for a picture, or empty


class Adviser:
    def __init__(self, trace: Trace, code: str) -> None:
        self._counts, self._size, self._code = trace.counts, trace.size, without_comments(code)

    def on(self, site: Site) -> Advice | None:
        if site.space == "private":
            return Advice(_PRIVATE.format(_FATES[self._counts.has_private_memory]), {})
        if site.space == "image" or site.ideal > _WORTH * site.transactions:
            return None
        access, addresses = self._worst(site)
        busy = addresses[addresses != IDLE]
        gaps, times = np.unique(abs(np.diff(busy)), return_counts=True)
        gap = int(gaps[times.argmax()]) if len(gaps) else 0
        is_local = site.space == "local"
        hits = self._hits(access, addresses)
        text = self._on_banks(access, gap, hits) if is_local else self._on_global(access, gap, hits)
        if text and site.passes < self._counts.total("passes", site.space) / 50:
            text += " This line is a small part of the traffic, so expect little."
        return Advice(text, hits) if text else None

    def _cost(self, access: Access, addresses: Array, width: int) -> tuple[Array, Array]:
        rows, rules = in_waves(addresses, access, self._counts.wave), self._counts.rules
        costs = cost(rows, access.region.space, width, access.is_store, rules)
        return costs.transactions, costs.ideal

    def _worst(self, site: Site) -> tuple[Access, Array]:
        """The access that wastes the most, and the addresses of its worst wave."""
        found = []
        for access, times in site.examples.values():
            waste = np.subtract(*self._cost(access, first_group(access), access.width))
            found.append((times * waste.mean(), access, waste.argmax()))
        _, access, wave = max(found, key=lambda each: each[0])
        return access, in_waves(first_group(access), access, self._counts.wave)[wave]

    def _hits(self, access: Access, addresses: Array) -> Hits:
        rules, is_local = self._counts.rules, access.region.space == "local"

        def places_of(lanes: Array) -> Hits:
            places: Hits = {}
            for address in np.unique(addresses[lanes][addresses[lanes] != IDLE]).tolist():
                unit = (address - access.region.start) // rules.unit_bytes
                sharing = lanes[addresses[lanes] == address].tolist()
                places.setdefault(address // 4 % rules.banks if is_local else unit, []).append(
                    sharing
                )
            return dict(sorted(places.items()))

        if not is_local:
            return places_of(np.arange(len(addresses)))
        kind = access.width, access.is_store, rules
        parts = map(
            places_of, served_together(len(addresses), *kind, in_pairs(addresses[None], *kind)[0])
        )
        return max(parts, key=lambda places: max(map(len, places.values()), default=0))

    def _examples(self, wanted: Callable[[Region], bool]) -> Iterator[tuple[Access, int]]:
        examples = (each for site in self._counts.sites for each in site.examples.values())
        return (each for each in examples if wanted(each[0].region))

    def _on_banks(self, access: Access, gap: int, hits: Hits) -> str:
        region, verb = access.region, "write to" if access.is_store else "read from"
        most, word = max(map(len, hits.values())), min(4, access.width)
        cause = f"{most} addresses are in one bank, so work-items take turns to {verb} it."
        if declared := self._declared(region):
            if pad := self._padding(region, *declared):
                more = "one element" if pad == 1 else f"{pad} elements"
                return f"{cause} Make each row of {region.name} {more} longer."
        elif gap >= _NEARBY // 2 and (pad := self._padding(region, gap, word)):
            cure = f"If {region.name} has rows of {gap} bytes, make each {pad * word} bytes longer."
            return f"{cause} {cure}"
        return f"{cause} {_apart(gap) if gap > access.width else ''}{_interleave(access.width)}"

    def _declared(self, region: Region) -> tuple[int, int] | None:
        """The bytes of a row and of an element, if the source declares an array of rows."""
        pattern = rf"local\b[^;(]*?\b{re.escape(region.name)}\s*((?:\[[^\]]*\]\s*){{2,}})"
        with suppress(*_UNREADABLE):
            sides = re.findall(r"\[([^\]]*)\]", re.findall(pattern, self._code)[0])
            lengths = [self._number(each) for each in sides]
            element, rest = divmod(region.nbytes, math.prod(lengths))
            return (lengths[-1] * element, element) if element and not rest else None
        return None

    def _number(self, expression: str) -> int:
        def value(node: ast.expr) -> int:
            if isinstance(node, ast.BinOp):
                return _OPERATORS[type(node.op)](value(node.left), value(node.right))
            if isinstance(node, ast.Name):
                texts = re.findall(rf"(?m)^\s*#\s*define\s+{node.id}\s(.*)", self._code)
                is_default = re.search(rf"#\s*ifndef\s+{node.id}\b", self._code)
                # Of several under #if, the one that counts is not known.
                (number,) = set(map(self._number, texts[:1] if is_default else texts))
                return number
            return operator.index(vars(node)["value"])

        return value(ast.parse(expression.strip(), mode="eval").body)

    def _padding(self, region: Region, row: int, element: int) -> int:
        """The elements to add to each row, for the fewest passes in all. 0 if that gains little."""
        is_cast = re.search(rf"\*\s*\)[^;]*\b{re.escape(region.name)}\b", self._code)

        def passes(pad: int) -> tuple[float, float]:
            total = waste = 0.0
            for access, times in self._examples(region.__eq__):
                width, places = math.gcd(access.width, pad * element), first_group(access)
                if width < access.width and is_cast:  # its vectors would no longer be aligned
                    return math.inf, math.inf
                moved = places + (places - region.start) // row * pad * element
                needed, ideal = self._cost(access, moved, width)
                total += times * access.width / width * needed.mean()
                waste += times * (needed - ideal).mean()
            return total, waste

        found = {pad: passes(pad) for pad in (0, 1, 2, 4, 8, 16)}
        best = min(found, key=lambda pad: found[pad][0])
        return best if found[best][1] <= found[0][1] / 2 else 0

    def _on_global(self, access: Access, gap: int, hits: Hits) -> str:
        units = f"{len(hits)} {self._counts.rules.unit}s"
        waste = f"a wave touches {units}, and uses only a part of each."
        is_narrow = self._size[0] < _SECTOR_ITEMS and self._size[1] > 1
        if len(hits) < 4 or (gap <= access.width and not is_narrow):
            return ""
        if gap <= access.width:
            return f"The work-group is only {self._size[0]} wide. So {waste} {_WIDEN}"
        if gap < _NEARBY and access.width < WIDEST:
            cure = (
                f"Let each work-item move {min(gap, WIDEST)} neighbouring bytes as one vector, "
                "through a pointer to a vector type."
            ) + _VLOAD * bool(re.search(r"\bv(load|store)\d", self._code))
        elif gap < _NEARBY:
            cure = _interleave(access.width)
        elif self._size[0] == 1:
            cure = _WIDEN
        elif self._is_a_copy(access):  # whose order is free
            cure = "Swap the two local indices in this copy, so that dimension 0 runs along a row."
        elif access.is_store or self._gains_by_swapping():
            cure = "Swap the two indices, so that dimension 0 of the launch runs along a row."
        else:
            cure = (
                "Swapping the indices would only move the waste to another access. "
                f"Read a transposed copy of {access.region.name} instead."
            )
        return f"{_apart(gap)}So {waste} {cure}"

    def _is_a_copy(self, access: Access) -> bool:
        """Into local memory: the kernel reads more from there than from global memory."""
        local, far = (self._counts.total("requested_bytes", each) for each in ("local", "global"))
        return local > far and not access.is_store

    def _gains_by_swapping(self) -> bool:
        if self._size[1] == 1:  # then it cannot be tried, but it would spoil stores that lie well
            stores = (x for x in self._counts.sites if x.space == "global" and x.is_store)
            return any(each.ideal <= _WORTH * each.transactions for each in stores)
        before = after = 0.0
        order = (
            np.arange(math.prod(self._size)).reshape(self._size[::-1]).transpose(0, 2, 1).ravel()
        )
        for access, times in self._examples(lambda region: region.space == "global"):
            places = first_group(access)
            before += times * self._cost(access, places, access.width)[0].mean()
            after += times * self._cost(access, places[order], access.width)[0].mean()
        return after <= _WORTH * before


def _apart(gap: int) -> str:
    return f"Neighbouring work-items are {gap:,} bytes apart. "


def _interleave(width: int) -> str:
    return f"Interleave their shares, so that each takes the {width} bytes after its neighbour's."
