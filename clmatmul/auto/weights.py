"""For quantised weights: which kernel decodes them in registers, and up to which M that wins.

With more rows, `auto` widens the weights into scratch memory and takes an ordinary kernel.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from clmatmul.auto.rule import may_use_matrix_cores
from clmatmul.core.description import Description
from clmatmul.core.errors import BrokenConstraint, Unsuitable
from clmatmul.core.formats import PANEL
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product
from clmatmul.strategies.base import Overrides, Strategy
from clmatmul.strategies.decode import Decode, Decoder
from clmatmul.strategies.decode_tensor import DecodeTensor

_LEAST_SLICE = 4096  # of K: a shorter one does not repay the launch that gathers it


def decoders(device: Description, precision: Precision, product: Product) -> Iterator[Strategy]:
    """Those that beat widening, the best first."""
    if not (product.has_blocks and product.grain("n") == PANEL):
        return
    for family in DecodeTensor.kinds(device, {}) + Decode.kinds(device, {}):
        is_allowed = not family.uses_matrix_cores or may_use_matrix_cores(device, precision)
        if is_allowed and product.c.rows in family.best_rows(device, precision):
            yield from _fitted(family, device, precision, product)


def best_params(
    family: type[Decoder],
    device: Description,
    precision: Precision,
    product: Product,
    overrides: Overrides,
) -> Params:
    kinds = family.kinds(device, overrides)
    kinds.sort(key=lambda kind: product.c.rows not in kind.best_rows(device, precision))
    return next((x.params for kind in kinds for x in _fitted(kind, device, precision, product)), {})


def _fitted(
    family: type[Decoder], device: Description, precision: Precision, product: Product
) -> Iterator[Strategy]:
    if family.refusal(device, precision):
        return
    for params in family.for_shape(device, precision, *product.c.shape[-2:]):
        with suppress(Unsuitable, BrokenConstraint):
            kernel = _configured(family, device, precision, *params.items())
            wanted = device.compute_units // kernel.blocks(product)
            slices = min(wanted, product.extent("k") // _LEAST_SLICE)
            yield kernel.with_split(max(1, slices))


@lru_cache
def _configured(
    family: type[Decoder],
    device: Description,
    precision: Precision,
    *params: tuple[str, int | str],
) -> Strategy:
    return family.configure(device, precision, dict(params))
