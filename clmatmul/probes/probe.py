"""A probe as plain data: a kernel, its launch, and the answer that it must give."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clmatmul.compile.render import Source
from clmatmul.core.ceilings import Key
from clmatmul.core.description import Description
from clmatmul.core.dtypes import HostArray
from clmatmul.core.vendor import true_compute_units

TALLY = Source.of("probes/tally")  # counts its launches


class Texels(NamedTuple):
    """An image of four words a texel: 2D if the array has rows, else a buffer image."""

    words: HostArray


class Repeated(NamedTuple):
    """A buffer of `size` bytes, too large to come from the host, that repeats a block."""

    block: HostArray
    size: int


Argument = HostArray | Texels | Repeated | np.generic


@dataclass(frozen=True, kw_only=True, eq=False)
class Probe:
    """One way to reach a ceiling. Where several have the same key, the fastest counts."""

    key: Key
    source: Source
    groups: int
    work_items: int
    arguments: tuple[Argument, ...]  # between the checksums and the rounds
    work: int  # FLOP or bytes, for one work-item in one round
    # After so many rounds, modulo 2^32: a row for each work-group, or one row for them all.
    checksums: Callable[[int], HostArray]
    least_rounds: int = 1
    most_rounds: int = 2**22
    working_set: int | None = None
    instruction: str | None = None


class Skip(NamedTuple):
    key: Key
    reason: str


def group_size(device: Description) -> int:
    return min(256 if device.kind == "gpu" else 64, device.max_work_group)


def group_counts(device: Description) -> list[int]:
    """Which fills a GPU better depends on its scheduler: one load of groups, or a stream."""
    per_unit = {"gpu": (4, 48), "cpu": (8,), "simulator": (2,)}[device.kind]
    return [count * true_compute_units(device) for count in per_unit]


def random_words(*shape: int, below: int = 2**32) -> HostArray:
    return np.random.default_rng(0).integers(below, size=shape, dtype=np.uint32)
