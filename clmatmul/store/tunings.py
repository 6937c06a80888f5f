"""The winners of `clmatmul tune` and of the first search. docs/tuning.md describes the format."""

import math
from collections.abc import Callable, Hashable
from dataclasses import asdict, dataclass
from functools import cached_property
from operator import attrgetter
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, convert

from clmatmul.core.description import Description
from clmatmul.core.precisions import FLOAT32, precision_named
from clmatmul.core.problem import ORDERS, WITH_CONJUGATES, Problem
from clmatmul.core.records import AUTO, Extent, Params, Positive
from clmatmul.core.views import Product
from clmatmul.store import cache

FORMAT = 1
SEARCHED = "searched"  # in place of a strategy's name: the winners of the first search


class Geometry(NamedTuple):
    """A product as the kernel meets it, so that row-major AB and column-major B'A' are alike."""

    along_k: tuple[bool, ...]  # for each operand, whether K is its contiguous direction
    sizes: tuple[int, ...]

    @staticmethod
    def of(product: Product) -> "Geometry":
        along_k = product.a.is_column_major, product.b.is_column_major
        c = product.c
        return Geometry(along_k, (c.rows, c.cols, product.extent("k"), math.prod(c.batch)))


@dataclass(frozen=True, kw_only=True)
class Tuning:
    """Names stay text, so that what another version of clmatmul stored is kept as it is."""

    dtype: str
    m: Extent
    n: Extent
    k: Extent
    batch: Extent
    trans: Annotated[str, Meta(pattern=rf"^({'|'.join(WITH_CONJUGATES)})\Z")]
    order: Annotated[str, Meta(pattern=rf"^({'|'.join(ORDERS)})\Z")]
    strategy: str
    params: Params
    seconds: Positive
    speedup: Positive  # over what ran with no tuning
    driver: str
    result: str | None = None  # the type of C, if it is not the usual one

    @cached_property
    def problem(self) -> Problem:
        precision = precision_named(self.dtype, self.result) or FLOAT32
        return Problem(self.m, self.n, self.k, precision, self.batch, self.trans, self.order)

    @cached_property
    def geometry(self) -> Geometry:
        return Geometry.of(self.problem.product)

    @property
    def key(self) -> Hashable:
        return self.dtype, self.result, self.geometry


def kind_of(tuned: str) -> str:
    """A strategy's own winners are kept apart, since they need not be the fastest for `auto`."""
    return "tunings" if tuned == AUTO else f"tunings-{tuned}"


class TuningStore:
    def __init__(
        self, device: Description, warn: Callable[[str], None] | None = None, tuned: str = AUTO
    ) -> None:
        self._entry = cache.Entry.of(kind_of(tuned), device, FORMAT, warn)
        self._key = attrgetter("strategy", "dtype") if tuned == SEARCHED else attrgetter("key")

    def read(self) -> list[Tuning]:
        """One for each key: from this driver, else from the last that was tuned with."""
        found: dict[Hashable, Tuning] = {}
        for entry in (self._entry, *self._entry.of_other_drivers()):
            for tuning in entry.read(_parse) or ():
                found.setdefault(self._key(tuning), tuning)
        return list(found.values())

    def save(self, tuning: Tuning) -> bool:
        def with_it(stored: list[Tuning] | None) -> list[dict[str, Any]]:
            others = (each for each in stored or () if self._key(each) != self._key(tuning))
            return [_saved(each) for each in (*others, tuning)]

        return self._entry.update(_parse, with_it)


def _saved(tuning: Tuning) -> dict[str, Any]:
    return {name: value for name, value in asdict(tuning).items() if value is not None}


def _parse(content: Any) -> list[Tuning]:
    return convert(content, list[Tuning])
