"""Probes of global memory over growing working sets. See templates/probes/global.cl.mako.

The routes decide which cache a read can hit:

- In a small set on a GPU, every group visits every chunk, each in an order of its own. Groups in
  step would share what one of them had fetched, and a share of the set for each would fit in L1.
- In a large set, and on a CPU, each group circles a region of its own, so a chunk is read again
  only after the whole set has been.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from clmatmul.compile.render import Source
from clmatmul.core.ceilings import Key, size_label
from clmatmul.core.description import Description
from clmatmul.core.dtypes import HostArray
from clmatmul.core.vendor import chip_of, true_compute_units, vendor_of
from clmatmul.probes.probe import Probe, Repeated, Skip, random_words

_KIB, _MIB, _GIB = 2**10, 2**20, 2**30
_PERIOD = 13  # chunks after which the data repeats; a prime, so that no route keeps step with it
_SWEEP_CHUNKS = 16


def probes(device: Description) -> Iterator[Probe | Skip]:
    reader = _Reader(device)
    sizes = working_sets(device)
    yield from reader.probes(Key("l1"), sizes[0])
    if device.kind != "cpu":
        yield from _Reader(device, in_pairs=True).probes(Key("l1", "broadcast"), sizes[0])
    if size := _l2_working_set(device):
        yield from _Reader(device, bypass_l1=vendor_of(device).takes_ptx).probes(Key("l2"), size)
    else:
        yield Skip(Key("l2"), "the size of this chip's L2 is not known: see the working sets")
    yield from reader.probes(Key("dram"), sizes[-1])
    for size in sizes:
        yield from reader.probes(Key("global", size_label(size)), size)


def working_sets(device: Description) -> list[int]:
    """Doubling, from one that fits any L1 to one many times the last cache."""
    units = true_compute_units(device)
    if device.kind == "gpu":  # which does not report its last cache
        first, wanted = 8 * _KIB, max(256 * _MIB, 64 * _MIB * units)
    elif device.kind == "cpu":
        first = 16 * _KIB * units
        wanted = min(max(256 * _MIB, 8 * device.cache_bytes), max(_GIB, 64 * _MIB * units))
    else:
        first, wanted = 8 * _KIB, 32 * _KIB
    last = min(wanted, 4 * _GIB, device.max_buffer_bytes, device.memory_bytes // 4)
    return [first << doublings for doublings in range(max(1, (last // first).bit_length()))]


def _l2_working_set(device: Description) -> int | None:
    if device.kind == "cpu":  # between the largest L1 of a core and the smallest L2
        return 192 * _KIB * device.compute_units
    if not (mib := chip_of(device).l2_mib):
        return None
    return 1 << int(mib * _MIB / 2).bit_length() - 1  # a power of two, within half the cache


@dataclass(frozen=True)
class _Reader:
    device: Description
    bypass_l1: bool = False
    in_pairs: bool = False

    @cached_property
    def block(self) -> HostArray:
        """By chunk, load, work-item and word."""
        if self.device.kind == "cpu":
            return random_words(_PERIOD, 32, 1, self.device.vector_bytes // 4)
        work_items = 1 << min(128, self.device.max_work_group).bit_length() - 1
        return random_words(_PERIOD, 4, work_items, 4)

    def probes(self, key: Key, size: int) -> Iterator[Probe]:
        chunks, units = size // self.block[0].nbytes, true_compute_units(self.device)
        resident = 8 * units  # few enough groups to run all at once
        if self.device.kind != "gpu":
            yield self._in_regions(key, units, max(1, chunks // units))
        elif size < units * _MIB:
            yield self._over_whole_set(key, resident, chunks)
            if size <= 16 * _KIB:
                yield self._over_whole_set(key, 12 * resident, chunks)
        else:
            yield self._in_regions(key, resident, chunks // resident)
            if size >= _GIB:  # long enough to time in one sweep, with short groups that even out
                yield self._in_regions(key, chunks // _SWEEP_CHUNKS, _SWEEP_CHUNKS, once=True)

    def _over_whole_set(self, key: Key, groups: int, chunks: int) -> Probe:
        start, step = random_words(2, groups, below=chunks)
        odd_step = (step | 1) % chunks  # reaches every one of a power of two
        return self._probe(key, np.zeros(groups), start, odd_step, chunks, -(-chunks // groups))

    def _in_regions(self, key: Key, groups: int, length: int, once: bool = False) -> Probe:
        region = np.arange(groups) * length
        return self._probe(key, region, np.zeros(groups), np.ones(groups), length, length, once)

    def _probe(
        self,
        key: Key,
        region: HostArray,
        start: HostArray,
        step: HostArray,
        length: int,
        least_rounds: int,
        once: bool = False,
    ) -> Probe:
        routes = np.stack([region, start, step], axis=1).astype(np.uint32)
        _, loads, work_items, width = self.block.shape
        size = (int(region[-1]) + length) * self.block[0].nbytes
        shape = dict(work_items=work_items, loads=loads, width=width, sums=loads // 8 or 1)
        seen = self.block[:, :, np.arange(work_items) // 2] if self.in_pairs else self.block
        return Probe(
            key=key,
            source=Source.of(
                "probes/global", bypass_l1=self.bypass_l1, in_pairs=self.in_pairs, **shape
            ),
            groups=len(routes),
            work_items=work_items,
            arguments=(Repeated(self.block, size), routes, np.uint32(length)),
            work=4 * width * loads,
            checksums=partial(_checksums, seen, routes, length),
            least_rounds=least_rounds,
            most_rounds=least_rounds if once else max(least_rounds, Probe.most_rounds),
            working_set=size,
        )


def _checksums(block: HostArray, routes: HostArray, length: int, rounds: int) -> HostArray:
    region, start, step = routes.astype(np.int64).T[:, :, None]
    laps, rest = divmod(rounds, length)
    visited = (region + (start + step * np.arange(min(rounds, length))) % length) % _PERIOD
    visited += _PERIOD * np.arange(len(routes))[:, None]

    def count(chunks: HostArray) -> HostArray:
        return np.bincount(chunks.ravel(), minlength=len(routes) * _PERIOD).reshape(-1, _PERIOD)

    visits = laps * count(visited) + count(visited[:, :rest])
    return visits.astype(np.uint32) @ block.sum(axis=(1, 3), dtype=np.uint32)
