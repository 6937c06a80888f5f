"""Describes a matrix to Hopper's copy engine. See templates/nvidia/lib/tma.cl.mako.

NVIDIA does not document a tensor map's layout. This is what CUDA's cuTensorMapEncodeTiled writes
for compute capability 9.0, and the self-check tries it on each driver.
"""

from clmatmul.core.dtypes import TFLOAT, DType
from clmatmul.core.views import View
from clmatmul.strategies.arguments import Struct
from clmatmul.strategies.tensor import PIECE_BYTES
from clmatmul.vendors.nvidia.tensor import LINE_BYTES

_MOST_PIECES = 2**31 - 1  # on the third axis
REACH = _MOST_PIECES * PIECE_BYTES  # from the start of a buffer

_THREE_AXES, _SWIZZLE_128_BYTES = 2 << 4, 3 << 13
_WHOLE_LINES_INTO_L2 = 2 << 17  # up to 5% faster where the operands come from memory
_BITS_OF_SIZE = {1: 0 << 7, 2: 1 << 7, 4: 2 << 7}
_FLOAT_ROUNDED_TO_TF32 = 7 << 7 | 1 << 16


def tensor_map(view: View, dtype: DType, box_rows: int) -> Struct:
    """All but its first field, the buffer's address. A box has one line of each of its rows.

    The axes are the columns, which are contiguous, the rows, and steps of PIECE_BYTES. The last
    reaches the view's offset and the other matrices of a stack.
    """
    element = _FLOAT_ROUNDED_TO_TF32 if dtype is TFLOAT else _BITS_OF_SIZE[dtype.size]
    pitch = view.strides[-2] * dtype.size // PIECE_BYTES if view.rows > 1 else 0
    return Struct(
        {
            "kind": _THREE_AXES | element | _SWIZZLE_128_BYTES | _WHOLE_LINES_INTO_L2,
            "pieces in a step of axis 1": pitch,
            "pieces in a step of axis 2": 1,
            "pieces in a step of axis 3": 0,
            "pieces in a step of axis 4": 0,
            "high bits of those": 0,
            "last place on axis 0": view.cols - 1,
            "last place on axis 1": view.rows - 1,
            "last place on axis 2": _MOST_PIECES - 1,
            "last place on axis 3": 0,
            "last place on axis 4": 0,
            "last column of a box, << 24": (LINE_BYTES // dtype.size - 1) << 24,
            "last row of a box": box_rows - 1,
            "unused": 0,
        }
    )
