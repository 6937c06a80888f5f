"""A model of a product's time, in the device's clocks. bench/calibrate.py fits its numbers.

Work-groups run in rounds. In each, a compute unit takes a few at once, and they go at the pace of
either their own latency or the unit's throughput. Nothing goes faster than memory, and packing
and gathering are launches of their own.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from clmatmul.strategies.base import UNSUITED, Strategy
from clmatmul.strategies.layouts import share_a_launch
from clmatmul.strategies.splitting import MAX_PARTS_BYTES, slicing
from clmatmul.views import Product, ceil_div

Array = Any  # NumPy's, of whatever shapes broadcast together
# Values of `split_k`. The zeros make room for those that depend on the product.
SPLITS = (1, 2, 3, 4, 6, 8, 0, 0, 0, 0, 0)
# What a short last slice adds, though it runs alongside the others, as a share of a full slice.
_ALONGSIDE = 0.1
# How much longer a kernel's own gather takes if a block's slices do not all run at once.
_GATHERING_ALONE = 2.5


class Machine(NamedTuple):
    launch: float  # clocks for a product's first kernel
    relaunch: float  # and for each further one
    memory: float  # bytes a clock, for each compute unit
    packing: float
    gathering: float
    slice: float  # clocks that each slice adds to a gather
    meeting: float = 4000  # clocks to gather inside the kernel, rather than in a further one
    line: float = 2  # clocks for each cache line that a copy engine reads


class Speed(NamedTuple):
    """Of one work-group. `busy` clocks keep its compute unit from others; `idle` ones need not."""

    step_busy: float  # for one step of K
    step_idle: float
    ends_busy: float  # for starting, and for writing the results
    ends_idle: float
    sliced: float = 1  # how much longer a step takes in the kernel that splits K


class Work(NamedTuple):
    """Arrays, with an element for each way to run a product. Bytes are for each compute unit."""

    # These three have a further first axis: whole blocks, then a full and a last round of the rest.
    rounds: Array
    depth: Array
    together: Array  # work-groups on the busiest compute unit
    lines: Array  # of the cache, in one step of one work-group
    slices: Array  # 0 if K is not split
    meets: Array  # whether the kernel gathers them itself
    packs: Array  # launches
    memory_bytes: Array
    packed_bytes: Array
    gathered_bytes: Array


def clocks(work: Work, speed: Speed, machine: Machine) -> Array:
    gathers = work.slices > 0
    step_idle = _slower(speed.step_idle, work.lines * machine.line)
    steps = _slower(work.together * speed.step_busy, step_idle) * work.depth
    steps *= np.where(gathers, speed.sliced, 1)
    ends = _slower(work.together * speed.ends_busy, speed.ends_idle)
    multiply = (work.rounds * (steps + ends)).sum(axis=0)
    return (
        _slower(multiply, work.memory_bytes / machine.memory)
        + (machine.launch + work.packs * machine.relaunch + work.packed_bytes / machine.packing)
        + gathers * np.where(work.meets, machine.meeting, machine.relaunch)
        + work.gathered_bytes / machine.gathering
        + work.slices * machine.slice
    )


def _slower(one: Array, other: Array) -> Array:
    """A soft maximum, the 4-norm: two limits that are close never overlap perfectly."""
    # As floats: with NumPy 1 on Windows, the fourth power of the integer 216 overflows.
    powers = np.square(one * one, dtype=float) + np.square(other * other, dtype=float)
    return np.sqrt(np.sqrt(powers))


class Estimates(NamedTuple):
    """With a row for each configuration, and a column for each `split_k`. The first is 1."""

    split_k: Array
    is_distinct: Array  # false where K could not be split
    access_patterns: tuple[str, ...]
    work: Work


class _Reading(NamedTuple):
    access_pattern: str
    packs: int
    memory_bytes: int
    packed_bytes: int
    a_lines: float  # for each element
    b_lines: float


class CostModel:
    """Of several configurations at once: one by one, a first call would take milliseconds."""

    def __init__(self, strategies: Sequence[Strategy]) -> None:
        self.strategies, self._device = strategies, strategies[0].device
        readers: dict[Hashable, Strategy] = {}
        for each in strategies:
            readers.setdefault(each.reading, each)
        self._readers = list(readers.values())
        self._reader_of = [list(readers).index(each.reading) for each in strategies]
        self._irregular = [pair for pair in enumerate(strategies) if not pair[1].has_plain_blocks]

        def table(values: Iterable[int], dtype: type = np.int64) -> Array:
            """Whole rows, as broadcasting is slow. On Windows, NumPy 1 would choose 32 bits."""
            return np.array([[value] * len(SPLITS) for value in values], dtype)

        self._reader_table = table(self._reader_of)
        self._slots = table(each.slots for each in strategies)
        self._resident = self._slots / self._device.compute_units
        self._abreast = table(map(_abreast, strategies), float)
        self._slab_depth = table(each.slab_depth for each in strategies)
        self._sum_size = table((each.precision.sums.size for each in strategies), float)
        self._most_parts = table(MAX_PARTS_BYTES // each.block_bytes for each in strategies)
        self._may_split = table(("split_k" in each.params for each in strategies), bool)
        self._fills_gaps = table((each.fills_gaps for each in strategies), bool)
        self._meets = table((each.gathers_itself for each in strategies), bool)
        self._block_m = table(each.block_m for each in strategies)
        self._block_n = table(each.block_n for each in strategies)
        self._counts = np.tile(np.array(SPLITS, np.int64), (len(strategies), 1))

    def estimates(self, product: Product) -> Estimates:
        product, units, slots = product.real, self._device.compute_units, self._slots
        patterns, *numbers = zip(*(_reading(each, product) for each in self._readers), strict=True)
        patterns = tuple([patterns[index] for index in self._reader_of])
        by_reader = np.array(numbers, float).take(self._reader_table, axis=1)
        packs, memory_bytes, packed_bytes, a_lines, b_lines = by_reader
        lines = a_lines * np.minimum(self._block_m, product.c.rows)
        lines += b_lines * np.minimum(self._block_n, product.c.cols)
        blocks: Array = product.c.blocks(self._block_m, self._block_n)
        slab_steps = self._slab_depth.astype(float)
        for row, strategy in self._irregular:
            if patterns[row] != UNSUITED:
                blocks[row] = strategy.blocks(product)
                slab_steps[row] *= strategy.busy_share(product)

        whole, shared = np.divmod(blocks, slots)
        some = np.maximum(shared, 1)
        fitting, counts = slots[:, 0] // some[:, 0], self._counts.copy()
        counts.T[-5:] = fitting >> 2, fitting >> 1, fitting, fitting + 1, units // some[:, 0]
        counts = np.maximum(counts, 1)
        counts.sort()
        may_split = self._may_split & (shared > 0)
        if is_cpu := self._device.kind == "cpu":  # its cores drift apart, so rounds are not even
            may_split &= whole == 0
        most = np.maximum(self._most_parts // some * may_split, 1)
        slabs = -(-product.extent("k") // self._slab_depth)
        slices, each = slicing(some, slabs, np.minimum(counts, most), slots, self._fills_gaps)

        jobs = shared * slices
        rounds, depth, together = np.empty((3, 3, *counts.shape))
        rounds[1], rest = np.divmod(jobs, slots)
        rounds[0], rounds[2] = whole, rest > 0
        depth[0], depth[1:] = slabs * slab_steps, each * slab_steps
        overflows = slots < jobs
        depth[2][overflows & self._fills_gaps & (jobs - shared < slots)] *= _ALONGSIDE
        together[:2] = self._resident
        together[2] = np.ceil(rest / (units * self._abreast)) * self._abreast
        is_distinct = slices > 1
        slices *= is_distinct
        gathered = shared * self._sum_size * (math.prod(product.c.shape) / units) / blocks * slices
        gathered[overflows & self._meets] *= _GATHERING_ALONE
        is_distinct[:, 0] = True
        # A GPU's speeds say what one unit can draw. A CPU's cores each add to the bandwidth.
        readers = np.minimum(blocks + jobs - shared, units) if is_cpu else units
        bytes_moved = memory_bytes / readers, packed_bytes / units, gathered
        work = Work(rounds, depth, together, lines, slices, self._meets, packs, *bytes_moved)
        return Estimates(counts, is_distinct, patterns, work)


def _abreast(strategy: Strategy) -> int:
    """The work-groups that it takes to give a wave to each quarter of a GPU's compute unit."""
    if strategy.device.kind != "gpu":
        return 1
    waves = ceil_div(strategy.work_items, strategy.device.wave)
    return min(strategy.resident, max(1, 4 // waves))


def _reading(strategy: Strategy, product: Product) -> _Reading:
    views, packs, packed_bytes = [], [], 0
    for operand, view in ("a", product.a), ("b", product.b):
        if layout := strategy.packing(operand, view):
            views.append(layout.view(view, operand, strategy.dtype))
            packs.append((layout, view))
            packed_bytes += view.nbytes + views[-1].nbytes
        else:
            views.append(view)
    (a, b), c = views, product.c
    pattern = strategy.access_pattern(Product(a, b, c) if packs else product)
    launches = len(packs) - share_a_launch(strategy.device, packs)
    lines = strategy.lines_copied(a), strategy.lines_copied(b)
    return _Reading(pattern, launches, a.nbytes + b.nbytes + c.nbytes, packed_bytes, *lines)
