"""The row, and how such a record is read from a file. docs/results.md defines each field."""

import sys
from dataclasses import MISSING, dataclass, field
from typing import Annotated, Any, Literal, TypeVar

from msgspec import Meta, convert

from clmatmul.core.problem import MAX_EXTENT, Problem

Record = TypeVar("Record")

Params = dict[str, int | str]
Status = Literal["ok", "wrong", "failed", "skipped"]
Origin = Literal["measured", "guessed", "searched", "tuned", "tried"]

MIN_FIGURE, MAX_FIGURE = 1e-30, 1e30  # so that ratios and products of figures stay finite
Figure = Annotated[float, Meta(ge=0, lt=MAX_FIGURE)] | None
Count = Annotated[int, Meta(ge=0, le=MAX_EXTENT)]
Extent = Annotated[int, Meta(ge=1, le=MAX_EXTENT)]
Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
_Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]

PEERS = ("numpy", "clblast")  # each is a module of measure/peers, as is "vendor"
AUTO, EMULATED = "auto", "emulated"
PLAIN = "kernel"  # the strategy of a plain kernel's row
MATRIX_CORES = "matrix_cores"  # among its parameters, if its file has such instructions


@dataclass(frozen=True, kw_only=True)
class Row:
    """One strategy or peer on one problem."""

    device: Count = 0
    strategy: str
    params: dict[str, Any] = field(default_factory=dict)
    dtype: str
    m: Extent
    n: Extent
    k: Extent
    batch: Extent = 1
    trans: str = "NN"
    order: str = "C"
    alpha: _Finite = 1
    beta: _Finite = 0
    cache: str = "cold"
    variant: str = ""
    picked: str | None = None
    status: Status
    reason: str | None = None
    error: _Finite | None = None
    seconds: Figure = None
    spread: Figure = None
    repeats: Figure = None
    gflops: Figure = None
    kernel_gflops: Figure = None
    local_gbs: Figure = None
    texture_gbs: Figure = None
    global_gbs: Figure = None
    min_dram_gbs: Figure = None
    peak_share: Figure = None
    level: str | None = None
    level_share: Figure = None
    bound: str | None = None
    params_origin: str | None = None
    registers: Count | None = None
    spilled_bytes: Count | None = None
    waves: Count | None = None
    sustained_gflops: Figure = None
    watts: Figure = None
    running_mhz: Figure = None
    gflops_per_watt: Figure = None
    meter: str | None = None
    alpha_imag: _Finite = 0
    beta_imag: _Finite = 0
    fell_back: bool | None = None
    fails_on: list[str] = field(default_factory=list)
    result: str | None = None
    pipe_gbs: Figure = None
    pipe_level: str | None = None
    issue_gflops: Figure = None
    load_rounds: Figure = None
    groups_per_unit: Figure = None
    group_waves: Count | None = None
    weights: str | None = None
    weights_gbs: Figure = None
    weights_share: Figure = None
    narrow_products: Figure = None

    @staticmethod
    def of(p: Problem, **values: Any) -> "Row":
        return Row(
            dtype=p.precision.name, m=p.m, n=p.n, k=p.k, batch=p.batch, trans=p.trans,
            order=p.order, alpha=p.alpha.real, beta=p.beta.real,
            alpha_imag=p.alpha.imag, beta_imag=p.beta.imag, result=p.precision.unusual_result,
            weights=p.precision.b.name if p.precision.has_weights else None, **values,
        )  # fmt: skip

    @property
    def is_emulated(self) -> bool:
        return (self.picked or self.strategy) == EMULATED

    @property
    def factors(self) -> tuple[complex, complex]:
        """Alpha and beta, each a `complex` only if it has an imaginary part."""
        alpha = complex(self.alpha, self.alpha_imag) if self.alpha_imag else self.alpha
        return alpha, complex(self.beta, self.beta_imag) if self.beta_imag else self.beta


def read_record(kind: type[Record], entry: Any, place: str) -> Record:
    """A dataclass from a JSON object. Raises `ValueError` with `place` and the field at fault.

    A format may gain fields without a new number, so unknown ones are passed over.
    """
    fields = vars(kind)["__dataclass_fields__"]
    given = entry if isinstance(entry, dict) else {}
    known = {name: value for name, value in given.items() if name in fields}
    absent = (each for name, each in fields.items() if name not in known)
    if missing := [each.name for each in absent if each.default is each.default_factory is MISSING]:
        raise ValueError(f"{place} lacks {', '.join(missing)}")
    if _fits(known, kind):
        return kind(**known)  # not msgspec's copy, in which a 1 has become 1.0
    name = next(name for name in known if not _fits(known[name], fields[name].type))
    raise ValueError(f"{place} has {known[name]!r:.40} as its {name}")


def _fits(value: Any, kind: Any) -> bool:
    try:
        convert(value, kind)
    except ValueError:
        return False
    return True
