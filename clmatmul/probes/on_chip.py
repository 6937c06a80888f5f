"""Probes of local memory and the texture cache, which both read down the columns of a table."""

from collections.abc import Callable, Iterator

import numpy as np

from clmatmul.compile.render import Source
from clmatmul.core.ceilings import Key
from clmatmul.core.description import Description
from clmatmul.core.dtypes import HostArray
from clmatmul.probes.probe import Probe, Skip, Texels, group_counts, group_size, random_words

BANK_ROW_BYTES = 128  # 32 banks of a word
_PITCH = 64  # cells in a row: one for each lane of the widest wave
_ROW_SHIFT = np.uint32(1)  # odd rounds read one row further down


def probes(device: Description) -> Iterator[Probe | Skip]:
    for width in 1, 2, 4:
        yield from _local(device, width)
    for image in "2d", "buffer":
        yield from _texture(device, image)


def _local(device: Description, width: int) -> Iterator[Probe | Skip]:
    work_items, loads = group_size(device), 16
    strides = {"distinct": 1, "broadcast": 0, "conflicting": BANK_ROW_BYTES // (4 * width)}
    table = random_words(_PITCH * (strides["conflicting"] + loads), width)
    shape = dict(work_items=work_items, width=width, cells=len(table), pitch=_PITCH, loads=loads)
    for pattern, stride in strides.items():
        key = Key("local", f"width {width} {pattern}")
        if table.nbytes > device.local_bytes:
            yield Skip(key, f"the probe needs {table.nbytes} bytes of local memory")
            continue
        starts = _lanes(work_items) * np.uint32(stride)
        for groups in group_counts(device):
            yield Probe(
                key=key,
                source=Source.of("probes/local", **shape),
                groups=groups,
                work_items=work_items,
                arguments=(table, starts, _ROW_SHIFT),
                work=4 * width * loads,
                checksums=_column_sums(table, starts, loads),
            )


def _texture(device: Description, image: str) -> Iterator[Probe | Skip]:
    key = Key("texture", image)
    work_items, loads = group_size(device), 8
    table = random_words(_PITCH * (loads + 2), 4)
    if not device.images or (image == "buffer" and device.images.buffer < len(table)):
        yield Skip(key, f"the device has no {'buffer ' if device.images else ''}images")
        return
    lanes = _lanes(work_items)
    # A 2D image may be stored in small tiles, which four lanes read best as a square.
    squares = lanes // 4 * 2 + lanes % 2 + lanes // 2 % 2 * _PITCH
    shape = dict(work_items=work_items, image=image, pitch=_PITCH, loads=loads)
    for starts in (lanes, squares) if image == "2d" else (lanes,):
        texels = Texels(table.reshape(-1, _PITCH, 4) if image == "2d" else table)
        for groups in group_counts(device):
            yield Probe(
                key=key,
                source=Source.of("probes/texture", **shape),
                groups=groups,
                work_items=work_items,
                arguments=(texels, starts, _ROW_SHIFT),
                work=16 * loads,
                checksums=_column_sums(table, starts, loads),
                working_set=table.nbytes,
            )


def _lanes(work_items: int) -> HostArray:
    return np.arange(work_items, dtype=np.uint32) % _PITCH


def _column_sums(table: HostArray, starts: HostArray, loads: int) -> Callable[[int], HostArray]:
    places = starts[:, None] + _PITCH * np.arange(loads)
    even, odd = (table[places + shift].sum(axis=(1, 2), dtype=np.uint64) for shift in (0, _PITCH))
    return lambda rounds: (rounds + 1) // 2 * even + rounds // 2 * odd
