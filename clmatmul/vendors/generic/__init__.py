"""A GPU that no other folder recognises.

Its blocks and tiles are near those that won on Intel's GPUs, Mali and Adreno, in the tunings that
CLBlast's users have sent in.
"""

from collections.abc import Iterator

from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.vendor import Vendor
from clmatmul.strategies.blocked import shape


def _direct(device: Description, precision: Precision) -> Iterator[Params]:
    if device.kind == "gpu" and not precision.is_double:
        yield shape(64, 64, 4, 8, unroll=4, prefetch=1)


def _local(device: Description, precision: Precision) -> Iterator[Params]:
    if device.kind == "gpu" and not (precision.is_double or precision.has_halves):
        yield shape(64, 64, 4, 8, block_k=8)


VENDOR = Vendor(tiles=dict(register=_direct, image=_direct, local=_local))
