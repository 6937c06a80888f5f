"""AMD's kernel moves 16 bytes at a time through local memory, with no bank conflict."""

import numpy as np
import pytest
from exact_products import Case
from matrix_cores import GFX942, GFX1100, GFX1201, default, named
from model.products import multiply

from clmatmul.core.precisions import FLOAT16, FLOAT64
from clmatmul.core.problem import Problem

# 32 banks serve eight lanes at once: neighbours for a write, and on CDNA these for a read.
NEIGHBOURS = np.arange(64).reshape(8, 8)
CDNA_READERS = NEIGHBOURS ^ (NEIGHBOURS & 4) << 2


@pytest.mark.parametrize(
    "variant",
    [
        (GFX942, "mfma", FLOAT16),
        (GFX942, "mfma", FLOAT64),
        (GFX1100, "wmma", FLOAT16),
        (GFX1201, "wmma", FLOAT16),
    ],
    ids=named,
)
def test_no_two_lanes_meet_in_a_bank(model, variant):
    strategy = default(variant)
    wave = strategy.device.wave
    # One operand lies along K, and the other across it.
    multiply(model, Case(strategy, Problem(8, 8, 2 * strategy.slab_depth, strategy.precision)))
    trace = model.local_accesses()
    by_lane = trace[np.argsort(trace[:, 0], kind="stable")].reshape(wave, -1, 4)
    _, offsets, sizes, writes = by_lane.transpose(2, 1, 0)
    assert set(sizes.flat) == {16}
    assert set(writes.flat) == {0, 1}
    for places, is_write in zip(offsets // 16 % 8, writes[:, 0], strict=True):
        together = CDNA_READERS if wave == 64 and not is_write else NEIGHBOURS[: wave // 8]
        assert (np.sort(places[together]) == np.arange(8)).all()
