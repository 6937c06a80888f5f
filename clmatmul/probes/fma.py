"""Probes of the FMA units. See templates/probes/fma.cl.mako."""

from collections.abc import Iterator

from clmatmul.compile.render import Source
from clmatmul.core.ceilings import Key
from clmatmul.core.description import Description
from clmatmul.core.dtypes import DOUBLE, FLOAT, INT, DType
from clmatmul.core.vendor import vendor_of
from clmatmul.probes.probe import Probe, Skip, group_counts, group_size, random_words

_LARGEST_SEED = 4


def probes(device: Description) -> Iterator[Probe | Skip]:
    yield from _of_type(device, FLOAT)
    if device.float64:
        yield from _of_type(device, DOUBLE)
    else:
        yield Skip(Key("fma", DOUBLE.name), "the device has no float64")
    yield from _of_type(device, INT)


def _of_type(device: Description, dtype: DType) -> Iterator[Probe]:
    if device.kind == "cpu":
        work_items, width, steps, unroll = 1, device.vector_bytes // dtype.size, 2, 4
        chains = 12 if device.vector_bytes == 32 else 24  # AVX2 has only 16 registers
    else:
        width = vendor_of(device).fma_width(device) if dtype is FLOAT else 1
        work_items, chains, steps, unroll = group_size(device), 8, 8, 32
    exact = 2**23 if dtype.is_integer else 2**24  # the reach of mul24, and of float32's digits
    seeds = 1 + random_words(chains + steps, work_items, width, below=_LARGEST_SEED)
    start = seeds[:chains].sum(axis=(0, 2))
    gain = seeds[chains:].sum(axis=(0, 2)) * (unroll * chains // steps)
    shape = dict(work_items=work_items, width=width, chains=chains, steps=steps, unroll=unroll)
    in_24_bits = vendor_of(device).multiplies_24_bits_faster
    for groups in group_counts(device):
        yield Probe(
            key=Key("fma", dtype.name),
            source=Source.of("probes/fma", dtype=dtype, in_24_bits=in_24_bits, **shape),
            groups=groups,
            work_items=work_items,
            arguments=(seeds.astype(dtype.numpy), dtype.numpy.type(1)),
            work=2 * width * chains * unroll,
            checksums=lambda rounds: start + rounds * gain,
            most_rounds=exact // (unroll * _LARGEST_SEED) - 1,
        )
