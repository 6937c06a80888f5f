"""A model of a product's time, in the device's clocks. bench/calibrate.py fits its numbers.

Work-groups run in rounds. In each, a compute unit takes a few at once, and they go at the pace of
either their own latency or the unit's throughput. Nothing goes faster than memory, and packing
and gathering are launches of their own.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from clmatmul.strategies.base import Strategy
from clmatmul.views import Product, View, ceil_div, round_up


class Machine(NamedTuple):
    launch: float  # clocks for a product's first kernel
    relaunch: float  # and for each further one
    memory: float  # bytes a clock, for each compute unit
    packing: float
    gathering: float
    slice: float  # clocks that each slice adds to a gather


class Speed(NamedTuple):
    """Of one work-group. `busy` clocks keep its compute unit from others; `idle` ones need not."""

    step_busy: float  # for one step of K
    step_idle: float
    ends_busy: float  # for starting, and for writing the results
    ends_idle: float
    sliced: float = 1  # how much longer a step takes in the kernel that splits K


class Rounds(NamedTuple):
    number: int = 0
    depth: float = 0
    together: int = 1  # work-groups on the busiest compute unit


class Work(NamedTuple):
    """Bytes are for each compute unit. The fit puts arrays in place of the numbers."""

    rounds: tuple[Rounds, Rounds, Rounds]
    slices: int  # 0 if K is not split
    packs: int
    memory_bytes: float
    packed_bytes: float
    gathered_bytes: float


def clocks(work: Work, speed: Speed, machine: Machine) -> float:
    gathers = work.slices > 0
    multiply = sum(
        number
        * depth
        * _slower(together * speed.step_busy, speed.step_idle)
        * speed.sliced**gathers
        + number * _slower(together * speed.ends_busy, speed.ends_idle)
        for number, depth, together in work.rounds
    )
    return (
        machine.launch
        + (work.packs + gathers) * machine.relaunch
        + work.packed_bytes / machine.packing
        + _slower(multiply, work.memory_bytes / machine.memory)
        + work.gathered_bytes / machine.gathering
        + work.slices * machine.slice
    )


def _slower(one: float, other: float) -> float:
    """A soft maximum: two limits that are close never overlap perfectly."""
    return (one**4 + other**4) ** 0.25  # type: ignore[no-any-return]


def estimates(strategy: Strategy, product: Product) -> Iterator[tuple[int, str, Work]]:
    """Each `split_k` that is worth trying, with the kernel's access pattern and the work."""
    product = product.real
    a, b = (_readable(strategy, name, getattr(product, name)) for name in "ab")
    packed = [(old, new) for old, new in ((product.a, a), (product.b, b)) if new is not old]
    access_pattern, c = strategy.access_pattern(replace(product, a=a, b=b)), product.c
    units, slots, blocks = strategy.device.compute_units, strategy.slots, strategy.blocks(product)
    depth, filled = round_up(product.extent("k"), strategy.slab_depth), strategy.busy_share(product)

    def rounds(jobs: int, depth: int) -> tuple[Rounds, Rounds]:
        full, rest = divmod(jobs, slots)
        last = Rounds(1, depth * filled, ceil_div(rest, units)) if rest else Rounds()
        return Rounds(full, depth * filled, slots // units), last

    whole, last = rounds(blocks, depth)
    work = Work(
        rounds=(whole, last, Rounds()),
        slices=0,
        packs=len(packed),
        memory_bytes=(a.nbytes + b.nbytes + c.nbytes) / units,
        packed_bytes=sum(old.nbytes + new.nbytes for old, new in packed) / units,
        gathered_bytes=0,
    )
    yield 1, access_pattern, work
    if not (shared := blocks % slots):
        return
    if strategy.device.kind == "cpu" and blocks > slots:
        return  # its cores drift apart, so there is no last round to speak of
    block_bytes = math.prod(c.shape) / blocks * strategy.precision.sums.size
    fitting = slots // shared
    counts = {2, 3, 4, 6, 8, units // shared, fitting // 4, fitting // 2, fitting, fitting + 1}
    splits = {strategy.split(blocks, depth, count): count for count in sorted(counts - {0})[::-1]}
    for split, count in splits.items():
        if split is None:
            continue
        full, last = rounds(shared * split.slices, split.depth)
        if strategy.fills_gaps and shared * (split.slices - 1) < slots < shared * split.slices:
            last = last._replace(depth=0)  # the short slices run alongside
        gathered = shared * split.slices * block_bytes / units
        sliced = work._replace(rounds=(whole, full, last), slices=split.slices)
        yield count, access_pattern, sliced._replace(gathered_bytes=gathered)


def _readable(strategy: Strategy, operand: str, view: View) -> View:
    layout = strategy.packing(operand, view)
    return layout.view(view, operand, strategy.dtype) if layout else view
