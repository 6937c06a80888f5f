"""The blocks and tiles for AMD's cards, chosen from the compiler's assembly and never timed.

Local memory gives a compute unit 128 bytes a clock. An 8x8 tile reads a byte for each multiply, so
it suits 64 multiplies a clock; chips that do 128, in pairs or dual issue, need 16x8. That is also
what won on RDNA 2 in the tunings that CLBlast's users have sent in. Each first choice leaves
registers and local memory for at least two waves on a SIMD. The tuner tries the rest.
"""

from collections.abc import Iterator

from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.strategies.blocked import shape
from clmatmul.vendors.amd.chips import Family, family_of


def direct(device: Description, precision: Precision) -> Iterator[Params]:
    """For `register`, `tiled` and `image`, which the first cache bounds: large tiles."""
    family = family_of(device.architecture)
    if precision.is_double:
        if family is Family.CDNA:
            yield shape(128, 128, 8, 8, unroll=4, prefetch=1)
        yield shape(64, 64, 4, 4, unroll=4, prefetch=1)
        return
    if family is Family.CDNA:
        yield shape(256, 128, 16, 8, unroll=2, prefetch=1)
    elif family is not Family.GCN:
        yield shape(128, 128, 16, 8, unroll=6, prefetch=2)
    yield shape(128, 128, 8, 8, unroll=4, prefetch=1)


def local(device: Description, precision: Precision) -> Iterator[Params]:
    family = family_of(device.architecture)
    if precision.has_halves:  # which leave a large tile no registers for the sums of a run
        return
    if precision.is_double:
        if family is Family.CDNA:
            yield shape(128, 128, 8, 8, block_k=4)
            yield shape(128, 64, 8, 4, block_k=8)
        yield shape(64, 64, 4, 4, block_k=8)
        return
    in_pairs = not precision.sums.is_integer  # no chip multiplies two int32 at once
    if family is Family.CDNA and in_pairs:
        yield shape(256, 128, 16, 8, block_k=8)
    elif family is Family.DUAL_RDNA and in_pairs:
        yield shape(128, 128, 16, 8, block_k=8)
        yield shape(256, 128, 16, 8, block_k=8)
    elif device.architecture.startswith("gfx103") and in_pairs:
        yield shape(128, 128, 16, 8, block_k=8)
    if not (family is Family.GCN and precision.inputs.size == 1):  # widening takes registers too
        yield shape(128, 128, 8, 8, block_k=8)
    yield shape(128, 64, 8, 4, block_k=8)


def matched(device: Description, precision: Precision) -> Iterator[Params]:
    if not precision.is_double:
        yield shape(128, 128, 8, 8)


def naive(device: Description, precision: Precision) -> Iterator[Params]:
    yield dict(block_m=256 // device.wave, block_n=device.wave)


TILES = dict(naive=naive, register=direct, image=direct, local=local, matched=matched)
