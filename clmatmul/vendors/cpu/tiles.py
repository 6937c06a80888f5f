"""The blocks and tiles for CPUs, as timed with PoCL."""

from collections.abc import Iterator

from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.strategies.blocked import cpu_vector, shape


def naive(device: Description, precision: Precision) -> Iterator[Params]:
    yield dict(block_m=16, block_n=8)


def register(device: Description, precision: Precision) -> Iterator[Params]:
    """Two vectors a row, and as many rows as leave registers for the operands."""
    vector, rows = cpu_vector(device, precision), 12 if device.vector_bytes == 64 else 6
    yield shape(96, 256, rows, 2 * vector, vector=vector, unroll=4, prefetch=0)


def image(device: Description, precision: Precision) -> Iterator[Params]:
    yield shape(64, 64, 16, 16, unroll=1, prefetch=0)


def local(device: Description, precision: Precision) -> Iterator[Params]:
    vector, depth = cpu_vector(device, precision), 16 if precision.has_halves else 64
    yield shape(64, 64, 4, 2 * vector, block_k=depth, vector=vector, unroll=1)


def matched(device: Description, precision: Precision) -> Iterator[Params]:
    yield shape(64, 64, 4, 2 * cpu_vector(device, precision))


TILES = dict(naive=naive, register=register, image=image, local=local, matched=matched)
