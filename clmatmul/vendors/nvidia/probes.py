"""The probe of Hopper's wgmma. See templates/nvidia/wgmma_probe.cl.mako."""

import numpy as np

from clmatmul.compile.render import Source
from clmatmul.core.ceilings import Key
from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.probes.matrix import EXACT, EXACT_IN_RUN, WORK_ITEMS
from clmatmul.probes.probe import Probe, Skip
from clmatmul.strategies.layouts import Layout
from clmatmul.vendors.nvidia.chips import capability
from clmatmul.vendors.nvidia.tensor import TRANSPOSABLE
from clmatmul.vendors.nvidia.wgmma import Wgmma


def best(device: Description, key: Key, precision: Precision) -> list[Probe | Skip]:
    if precision.is_double or not 90 <= capability(device) < 120:
        return []
    if capability(device) > 90:
        return [Skip(key, "the chip's best instruction, tcgen05, has no probe")]
    reason = Wgmma.refusal(device, precision)
    return [Skip(key, reason) if reason else _wgmma(device, key, precision)]


def _wgmma(device: Description, key: Key, precision: Precision) -> Probe:
    opcode = Wgmma.opcodes_on(device)[precision.multiply]
    tile_n, k = opcode.n // 4, opcode.k
    gain = 2 * tile_n * 4 * k  # a work-item's sums, each over four steps
    # The rounds after which the sums start again from zero.
    run = (EXACT_IN_RUN if precision.run_roundoff else EXACT) // (4 * k)
    source = Source.of(
        "nvidia/wgmma_probe",
        opcode=opcode,
        run=run,
        work_items=WORK_ITEMS,
        precision=precision,
        tile_n=tile_n,
        layouts=(Layout.rows_of(1, along_k=True),) * 2,
        can_transpose=precision.multiply in TRANSPOSABLE,
    )
    return Probe(
        key=key,
        source=source,
        groups=device.compute_units,  # its registers leave room for one group a unit
        work_items=WORK_ITEMS,
        arguments=(np.ones(4, precision.inputs.numpy),),
        work=2 * gain,
        checksums=lambda rounds: np.full(WORK_ITEMS, ((rounds - 1) % run + 1) * gain + rounds),
        most_rounds=EXACT // (4 * k),
        instruction=f"wgmma.m64n{4 * tile_n}k{k}",
    )
