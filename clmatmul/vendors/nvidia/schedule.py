"""The numbers with which `wgmma` finds its jobs. See templates/nvidia/lib/schedule.cl.mako."""

from clmatmul.core.views import Product, View, ceil_div
from clmatmul.strategies.arguments import Struct
from clmatmul.strategies.base import Strategy
from clmatmul.strategies.splitting import Split, split_of
from clmatmul.strategies.tensor import PIECE_BYTES

_PADDING = {f"padding {index}": 0 for index in range(3)}
_NO_SPLIT = Split(blocks=0, slices=1, depth=0)


def schedule(
    strategy: Strategy, product: Product, band: int, stage_bytes: int, starts: int
) -> Struct:
    down = ceil_div(product.c.rows, strategy.block_m)
    across = ceil_div(product.c.cols, strategy.block_n)
    split = split_of(strategy, product) or _NO_SPLIT
    whole = strategy.blocks(product) - split.blocks
    return Struct(
        {
            "jobs": whole + split.blocks * split.slices,
            "depth": product.b.rows,
            "across": across,
            "down": down,
            **_divisor("band_blocks", band * across),
            **_divisor("band_rows", band),
            **_divisor("last_band_rows", down % band),
            "stage_bytes": stage_bytes,
            "a_start": _start(product.a),
            "b_start": _start(product.b),
            "c_start": _start(product.c),
            "a_cols": product.a.cols,
            "b_cols": product.b.cols,
            "start_mask": starts - 1,
            "whole_blocks": whole,
            "slices": split.slices,
            "slice_depth": split.depth,
            **_divisor("split_blocks", split.blocks),
            **_divisor("matrix_blocks", down * across),
            **_PADDING,
        }
    )


def _divisor(name: str, value: int) -> dict[str, int]:
    high, low = divmod(ceil_div(2**63, value or 1), 2**32)
    return {name: value, f"{name}.low": low, f"{name}.high": high}


def _start(view: View) -> int:
    """Only of use for a view that the copy engine can reach."""
    return view.offset * view.dtype.size // PIECE_BYTES % 2**31
