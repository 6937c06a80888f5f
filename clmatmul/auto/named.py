"""For a strategy that is asked for by name: the parameters that follow the product.

Most strategies have none, so that a sweep of sizes compares one kernel with itself.
"""

from clmatmul.auto import emulation, weights
from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import EMULATED, Params
from clmatmul.core.views import Product
from clmatmul.strategies import NATIVE
from clmatmul.strategies.base import Overrides, Strategy
from clmatmul.strategies.decode import Decoder
from clmatmul.strategies.tensor import Tensor, best_kernel


def starting_params(
    name: str, device: Description, precision: Precision, product: Product, overrides: Overrides
) -> Params:
    family = NATIVE.get(name, Strategy)
    if product.has_blocks:
        if issubclass(family, Decoder):
            return weights.best_params(family, device, precision, product, overrides)
        return {}
    if overrides:  # they may rest on the usual ones
        return {}
    if name == EMULATED and (found := emulation.fastest(device, precision, product)):
        return found.strategy.params
    if family is Tensor and (kernel := best_kernel(device, precision)):
        return kernel.to_spare_packing(precision, product)
    return {}
