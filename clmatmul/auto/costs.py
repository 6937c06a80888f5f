"""A model of a product's time, in the device's clocks. bench/calibrate.py fits its numbers.

Work-groups run in rounds. In each, a compute unit takes a few at once, and they go at the pace of
either their own latency or the unit's throughput. Nothing goes faster than memory, and packing
and gathering are launches of their own.
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from clmatmul.core.views import Product, ceil_div
from clmatmul.strategies.base import Strategy
from clmatmul.strategies.costs import UNSUITED
from clmatmul.strategies.layouts import Layout, share_a_launch
from clmatmul.strategies.splitting import most_parts, slicing

Array = Any  # NumPy's, of whatever shapes broadcast together
# What a short last slice adds, though it runs alongside the others, as a share of a full slice.
_ALONGSIDE = 0.1
# How much longer a kernel's own gather takes if a block's slices do not all run at once.
_GATHERING_ALONE = 2.5
_FORMS_KEPT = 128


class _Split(NamedTuple):
    """A `split_k`: enough to fill these shares of the slots and compute units, and `extra` more."""

    extra: int = 0
    slots: float = 0
    units: float = 0


SPLITS = (
    *map(_Split, (1, 2, 3, 4, 6, 8)),
    *(_Split(slots=share) for share in (0.25, 0.5, 1)),
    _Split(extra=1, slots=1),
    _Split(units=1),
)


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

    rounds: Array  # that fill the device
    depth: Array  # of all those together
    resident: Array  # work-groups on a compute unit in them
    last_rounds: Array  # that do not fill it: 0 or 1
    last_depth: Array
    last_resident: Array  # on the busiest compute unit
    lines: Array  # of the cache, in one step of one work-group
    slices: Array  # 0 if K is not split
    meets: Array  # whether the kernel gathers them itself
    packs: Array  # launches
    memory_bytes: Array
    packed_bytes: Array
    gathered_bytes: Array  # if K is split


def clocks(work: Work, speed: Speed, machine: Machine) -> Array:
    gathers = work.slices > 0.0
    step_idle = _fourth(speed.step_idle) + _fourth(work.lines * machine.line)
    ends_idle = _fourth(speed.ends_idle)
    steps = _slower(work.resident * speed.step_busy, step_idle) * work.depth
    steps += _slower(work.last_resident * speed.step_busy, step_idle) * work.last_depth
    ends = _slower(work.resident * speed.ends_busy, ends_idle) * work.rounds
    ends += _slower(work.last_resident * speed.ends_busy, ends_idle) * work.last_rounds
    multiply = np.where(gathers, steps * speed.sliced, steps) + ends
    total = _slower(multiply, _fourth(work.memory_bytes / machine.memory))
    total += machine.launch + work.packs * machine.relaunch + work.packed_bytes / machine.packing
    gather = np.where(work.meets, machine.meeting, machine.relaunch)
    gather = gather + work.gathered_bytes / machine.gathering + work.slices * machine.slice
    return np.where(gathers, total + gather, total)


def _fourth(time: Array) -> Array:
    # As floats: with NumPy 1 on Windows, the fourth power of the integer 216 overflows.
    return np.square(time * time, dtype=float)


def _slower(one: Array, others_fourth: Array) -> Array:
    """A soft maximum, the 4-norm: two limits that are close never overlap perfectly."""
    return np.sqrt(np.sqrt(_fourth(one) + others_fourth))


class Estimates(NamedTuple):
    """With a row for each configuration, and a column for each `split_k`. The first is 1."""

    split_k: Array
    access_patterns: tuple[str, ...]
    work: Work


# The layouts that a and b are packed into, and the size of an element there.
_Packing = tuple[Layout | None, Layout | None, int]


class _Reading(NamedTuple):
    access_pattern: str
    packing: _Packing
    packs: int  # launches
    a_lines: float  # for each element
    b_lines: float


class _Readings(NamedTuple):
    """Of all the configurations, as tables."""

    access_patterns: tuple[str, ...]
    packings: list[_Packing]  # each once
    which_packing: Array
    packs: Array
    a_lines: Array
    b_lines: Array


class CostModel:
    """Of several configurations at once: one by one, a first call would take milliseconds."""

    def __init__(self, strategies: Sequence[Strategy]) -> None:
        self.strategies, self._device = strategies, strategies[0].device
        readers: dict[Hashable, Strategy] = {}
        for each in strategies:
            readers.setdefault(each.costs.reading, each)
        self._readers = list(readers.values())
        self._reader_of = [list(readers).index(each.costs.reading) for each in strategies]
        self._irregular_readers = [
            each for each in self._readers if not each.costs.has_plain_blocks
        ]
        self._by_form: dict[Hashable, _Readings] = {}
        self._irregular = [p for p in enumerate(strategies) if not p[1].costs.has_plain_blocks]

        def table(values: Iterable[float], dtype: type = float) -> Array:
            """Whole rows of floats: NumPy is slow to broadcast, convert, or divide integers."""
            return np.array([[value] * len(SPLITS) for value in values], dtype)

        units = self._device.compute_units
        self._reader_table = table(self._reader_of, np.intp)
        self._ones = table(1 for _ in strategies)
        self._slots = table(each.slots for each in strategies)
        self._resident = self._slots / units
        self._abreast = table(map(_abreast, strategies))
        self._all_abreast = self._abreast * units
        self._slab_depth = table(each.slab_depth for each in strategies)
        self._sum_size = table(each.precision.sums.size for each in strategies)
        self._most_parts = table(map(most_parts, strategies))
        self._fills_gaps = table((each.fills_gaps for each in strategies), bool)
        self._meets = table((each.gathers_itself for each in strategies), bool)
        self._when_apart = np.where(self._meets, _GATHERING_ALONE, 1.0)
        self._block_m = table(each.block_m for each in strategies)
        self._block_n = table(each.block_n for each in strategies)
        self._extra_slices = self._ones * [each.extra for each in SPLITS]
        self._slots_to_fill = self._slots * [each.slots for each in SPLITS]
        self._slots_to_fill += [each.units * units for each in SPLITS]

    def _readings(self, product: Product) -> _Readings:
        """They are kept, since asking every reader takes as long as all the rest of the model."""
        irregular = [_reading(each, product) for each in self._irregular_readers]  # go by size too
        key = product.a.form, product.b.form, product.c.form, *irregular
        if known := self._by_form.get(key):
            return known
        asked = iter(irregular)
        readings = [
            _reading(each, product) if each.costs.has_plain_blocks else next(asked)
            for each in self._readers
        ]
        patterns, packings, *numbers = zip(*readings, strict=True)
        places: dict[_Packing, int] = {}
        which = [places.setdefault(each, len(places)) for each in packings]
        if len(self._by_form) >= _FORMS_KEPT:
            self._by_form.clear()
        found = self._by_form[key] = _Readings(
            tuple([patterns[index] for index in self._reader_of]),
            list(places),
            np.take(which, self._reader_table),
            *np.array(numbers, float).take(self._reader_table, axis=1),
        )
        return found

    def estimates(self, product: Product) -> Estimates:
        product, units = product.real, float(self._device.compute_units)
        slots, one = self._slots, self._ones
        patterns, packings, which_packing, packs, a_lines, b_lines = self._readings(product)
        moved = np.array([_bytes_moved(each, product) for each in packings], float)
        memory_bytes, packed_bytes = moved[:, 0][which_packing], moved[:, 1][which_packing]
        *batch, m, n, k = map(float, (*product.c.shape, product.b.rows))
        lines = a_lines * np.minimum(self._block_m, m) + b_lines * np.minimum(self._block_n, n)
        blocks = (
            np.ceil(m / self._block_m) * np.ceil(n / self._block_n) * math.prod(batch, start=1.0)
        )
        slab_steps = self._slab_depth.copy()
        for row, strategy in self._irregular:
            if patterns[row] != UNSUITED:
                blocks[row] = strategy.blocks(product)
                slab_steps[row] *= strategy.costs.busy_share(product)

        whole = np.floor(blocks / slots)
        shared = blocks - whole * slots
        some = np.maximum(shared, one)
        counts = np.maximum(np.floor(self._slots_to_fill / some) + self._extra_slices, one)
        most = np.floor(self._most_parts / some) * np.minimum(shared, one)
        if is_cpu := self._device.kind == "cpu":  # its cores drift apart, so rounds are not even
            most *= whole == 0
        most = np.minimum(counts, np.maximum(most, one))
        slabs = np.ceil(k / self._slab_depth)
        slices, each = slicing(some, slabs, most, slots, self._fills_gaps, np.ceil)

        jobs = shared * slices
        filled = np.floor(jobs / slots)
        rest = jobs - filled * slots
        depth = (whole * slabs + filled * each) * slab_steps
        last_rounds = np.minimum(rest, one)
        last_depth = last_rounds * each * slab_steps
        overflows = slots < jobs
        is_alongside = overflows & self._fills_gaps & (jobs - shared < slots)
        last_depth = np.where(is_alongside, last_depth * _ALONGSIDE, last_depth)
        last_resident = np.ceil(rest / self._all_abreast) * self._abreast
        slices *= np.minimum(slices - one, one)
        gathered = jobs * self._sum_size * (math.prod(product.c.shape) / units) / blocks
        gathered = np.where(overflows, gathered * self._when_apart, gathered)
        busy = np.minimum(blocks + jobs - shared, units)
        if is_cpu:  # its cores each add to the bandwidth
            readers = busy
        else:  # its speeds say what one unit can draw, and the units share their paths to the cache
            readers, lines = units, lines * (busy / units)
        rounds = whole + filled, depth, self._resident, last_rounds, last_depth, last_resident
        bytes_moved = memory_bytes / readers, packed_bytes / units, gathered
        work = Work(*rounds, lines, slices, self._meets, packs, *bytes_moved)
        return Estimates(counts, patterns, work)


def _abreast(strategy: Strategy) -> int:
    """The work-groups that it takes to give a wave to each quarter of a GPU's compute unit."""
    if strategy.device.kind != "gpu":
        return 1
    waves = ceil_div(strategy.work_items, strategy.device.wave)
    return min(strategy.resident, max(1, 4 // waves))


def _reading(strategy: Strategy, product: Product) -> _Reading:
    a, b, dtype, costs, launches = product.a, product.b, strategy.dtype, strategy.costs, 0
    of_a, of_b = strategy.packing("a", a), strategy.packing("b", b)
    if of_a or of_b:
        packs = [(layout, view) for layout, view in ((of_a, a), (of_b, b)) if layout]
        launches = len(packs) - share_a_launch(strategy.device, packs)
        a, b = of_a.view(a, "a", dtype) if of_a else a, of_b.view(b, "b", dtype) if of_b else b
        product = Product(a, b, product.c)
    lines = costs.lines_copied(a), costs.lines_copied(b)
    return _Reading(costs.access_pattern(product), (of_a, of_b, dtype.size), launches, *lines)


def _bytes_moved(packing: _Packing, product: Product) -> tuple[int, int]:
    """By the multiply, and by packing."""
    of_a, of_b, element_bytes = packing
    multiplied, packed = product.c.nbytes, 0
    for layout, view in (of_a, product.a), (of_b, product.b):
        size = layout.elements(view) * element_bytes if layout else view.nbytes
        multiplied += size
        packed += view.nbytes + size if layout else 0
    return multiplied, packed
