"""Whether `emulated` is worth its extra passes, by published rates or else by measured ones.

The native kernel gets the benefit of every doubt: it is taken to fill the device at any size.
"""

from contextlib import suppress
from functools import lru_cache
from itertools import islice
from operator import itemgetter
from typing import NamedTuple

from clmatmul.auto import candidates, rule
from clmatmul.core.ceilings import Key
from clmatmul.core.description import Description
from clmatmul.core.errors import BrokenConstraint
from clmatmul.core.precisions import FLOAT16, FLOAT32, FLOAT64, INT8, Precision
from clmatmul.core.vendor import Chip, chip_of, true_compute_units, vendor_of
from clmatmul.core.views import Product, ceil_div
from clmatmul.plan.emulation import Emulated
from clmatmul.plan.emulation.schemes import SCHEMES
from clmatmul.store.ceilings import measured_rates
from clmatmul.strategies.tensor import Tensor

_FMA_SHARE, _MATRIX_SHARE = 0.8, 0.95  # of the peak
_EXTRA_LAUNCHES = 7  # there are four or more: the rest is a margin for short products
_BLOCK_ENDS = 3000  # clocks to start a block and write its results
_LEAST_REUSE = 70  # a block that uses each element less often waits for memory
_MARGIN = 1.05


class Estimate(NamedTuple):
    strategy: Emulated
    pays: bool  # whether it is clearly faster than any native kernel


def worth_emulating(device: Description, precision: Precision, product: Product) -> Emulated | None:
    found = fastest(device, precision, product)
    return found.strategy if found and found.pays else None


def fastest(device: Description, precision: Precision, product: Product) -> Estimate | None:
    """None if the matrix cores' rate is not known."""
    if product.has_blocks or not Emulated.has_matrix_cores(device, precision):
        return None
    facts = chip_of(device) if has_published_rates(device) else _as_measured(device)
    rate = facts.matrix.get(SCHEMES[precision.real.multiply].narrow.multiply.name)
    if not (rate and (strategies := _configurations(device, precision))):
        return None
    best, clocks = min(((x, _clocks(x, product, rate)) for x in strategies), key=itemgetter(1))
    flops = 2 * product.real.c.blocks(1, 1) * product.real.extent("k")
    native_rate = _native_rate(facts, precision.real) * true_compute_units(device)
    return Estimate(best, native_rate > 0 and _MARGIN * clocks < flops / native_rate)


@lru_cache
def _configurations(device: Description, precision: Precision) -> list[Emulated]:
    found = []
    for params in islice(Emulated.candidates(device, precision), 3):
        with suppress(BrokenConstraint):
            found.append(Emulated.configure(device, precision, params))
    return found


def has_published_rates(device: Description) -> bool:
    """A device that is taken for another chip need not have that chip's."""
    facts = chip_of(device)
    return bool(facts.float32 and facts.matrix) and device.is_itself


def _as_measured(device: Description) -> Chip:
    """From the stored ceilings. It has no rates if some were never measured."""
    rates, gigahertz = measured_rates(device), true_compute_units(device) * device.clock_mhz / 1000
    if not (gigahertz and rates.keys() >= set(deciding_ceilings(device))):
        return Chip()
    found = {key: round(rate / gigahertz) or 1 for key, rate in rates.items()}
    matrix = {key.variant: rate for key, rate in found.items() if key.kind == "matrix"}
    return Chip("", found[Key("fma", "float32")], found.get(Key("fma", "float64")), matrix)


def deciding_ceilings(device: Description) -> list[Key]:
    """Those to measure if the rates are not published."""
    wide = (FLOAT32, FLOAT64) if device.float64 else (FLOAT32,)
    on_cores = (each for each in (FLOAT16, INT8, FLOAT64) if not Tensor.refusal(device, each))
    return [*(Key("fma", x.name) for x in wide), *(Key("matrix", x.name) for x in on_cores)]


def _native_rate(facts: Chip, precision: Precision) -> float:
    """In FLOP a clock for a compute unit, and 0 where it is not known."""
    if not precision.is_double:
        return _FMA_SHARE * (facts.float32 or 0)
    guess = 0 if facts.has_fast_float64 else (facts.float32 or 0) / 16
    on_cores = _MATRIX_SHARE * facts.matrix.get(precision.name, 0)
    return max(on_cores, _FMA_SHARE * (facts.float64 or guess))


def _clocks(strategy: Emulated, product: Product, rate: float) -> float:
    device, scheme, kernel = strategy.device, strategy.scheme_for(product), strategy.kernel
    narrow, units = strategy.narrowed(product), device.compute_units
    rate *= vendor_of(device).matrix_share * true_compute_units(device) / units
    # Two halves make three products, and each plane makes one.
    depth = narrow.extent("k") * (1 if scheme.planes else scheme.products / 2)
    m, n = kernel.block_m, kernel.block_n
    block = 2 * max(m * n, _LEAST_REUSE * (m + n)) * depth / rate + _BLOCK_ENDS
    moved = 2 * (product.a.nbytes + product.b.nbytes) + narrow.a.nbytes + narrow.b.nbytes
    pieces = ceil_div(product.real.extent("k"), scheme.piece_depth(product.real))
    moved += 2 * (pieces - 1) * product.c.nbytes
    if scheme.planes:
        moved += pieces * narrow.c.nbytes + product.c.nbytes
    measured = candidates.was_measured(device) and candidates.shipped(device, strategy.precision)
    machine = measured.machine if measured else rule.machine(device)
    return (
        ceil_div(kernel.blocks(narrow), units) * block
        + moved / units / machine.packing
        + pieces * _EXTRA_LAUNCHES * machine.relaunch
    )
