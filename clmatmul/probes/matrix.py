"""Probes of the matrix cores. See matrix.cl.mako and wgmma.cl.mako in templates/probes."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clmatmul.compile.render import Source
from clmatmul.core.ceilings import Key
from clmatmul.core.description import Description
from clmatmul.core.precisions import FLOAT32, PRECISIONS, Precision
from clmatmul.probes.probe import Probe, Skip, group_counts, random_words
from clmatmul.strategies.layouts import Layout
from clmatmul.vendors.amd.tensor import Builtin, Mfma, Wmma
from clmatmul.vendors.nvidia.mma import Mma
from clmatmul.vendors.nvidia.tensor import TRANSPOSABLE, NvidiaKernel
from clmatmul.vendors.nvidia.wgmma import Wgmma

_PRECISIONS = [each for each in PRECISIONS.values() if each is each.real is not FLOAT32]
_WORK_ITEMS = 256
_EXACT = 2**22  # matrix cores add with a few bits less than float32 has
_EXACT_IN_RUN = 2**12  # and NVIDIA's add float8 terms with far fewer


class Instruction(NamedTuple):
    name: str
    operand: str  # the type of a lane's share of A
    sums: int  # that a lane holds
    k: int
    builtin: Builtin | None = None


def probes(device: Description) -> Iterator[Probe | Skip]:
    if device.kind != "gpu":
        return
    instructions = _mma(device) if device.maker == "nvidia" else _amd(device)
    for precision in _PRECISIONS:
        key = Key("matrix", precision.name)
        if precision not in instructions:
            yield Skip(key, "no matrix instruction for this type that a probe can reach")
            continue
        if not precision.is_double and 90 <= device.capability < 120:  # mma.sync is second best
            if device.capability != 90:
                yield Skip(key, "the chip's best instruction, tcgen05, has no probe")
            elif reason := Wgmma.refusal(device, precision):
                yield Skip(key, reason)
            else:
                yield from _wgmma_probes(device, key, precision)
            if precision.run_roundoff:  # mma.sync is emulated here, and a probe would overstate it
                continue
            key = Key("matrix", f"{precision.name} mma")
        if device.maker == "nvidia" and (reason := Mma.refusal(device, precision)):
            yield Skip(key, reason)
        else:
            yield from _register_probes(device, key, precision, instructions[precision])


def _mma(device: Description) -> dict[Precision, Instruction]:
    def instruction(precision: Precision, m: int, k: int, operand: str) -> Instruction:
        kind, real = precision.multiply.ptx, precision.sums.ptx
        name = f"mma.sync.aligned.m{m}n8k{k}.row.col.{real}.{kind}.{kind}.{real}"
        return Instruction(name, operand, m * 8 // 32, k)

    wide = (16, 8, "double4") if device.capability >= 90 else (8, 4, "double")
    return {
        t: instruction(t, *(wide if t.is_double else (16, 32 // t.multiply.size, "uint4")))
        for t in _PRECISIONS
        if not NvidiaKernel.refusal(device, t)
    }


def _amd(device: Description) -> dict[Precision, Instruction]:
    return {
        precision: Instruction(
            builtin.name, builtin.operand, 16 * 16 // kernel.wave, builtin.depth, builtin
        )
        for kernel in (Mfma, Wmma)
        for precision in _PRECISIONS
        if not kernel.refusal(device, precision)
        for builtin in [kernel.builtins_of(device)[precision.multiply]]
    }


def _register_probes(
    device: Description, key: Key, precision: Precision, instruction: Instruction
) -> Iterator[Probe]:
    chains, unroll, width = 4, 16, instruction.sums
    seeds = random_words(chains, _WORK_ITEMS, width, below=1024)
    inputs = precision.inputs
    ones = np.ones((2, _WORK_ITEMS, 32 // inputs.size), inputs.numpy)  # enough for any operand
    terms = unroll * instruction.k  # in each sum and round
    # Where sums must stay small, each round ends by taking back all that it added but 1.
    kept, most = (1, _EXACT_IN_RUN - 2048) if precision.run_roundoff else (terms, _EXACT // terms)
    shape = dict(work_items=_WORK_ITEMS, chains=chains, unroll=unroll, width=width)
    shape["taken_back"] = terms - kept
    for groups in group_counts(device):
        yield Probe(
            key=key,
            source=Source.of(
                "probes/matrix", precision=precision, instruction=instruction, **shape
            ),
            groups=groups,
            work_items=_WORK_ITEMS,
            arguments=(ones, seeds.astype(precision.sums.numpy)),
            work=2 * chains * width * terms,
            checksums=lambda rounds: seeds.sum(axis=(0, 2)) + rounds * chains * width * kept,
            most_rounds=most,
            instruction=instruction.name.partition(".row")[0].replace(".aligned", ""),
        )


def _wgmma_probes(device: Description, key: Key, precision: Precision) -> Iterator[Probe]:
    tile_n, k = 64, 32 // precision.inputs.size
    gain = 2 * tile_n * 4 * k  # a work-item's sums, each over four steps
    # The rounds after which the sums start again from zero.
    run = (_EXACT_IN_RUN if precision.run_roundoff else _EXACT) // (4 * k)
    source = Source.of(
        "nvidia/wgmma_probe",
        run=run,
        work_items=_WORK_ITEMS,
        precision=precision,
        tile_n=tile_n,
        layouts=(Layout.rows_of(1, along_k=True),) * 2,
        can_transpose=precision.multiply in TRANSPOSABLE,
    )
    yield Probe(
        key=key,
        source=source,
        groups=device.compute_units,  # its registers leave room for one group a unit
        work_items=_WORK_ITEMS,
        arguments=(np.ones(4, precision.inputs.numpy),),
        work=2 * gain,
        checksums=lambda rounds: np.full(_WORK_ITEMS, ((rounds - 1) % run + 1) * gain + rounds),
        most_rounds=_EXACT // (4 * k),
        instruction=f"wgmma.m64n{4 * tile_n}k{k}",
    )
