"""Turns logged accesses into the instructions of waves, and counts what memory does for each."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from clmatmul.core.vendor import MemoryRules
from clmatmul.explain.trace.machine import Access, as_flags
from clmatmul.explain.trace.values import ITEMS, Array, Term, fingerprints

IDLE = -(2**62)  # the address of a lane that takes no part
PERIOD = 256  # addresses that differ by this many bytes are served alike
_L1_LINE = 128


class Cost(NamedTuple):
    """Of some waves' instructions."""

    transactions: Array
    ideal: Array
    passes: Array  # through the banks


class Shapes(NamedTuple):
    """How the waves of an access lie, each from its own start, and how many of each there are."""

    offsets: Array  # shapes x lanes
    starts: Array  # within PERIOD
    counts: Array


def in_waves(addresses: Array, access: Access, wave: int) -> Array:
    """The last axis, which has the work-items, becomes rows of lanes."""
    count = access.lengths[ITEMS]
    rows = np.where(as_flags(access.items, count), addresses, IDLE).reshape(-1, count)
    rows = np.pad(rows, ((0, 0), (0, -count % wave)), constant_values=IDLE).reshape(-1, wave)
    return rows[(rows != IDLE).any(axis=1)]


def first_group(access: Access) -> Array:
    """The address of each work-item, in the first of the groups and rounds that it stands for."""
    address = access.address
    for axis in range(1, len(access.lengths)):
        address = address.at(axis, 0)
    return np.broadcast_to(address.dense().ravel(), access.lengths[ITEMS])


def merged(accesses: list[Access], rules: MemoryRules, as_if_aligned: bool = False) -> list[Access]:
    """Of one run of code. Assemblers join aligned neighbours in local memory, and drop repeats."""
    found: dict[tuple[object, int], Access] = {}
    stores = Counter[str]()
    for place, each in enumerate(accesses):
        space = each.region.space
        stores[space] += each.is_store
        is_plain = (
            (space == "local" or (space == "global" and rules.joins_global))
            and each.operation.name in ("ld", "st")
            and "volatile" not in each.operation.modifiers
        )
        base = each.operation.sources[0].partition("+")[0].strip("[]")
        order = each.barriers, each.is_store or (stores[space],)
        kind = base, each.address.terms, each.items, order
        key = (kind if is_plain else place, each.address.first)
        found[key if found.get(key, each).width == each.width else (place, 0)] = each
    for width in 2, 4, 8:
        for (kind_or_place, start), each in list(found.items()):
            after = found.get((kind_or_place, start + width))
            is_next = after and each.width == after.width == width
            is_global = each.region.space == "global"
            if is_next and (is_global or _is_aligned(each, 2 * width, as_if_aligned)):
                del found[kind_or_place, start + width]
                found[kind_or_place, start] = each._replace(width=2 * width)
    return list(found.values())


def _is_aligned(access: Access, nbytes: int, as_if_aligned: bool) -> bool:
    """An address in a register counts only if its array is aligned too."""
    address, region = access.address, access.region
    is_known = as_if_aligned or region.alignment >= nbytes or "%" not in access.operation.sources[0]
    first = address.first - region.start * as_if_aligned
    return is_known and not (first % nbytes or any((x.array % nbytes).any() for x in address.terms))


@dataclass
class Tally:
    """For each kind of instruction, how many waves have each shape and each start."""

    wave: int

    def __post_init__(self) -> None:
        self.kinds: dict[Any, dict[bytes, Array]] = defaultdict(lambda: defaultdict(_nothing))
        self._shapes: dict[tuple[Term | None, int], Shapes] = {}
        self._residues: dict[Term, Array] = {}

    def add(self, kind: object, access: Access) -> None:
        terms = access.address.terms
        own = next((each for each in terms if ITEMS in each.axes), None)
        if (own, access.items) not in self._shapes:
            rows = in_waves(own.array if own else np.zeros(1, np.int64), access, self.wave)
            self._shapes[own, access.items] = _shapes_of(rows)
        residues = _nothing()
        used = {ITEMS}.union(*(each.axes for each in terms))
        repeats = [length for axis, length in enumerate(access.lengths) if axis not in used]
        residues[access.address.first % PERIOD] = np.prod(repeats, dtype=float)
        for term in (each for each in terms if each is not own):
            if term not in self._residues:
                self._residues[term] = np.bincount(term.array.ravel() % PERIOD, minlength=PERIOD)
            spread = np.convolve(residues, self._residues[term])
            residues = spread[:PERIOD] + np.append(spread[PERIOD:], 0)
        twice = np.concatenate((residues, residues))
        for offsets, start, count in zip(*self._shapes[own, access.items], strict=True):
            self.kinds[kind][offsets.tobytes()] += (
                count * twice[PERIOD - start : 2 * PERIOD - start]
            )

    def waves(self, kind: object) -> Iterator[tuple[Array, Array]]:
        """Rows of addresses, and how often each occurs."""
        for shape, counts in self.kinds[kind].items():
            offsets, (starts,) = np.frombuffer(shape, np.int64), counts.nonzero()
            yield np.where(offsets == IDLE, IDLE, offsets + starts[:, None]), counts[starts]


