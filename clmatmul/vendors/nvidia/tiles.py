"""The blocks and tiles for NVIDIA's cards, as timed on Hopper."""

from collections.abc import Iterator

from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.strategies.blocked import shape


def naive(device: Description, precision: Precision) -> Iterator[Params]:
    yield dict(block_m=8, block_n=32)


def direct(device: Description, precision: Precision) -> Iterator[Params]:
    if precision.is_double:
        yield shape(64, 128, 8, 8, unroll=6, prefetch=2)
    elif precision.inputs.size == 4:
        yield shape(64, 64, 16, 8, unroll=4, prefetch=2)
    else:
        yield shape(128, 128, 16, 8, unroll=4, prefetch=3)


def local(device: Description, precision: Precision) -> Iterator[Params]:
    if not precision.has_halves:  # which leave a large tile no registers for the sums of a run
        # On Turing, 8x8 won in the tunings that CLBlast's users have sent in.
        is_small = precision.is_double or device.architecture == "sm_75"
        yield shape(128, 128, 8 if is_small else 16, 8, block_k=8)


def matched(device: Description, precision: Precision) -> Iterator[Params]:
    yield shape(64, 64, 8, 8) if precision.is_double else shape(128, 128, 8, 8)


def registers(words: int, pointers: int) -> int:
    """Fitted to its compiler: not all words are live at once."""
    return min(255, 29 + 9 * (words + 2 * pointers) // 10)


TILES = dict(naive=naive, register=direct, image=direct, local=local, matched=matched)
