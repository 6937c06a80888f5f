"""Adds up a launch's accesses by source line, and its instructions by kind."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby

from clmatmul.core.vendor import MemoryRules
from clmatmul.explain.trace.machine import Access, Items, Omission, Visit
from clmatmul.explain.trace.memory import WIDEST
from clmatmul.explain.trace.ptx import BasicBlock
from clmatmul.explain.trace.tracer import Log
from clmatmul.explain.trace.values import Array
from clmatmul.explain.waves import IDLE, Tally, cost, merged
from clmatmul.strategies.base import Traffic

_MOST_EXAMPLES = 16


@dataclass(eq=False)
class Site:
    """All that one source line does in one space, in one direction."""

    line: int
    space: str
    is_store: bool
    instructions: int = 0  # each is one wave's
    transactions: int = 0
    ideal: int = 0
    passes: int = 0
    requested_bytes: int = 0
    # For each operation that it has: its usual access, and how many waves make that operation.
    examples: dict[object, tuple[Access, int]] = field(default_factory=dict)


@dataclass
class Counts:
    """Of a whole launch."""

    rules: MemoryRules
    wave: int
    sites: list[Site] = field(default_factory=list)
    omissions: dict[int, Omission] = field(default_factory=dict)  # by line
    unaligned: set[str] = field(default_factory=set)  # arrays whose reads alignment would halve
    waves: int = 0
    multiplies: float = 0  # instructions for the FMA units, in float32
    others: int = 0  # those of the remaining instructions that no assembler can remove
    multiplies_halves: bool = False  # which may be several times as fast as float32
    load_rounds: int = 0  # runs of code in which a wave loads from global memory or an image
    # Whether private arrays with a run-time index are in memory. A small one may stay in registers.
    has_private_memory: bool | None = None

    @property
    def is_whole(self) -> bool:
        return all(each.is_limited for each in self.omissions.values())

    def total(self, name: str, *spaces: str) -> int:
        return sum(getattr(each, name) for each in self.sites if each.space in spaces)

    @property
    def traffic(self) -> Traffic | None:
        loads = Counter[str]()
        for site in self.sites:
            loads[site.space] += site.requested_bytes * (not site.is_store)
        return None if self.omissions else Traffic(loads["local"], loads["image"], loads["global"])


def count(logs: Iterable[Log], rules: MemoryRules, wave: int) -> Counts:
    counts, tally = Counts(rules, wave), Tally(wave)
    sites: dict[tuple[int, str, bool], Site] = {}
    work_of = cache(_work)

    @cache
    def waves_in(items: Items) -> int:
        return sum(items >> first & 2**wave - 1 > 0 for first in range(0, items.bit_length(), wave))

    for log in logs:
        for is_visit, run in groupby(log, lambda each: isinstance(each, Visit)):
            entries = list(run)
            for visit in (each for each in entries if isinstance(each, Visit)):
                waves = waves_in(visit.items) * visit.times
                multiplies, others, has_halves = work_of(visit.block)
                counts.multiplies_halves |= has_halves
                counts.waves += waves * (visit is log[0])
                counts.multiplies += waves * multiplies
                counts.others += waves * others
            if is_visit:
                continue
            counts.omissions |= {each.line: each for each in entries if isinstance(each, Omission)}
            written = [each for each in entries if isinstance(each, Access)]
            accesses = merged(written, rules)
            counts.unaligned |= _unaligned(written, accesses, rules)
            counts.load_rounds += waves * _load_rounds(accesses)
            for each in accesses:
                key = each.operation.line, each.region.space, each.is_store
                site = sites.setdefault(key, Site(*key))
                tally.add((key, each.width, each.operation.name == "cp"), each)
                if each.operation in site.examples or len(site.examples) < _MOST_EXAMPLES:
                    other, before = site.examples.get(each.operation, (each, 0))
                    site.examples[each.operation] = (
                        each if waves > before else other,
                        before + waves,
                    )
    for kind in tally.kinds:
        key, width, is_copy = kind
        site = sites[key]
        for rows, times in tally.waves(kind):
            costs = cost(rows, site.space, width, site.is_store, rules)
            site.instructions += round(times.sum())
            site.transactions += _sum(times, costs.transactions)
            site.ideal += _sum(times, costs.ideal)
            site.passes += (
                0 if is_copy else _sum(times, costs.passes)
            )  # which fills the banks on its own
            site.requested_bytes += _sum(times, (rows != IDLE).sum(axis=1)) * width
    counts.sites = [sites[key] for key in sorted(sites) if key[0] not in counts.omissions]
    return counts


def _sum(times: Array, amounts: Array) -> int:
    return round(float(times @ amounts))


def _load_rounds(accesses: list[Access]) -> int:
    """A store may change what is loaded after it, so those loads cannot start early."""
    far = (
        x for x in accesses if x.region.space in ("global", "image") and x.operation.name != "cp"
    )
    return sum(not is_store for is_store, _ in groupby(each.is_store for each in far))


def _unaligned(written: list[Access], made: list[Access], rules: MemoryRules) -> set[str]:
    loose = [x for x in written if x.region.space == "local" and 1 < x.region.alignment < WIDEST]
    before, after = (
        Counter(each.region.name for each in accesses if not each.is_store)
        for accesses in (made if loose else [], merged(loose, rules, as_if_aligned=True))
    )
    return {name for name, loads in after.items() if 2 * loads <= before[name]}


def _work(block: BasicBlock) -> tuple[float, int, bool]:
    """An assembler may fuse a multiply with an add, and unroll a loop's counting away."""
    multiplies, others = 0.0, 0
    for each in block.operations:
        if each.types == ["f32"] and not each.guard:
            multiplies += {"fma": 1, "mad": 1, "mul": 0.5, "add": 0.5, "sub": 0.5}.get(each.name, 0)
        elif not (each.touches_memory or each.guard):
            others += each.name in ("fma", "mma", "bar", "barrier")
    products = (each for each in block.operations if each.name in ("fma", "mul"))
    return multiplies, others, any("f16" in each.opcode for each in products)