def _nothing() -> Array:
    return np.zeros(PERIOD)


def _shapes_of(rows: Array) -> Shapes:
    starts = rows[np.arange(len(rows)), (rows != IDLE).argmax(axis=1)]
    offsets = np.where(rows == IDLE, IDLE, rows - starts[:, None])
    prints = fingerprints(offsets) * PERIOD + starts % PERIOD
    _, places, counts = np.unique(prints, return_index=True, return_counts=True)
    return Shapes(offsets[places], starts[places] % PERIOD, counts)


def cost(rows: Array, space: str, width: int, is_store: bool, rules: MemoryRules) -> Cost:
    """`rows` has a wave's addresses in each row."""
    if space == "private":  # the hardware interleaves the work-items' arrays, word by word
        step, lanes = max(width, 4), np.arange(rows.shape[1])
        rows = np.where(rows == IDLE, IDLE, (rows // step * len(lanes) + lanes) * step)
    if space == "local":
        passes, fewest = bank_passes(rows, width, is_store, rules)
        return Cost(passes, fewest, passes)
    if space == "image":  # the texture unit serves four lanes at a time, and fetches whole texels
        fetches = _distinct(rows.reshape(len(rows), -1, 4)).sum(axis=2)
        ideal = np.maximum((fetches > 0).sum(axis=1), _distinct(rows).sum(axis=1))
        return Cost(fetches.sum(axis=1), ideal, 0 * ideal)
    units = _distinct(_pieces(rows, width, rules.unit_bytes)).sum(axis=1)
    ideal = np.minimum(units, -(-_distinct(rows).sum(axis=1) * width // rules.unit_bytes))
    if not rules.shares_pipe:
        return Cost(units, ideal, 0 * units)
    # The L1 cache lies in the same banks, but serves no pairs, and looks up four lines at a time.
    passes, _ = bank_passes(rows, width, is_store, replace(rules, joins_pairs=False))
    lines = _distinct(_pieces(rows, width, _L1_LINE)).sum(axis=1)
    return Cost(units, ideal, np.maximum(passes, -(-lines // 4)))


def served_together(
    wave: int, width: int, is_store: bool, rules: MemoryRules, pairs: bool
) -> Array:
    """Rows of lanes."""
    in_a_row = np.arange(wave).reshape(-1, min(wave, 4 * rules.banks // max(width, 4) << pairs))
    return np.array(rules.together.get((width, is_store), in_a_row))


def in_pairs(rows: Array, width: int, is_store: bool, rules: MemoryRules) -> Array:
    """For each wave, whether twice the usual lanes are served together."""
    if is_store or width <= 4 or not rules.joins_pairs:
        return np.zeros(len(rows), bool)
    others = (rows[:, np.arange(rows.shape[1]) ^ step] for step in (1, 2))
    shared = [((rows == each) | (rows == IDLE) | (each == IDLE)).all(axis=1) for each in others]
    return np.asarray(shared[0] | shared[1])


def bank_passes(rows: Array, width: int, is_store: bool, rules: MemoryRules) -> tuple[Array, Array]:
    """For each wave: its passes through the banks, and as many as it takes with no conflict."""
    passes, fewest = np.zeros((2, len(rows)), np.int64)
    paired = in_pairs(rows, width, is_store, rules)
    for chosen, pairs in ((~paired, False), (paired, True)):
        if chosen.any():
            lanes = served_together(rows.shape[1], width, is_store, rules, pairs)
            words = np.sort(_pieces(rows[chosen][:, lanes].reshape(-1, lanes.shape[1]), width, 4))
            places = np.arange(len(words))[:, None] * rules.banks + words % rules.banks
            hits = np.bincount(places[_distinct(words)], minlength=len(words) * rules.banks)
            most = hits.reshape(-1, len(lanes), rules.banks).max(axis=2)
            passes[chosen], fewest[chosen] = most.sum(axis=1), (most > 0).sum(axis=1)
    return passes, fewest


def _pieces(rows: Array, width: int, size: int) -> Array:
    """The numbers of the pieces of this size that each row touches."""
    last = [width - 1] * (size > 4)  # an access to global memory need not be aligned
    numbers = (rows[..., None] + np.array([*range(0, width, size), *last])) // size
    return np.where(rows[..., None] == IDLE, IDLE, numbers).reshape(len(rows), -1)


def _distinct(rows: Array) -> Array:
    """True once for each number of a row, in sorted order."""
    return np.asarray(np.diff(np.sort(rows), prepend=IDLE) != 0)
