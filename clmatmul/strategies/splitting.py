"""How the K of a block is cut into slices. See "Splitting K" in docs/strategies.md."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from clmatmul.core.views import Product, View, ceil_div, dense_strides

if TYPE_CHECKING:
    from clmatmul.strategies.base import Strategy

MAX_PARTS_BYTES = 32 * 2**20  # for the sums of all slices of a split K
_SUM_BYTES, _MOST_GATHERED = range(32, 193, 16), 3072  # for a work-item: in one slice, and in all
_JOB_OVERHEAD_SLABS = 4.0  # about what starting a job and writing its sums cost


class Split(NamedTuple):
    """The last `blocks` blocks are each cut into `slices`, all but the last `depth` rows deep."""

    blocks: int
    slices: int
    depth: int


def split_of(kernel: "Strategy", product: Product) -> Split | None:
    """Slices the blocks of the last round, which would otherwise leave compute units idle."""
    if kernel.split_k == 1:
        return None
    shared = kernel.blocks(product) % kernel.slots
    if not (shared and (slabs := ceil_div(product.extent("k"), kernel.slab_depth))):
        return None
    most = min(kernel.split_k, max(1, most_parts(kernel) // shared))
    slices, each = slicing(shared, slabs, most, kernel.slots, kernel.fills_gaps)
    return Split(shared, slices, each * kernel.slab_depth) if slices > 1 else None


def suits_last_slice(kernel: "Strategy", split: Split) -> bool:
    """Whether one work-group adds up a block's slices sooner than a further launch would."""
    sums = kernel.tile_m * kernel.tile_n * kernel.precision.sums.size
    return sums in _SUM_BYTES and split.slices * sums <= _MOST_GATHERED


def most_parts(kernel: "Strategy") -> int:
    """The slices, of all blocks, whose sums there is room for."""
    block_bytes = kernel.block_m * kernel.block_n * kernel.precision.sums.size
    return MAX_PARTS_BYTES // block_bytes if "split_k" in kernel.params else 0


def parts_of(kernel: "Strategy", split: Split) -> View:
    """Where the slices leave their sums."""
    shape = (split.blocks, split.slices, kernel.block_m, kernel.block_n)
    return View("parts", kernel.precision.sums, shape, dense_strides(shape))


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
