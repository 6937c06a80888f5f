"""How the K of a block is cut into slices. See "Splitting K" in docs/strategies.md."""

from typing import Any, NamedTuple

from clmatmul.views import ceil_div

MAX_PARTS_BYTES = 32 * 2**20  # for the sums of all slices of a split K
_JOB_OVERHEAD_SLABS = 4  # about what starting a job and writing its sums cost


class Split(NamedTuple):
    """The last `blocks` blocks are each cut into `slices`, all but the last `depth` rows deep."""

    blocks: int
    slices: int
    depth: int


def slicing(blocks: Any, slabs: Any, most: Any, slots: Any, fills_gaps: Any) -> tuple[Any, Any]:
    """The slices of each block, and the slabs in all but the last. It takes arrays too."""
    # Where equal slices would start another round, the last ones are so short that the spare slots
    # finish them all, in `turns`, while the others run.
    spare = slots - blocks * (most - 1)
    takers = blocks + (spare - blocks) * (fills_gaps & (spare > 0) & (spare < blocks))
    turns = ceil_div(blocks, takers)
    each = ceil_div(
        turns * (slabs + _JOB_OVERHEAD_SLABS) - _JOB_OVERHEAD_SLABS, turns * (most - 1) + 1
    )
    return ceil_div(slabs, each), each
