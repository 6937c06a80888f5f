"""Probes of the matrix cores. See matrix.cl.mako and wgmma.cl.mako in templates/probes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clmatmul.compile.render import Source
from clmatmul.dtypes import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, TF32, DType
from clmatmul.hardware.description import Description
from clmatmul.limits.probe import Probe, Skip, group_counts, random_words
from clmatmul.results.ceilings import Key
from clmatmul.strategies.tensor.amd import Mfma, Wmma
from clmatmul.strategies.tensor.base import PTX_TYPES

_WORK_ITEMS = 256
_EXACT = 2**22  # matrix cores add with a few bits less than float32 has


class Instruction(NamedTuple):
    name: str
    operand: str  # the type of a lane's share of A
    sums: int  # that a lane holds
    k: int


class _WgmmaType(NamedTuple):
    """What lib/ptx/wgmma.cl.mako asks of a strategy."""

    ptx_type: str


def probes(device: Description) -> Iterator[Probe | Skip]:
    if device.kind != "gpu":
        return
    instructions = _mma(device) if device.maker == "nvidia" else _amd(device)
    for dtype in PTX_TYPES:
        key = Key("matrix", dtype.name)
        if dtype not in instructions:
            yield Skip(key, "no matrix instruction for this type that a probe can reach")
            continue
        if dtype is not FLOAT64 and 90 <= device.capability < 120:  # mma.sync is second best
            if device.capability == 90:
                yield from _wgmma_probes(device, key, dtype)
            else:
                yield Skip(key, "the chip's best instruction, tcgen05, has no probe")
            key = Key("matrix", f"{dtype.name} mma")
        yield from _register_probes(device, key, dtype, instructions[dtype])


def _mma(device: Description) -> dict[DType, Instruction]:
    def instruction(dtype: DType, m: int, k: int, operand: str) -> Instruction:
        kind, real = PTX_TYPES[dtype], "f64" if dtype is FLOAT64 else "f32"
        name = f"mma.sync.aligned.m{m}n8k{k}.row.col.{real}.{kind}.{kind}.{real}"
        return Instruction(name, operand, m * 8 // 32, k)

    if device.capability < 80:
        return {}
    found = {t: instruction(t, 16, 32 // t.size, "uint4") for t in (FLOAT16, BFLOAT16, TF32)}
    if device.has_fast_float64:
        shape = (16, 8, "double4") if device.capability >= 90 else (8, 4, "double")
        found[FLOAT64] = instruction(FLOAT64, *shape)
    return found


def _amd(device: Description) -> dict[DType, Instruction]:
    return {
        dtype: Instruction(builtin.name, builtin.operand, 16 * 16 // kernel.wave, builtin.depth)
        for kernel in (Mfma, Wmma)
        for dtype, builtin in kernel.builtins_of(device).items()
        if not kernel.refusal(device, dtype)
    }


def _register_probes(
    device: Description, key: Key, dtype: DType, instruction: Instruction
) -> Iterator[Probe]:
    chains, unroll, width = 4, 16, instruction.sums
    seeds = random_words(chains, _WORK_ITEMS, width, below=1024)
    ones = np.ones((2, _WORK_ITEMS, 32 // dtype.size), dtype.numpy)  # enough for any operand
    gain = chains * width * unroll * instruction.k
    shape = dict(work_items=_WORK_ITEMS, chains=chains, unroll=unroll, width=width)
    for groups in group_counts(device):
        yield Probe(
            key=key,
            source=Source.of("probes/matrix", dtype=dtype, instruction=instruction, **shape),
            groups=groups,
            work_items=_WORK_ITEMS,
            arguments=(ones, seeds.astype(dtype.sum.numpy)),
            work=2 * gain,
            checksums=lambda rounds: seeds.sum(axis=(0, 2)) + rounds * gain,
            most_rounds=_EXACT // (unroll * instruction.k),
            instruction=instruction.name.partition(".row")[0].replace(".aligned", ""),
        )


def _wgmma_probes(device: Description, key: Key, dtype: DType) -> Iterator[Probe]:
    tile_n, k = 64, 32 // dtype.size
    gain = 2 * tile_n * 4 * k  # a work-item's sums, each over four steps
    source = Source.of(
        "probes/wgmma",
        work_items=_WORK_ITEMS,
        dtype=dtype,
        c_dtype=FLOAT32,
        tile_n=tile_n,
        along_k=(True, True),
        strategy=_WgmmaType(PTX_TYPES[dtype]),
    )
    yield Probe(
        key=key,
        source=source,
        groups=device.compute_units,  # its registers leave room for one group a unit
        work_items=_WORK_ITEMS,
        arguments=(np.ones(2, dtype.numpy),),
        work=2 * gain,
        checksums=lambda rounds: np.full(_WORK_ITEMS, rounds * gain),
        most_rounds=_EXACT // (4 * k),
        instruction=f"wgmma.m64n{4 * tile_n}k{k}",
    )
