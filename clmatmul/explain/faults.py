"""Finds accesses outside an array, and reads of local memory that no barrier parts from a write."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np

from clmatmul.explain.trace.machine import Access, Omission, as_flags
from clmatmul.explain.trace.tracer import Log
from clmatmul.explain.trace.values import ITEMS, Array
from clmatmul.explain.waves import first_group

_NOBODY, _SEVERAL = -1, -2


class Fault(NamedTuple):
    lines: tuple[int, ...]
    what: str
    array: str


def faults_in(log: Log) -> Iterator[Fault]:
    accesses = [each for each in log if isinstance(each, Access)]
    strays = list(filter(None, map(_stray, accesses)))
    yield from strays
    # Asynchronous copies have waits of their own, and a part that was left out may have a barrier.
    is_plain = all(each.operation.name != "cp" for each in accesses)
    if is_plain and not strays and not any(isinstance(each, Omission) for each in log):
        local = (each for each in accesses if each.region.space == "local")
        for _, together in groupby(local, lambda each: each.barriers):
            yield from _races(list(together))


def _stray(access: Access) -> Fault | None:
    region, (low, high) = access.region, access.address.bounds
    end = region.start + region.nbytes - access.width
    if region.space == "image" or region.start <= low <= high <= end:
        return None
    for term in (each for each in access.address.terms if ITEMS in each.axes):
        own = term.array[..., as_flags(access.items, access.lengths[ITEMS])]
        low, high = low - term.bounds[0] + int(own.min()), high - term.bounds[1] + int(own.max())
    if region.start <= low <= high <= end:
        return None
    far, side = (
        (high - end, "past the end") if high > end else (region.start - low, "before the start")
    )
    name = "its private arrays" if region.space == "private" else region.name
    verb = "writes" if access.is_store else "reads"
    return Fault((access.operation.line,), f"it {verb} up to {far:,} bytes {side} of {name}", name)


def _races(accesses: list[Access]) -> Iterator[Fault]:
    """In one work-group, between two barriers. Several may write the same value to one place."""
    if len({each.is_store for each in accesses}) < 2:
        return
    writers: dict[int, Array] = {}  # for each byte of a region: the work-item, and the line
    for access in sorted(accesses, key=lambda each: not each.is_store):
        region, line = access.region, access.operation.line
        if not (access.is_store or region.start in writers):
            continue
        items, lines = writers.setdefault(region.start, np.full((2, region.nbytes), _NOBODY))
        (own,) = as_flags(access.items, access.lengths[ITEMS]).nonzero()
        places = first_group(access)[own, None] - region.start + np.arange(access.width)
        is_foreign = (items[places] != _NOBODY) & (items[places] != own[:, None])
        if access.is_store:
            items[places], lines[places] = own[:, None], line
            items[places[is_foreign | (items[places] != own[:, None])]] = _SEVERAL
        elif (racing := places[is_foreign & (items[places] != _SEVERAL)]).size:
            what = (
                f"one work-item writes {region.name} and another reads it, with no barrier between"
            )
            yield Fault(tuple(sorted({int(lines[racing[0]]), line})), what, region.name)
