"""How the K of a block is cut into slices. See "Splitting K" in docs/strategies.md."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

MAX_PARTS_BYTES = 32 * 2**20  # for the sums of all slices of a split K
_JOB_OVERHEAD_SLABS = 4.0  # about what starting a job and writing its sums cost


class Split(NamedTuple):
    """The last `blocks` blocks are each cut into `slices`, all but the last `depth` rows deep."""

    blocks: int
    slices: int
    depth: int


def slicing(
    blocks: Any,
    slabs: Any,
    most: Any,
    slots: Any,
    fills_gaps: Any,
    ceil: Callable[[Any], Any] = math.ceil,
) -> tuple[Any, Any]:
    """The slices of each block, and the slabs in all but the last. Arrays need NumPy's `ceil`."""
    # Where equal slices would start another round, the last ones are so short that the spare slots
    # finish them all, in `turns`, while the others run.
    others = most - 1.0
    spare = slots - blocks * others
    takers = blocks + (spare - blocks) * (fills_gaps & (spare > 0.0) & (spare < blocks))
    turns = ceil(blocks / takers)
    each = ceil(
        (turns * (slabs + _JOB_OVERHEAD_SLABS) - _JOB_OVERHEAD_SLABS) / (turns * others + 1.0)
    )
    return ceil(slabs / each), each
