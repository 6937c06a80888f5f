"""Which stored winners suit a product, which is seldom the very one that they were tuned on."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from clmatmul.auto.ranking import guesses, ranked
from clmatmul.auto.rule import may_use_matrix_cores
from clmatmul.core.description import Description
from clmatmul.core.errors import Unsuitable
from clmatmul.core.precisions import Precision
from clmatmul.core.records import AUTO
from clmatmul.core.views import Product
from clmatmul.store.tunings import Geometry, Tuning
from clmatmul.strategies import NATIVE
from clmatmul.strategies.base import Overrides, Strategy
from clmatmul.strategies.tensor import Tensor

REACH = 1.3  # the most by which any size may differ, as a factor
_MODEL_ERROR = 1.05


def configured(
    device: Description, precision: Precision, name: str, params: Overrides
) -> Strategy | None:
    """None if this version or this device refuses it."""
    for each in precision.acceptable:
        try:
            return NATIVE[name].configure(device, each, params)
        except (KeyError, ValueError, Unsuitable):
            continue
    return None


def suitable(
    tunings: Sequence[Tuning], device: Description, precision: Precision, product: Product
) -> Iterator[tuple[Tuning, Strategy]]:
    """The nearest first."""
    geometry = Geometry.of(product)
    if product.c.dtype in precision.results:  # `matmul` tells of its `out` only in the product
        precision = precision.storing(result=product.c.dtype)
    types = precision.name, precision.unusual_result

    def distance(tuning: Tuning) -> float:
        pairs = zip(tuning.geometry.sizes, geometry.sizes, strict=True)
        return max(max(pair) / min(pair) for pair in pairs)

    alike = (
        t
        for t in tunings
        if (t.dtype, t.result) == types and t.geometry.along_k == geometry.along_k
    )
    for tuning in sorted((each for each in alike if distance(each) <= REACH), key=distance):
        strategy = configured(device, precision, tuning.strategy, tuning.params)
        if strategy is None:
            continue
        if distance(tuning) == 1:
            yield tuning, strategy
        elif _stays_faster(tuning, strategy, precision, product):
            yield tuning, _with_new_split(strategy, tuning.problem.product, product)


def searched(
    tunings: Sequence[Tuning],
    device: Description,
    precision: Precision,
    product: Product,
    name: str,
) -> Iterator[tuple[Tuning, Strategy]]:
    """The first search's winner. It stands in for built-in parameters, so at any size."""
    types = [
        each.name for each in (precision.real.acceptable if name == AUTO else [precision.real])
    ]
    own = [each for each in tunings if each.dtype in types and name in (AUTO, each.strategy)]
    if name == AUTO and not may_use_matrix_cores(device, precision):
        own = [each for each in own if each.strategy != Tensor.name]
    best = min(own, key=lambda each: each.seconds / each.problem.flops, default=None)
    if not (best and (strategy := configured(device, precision, best.strategy, best.params))):
        return
    if name != AUTO:
        yield best, strategy
        return
    # It is known to beat what `auto` would pick only if that strategy was searched too.
    usual = next(ranked(device, precision.real, best.problem.product), strategy)
    with suppress(Unsuitable):
        if usual.name in (each.strategy for each in own) and _stays_faster(
            replace(best, speedup=1), strategy, precision, product
        ):
            yield best, guesses(strategy, product)[0].strategy


def _stays_faster(
    tuning: Tuning, strategy: Strategy, precision: Precision, product: Product
) -> bool:
    """One row more can cost a block size a whole round of work-groups, and spare another."""

    def time_over_untuned(product: Product) -> float:
        untuned = next(ranked(strategy.device, precision, product), strategy)
        return guesses(strategy, product)[0].clocks / guesses(untuned, product)[0].clocks

    return (
        time_over_untuned(product) / time_over_untuned(tuning.problem.product)
        <= max(1, tuning.speedup) * _MODEL_ERROR
    )


def _with_new_split(strategy: Strategy, tuned_on: Product, product: Product) -> Strategy:
    """A `split_k` suits one number of blocks."""
    counts = {strategy.blocks(each.real) for each in (tuned_on, product)}
    return strategy if len(counts) == 1 else guesses(strategy, product)[0].strategy
