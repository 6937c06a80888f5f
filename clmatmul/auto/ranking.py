"""Configurations in the order of their predicted time on one product."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from clmatmul.auto import candidates, costs, rule
from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.views import Product
from clmatmul.strategies.base import Strategy

# Splitting K costs another build and scratch memory, so it has to win by a little.
_MARGINS = np.array([1] + [1.005] * (len(costs.SPLITS) - 1))


class Guess(NamedTuple):
    clocks: float
    strategy: Strategy


def ranked(
    device: Description, precision: Precision, product: Product, *, shipped: bool = True
) -> Iterator[Strategy]:
    """The shipped configurations, then the rule's. Each comes once, with its best `split_k`."""
    if shipped and (shortlist := candidates.shipped(device, precision)):
        yield from _in_order(shortlist, product)
    yield from _in_order(candidates.by_rule(device, precision), product)


def _in_order(shortlist: candidates.Shortlist, product: Product) -> Iterator[Strategy]:
    if not shortlist.candidates:
        return
    split_k, patterns, work = shortlist.model.estimates(product)
    times = costs.clocks(work, shortlist.speeds(patterns), shortlist.machine)
    times = np.fmin(times * _MARGINS, np.inf)  # which replaces NaN
    while True:  # most callers take only the first, so there is no sort
        row = int(times.argmin()) // len(_MARGINS)
        clocks, smallest = min(zip(times[row].tolist(), split_k[row].tolist(), strict=True))
        if clocks == np.inf:
            return
        yield shortlist.candidates[row].strategy.with_split(int(smallest))
        times[row] = np.inf


def guesses(strategy: Strategy, product: Product) -> list[Guess]:
    """For each `split_k` that is worth trying, the fastest first.

    They use the rule's guessed speeds, which put any two configurations on one scale.
    """
    (split_k,), (pattern,), work = costs.CostModel([strategy]).estimates(product)
    (times,) = costs.clocks(
        work, rule.guessed_speed(strategy, pattern), rule.machine(strategy.device)
    )
    is_distinct = (work.slices[0] > 0) | (split_k == 1)
    # Several values may cut K alike. The smallest stands for them.
    ways = zip(times[is_distinct].tolist(), map(int, split_k[is_distinct]), strict=True)
    found = dict(sorted(ways, reverse=True))
    return [Guess(clocks, strategy.with_split(found[clocks])) for clocks in sorted(found)]
