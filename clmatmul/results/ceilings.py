"""A ceiling: the most that one part of a device can do. docs/limits.md defines each field."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from clmatmul.dtypes import INT
from clmatmul.precisions import FLOAT32, PRECISIONS
from clmatmul.records import MAX_FIGURE, MIN_FIGURE, read_record
from clmatmul.strategies import NAMED
from clmatmul.strategies.base import Strategy

VENDOR_PEERS = ("cublas", "rocblas")
_Positive = Annotated[float, Meta(gt=MIN_FIGURE, lt=MAX_FIGURE)] | None


class Key(NamedTuple):
    kind: str
    variant: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


@dataclass(frozen=True, kw_only=True)
class Ceiling:
    kind: str
    variant: str = ""
    unit: str
    status: str = "ok"  # or "failed" or "skipped"
    reason: str | None = None
    measured: _Positive = None
    theory: _Positive = None
    working_set: _Positive = None
    instruction: str | None = None
    compute_units: _Positive = None
    clock_mhz: _Positive = None
    measured_per_clock: _Positive = None
    theory_per_clock: _Positive = None

    @property
    def key(self) -> Key:
        return Key(self.kind, self.variant)

    @staticmethod
    def of(key: Key, **values: Any) -> "Ceiling":
        unit = {"fma": "GFLOP/s", "matrix": "GFLOP/s", "launch": "us"}.get(key.kind, "GB/s")
        return Ceiling(kind=key.kind, variant=key.variant, unit=unit, **values)


Ceilings = Mapping[Key, Ceiling]


def ceilings_of(device: Mapping[str, Any]) -> dict[Key, Ceiling]:
    """Those of an entry of a results file's `devices`. Raises `ValueError` for a damaged one."""
    entries = enumerate(device.get("ceilings", ()))
    ceilings = (read_record(Ceiling, entry, f"ceilings[{index}]") for index, entry in entries)
    return {ceiling.key: ceiling for ceiling in ceilings}


def peak_keys(dtype: str, strategy: str, device_kind: str) -> tuple[Key, ...]:
    """The units that do a row's arithmetic: the first of these that the device has."""
    if strategy == "numpy" and device_kind != "cpu":  # it runs on other hardware
        return ()
    if dtype in PRECISIONS:
        dtype = PRECISIONS[dtype].real.name
    sums = PRECISIONS.get(dtype, FLOAT32).sums.name
    if strategy == "numpy" and sums == INT.name:  # which it works out in float32
        sums = FLOAT32.name
    fma, matrix = Key("fma", sums), Key("matrix", dtype)
    if strategy in VENDOR_PEERS and dtype != FLOAT32.name:
        return (matrix, fma) if dtype == sums else (matrix,)
    return (matrix,) if NAMED.get(strategy, Strategy).uses_matrix_cores else (fma,)


def peak_among(ceilings: Ceilings, keys: tuple[Key, ...]) -> Ceiling | None:
    present = (ceilings[key] for key in keys if key in ceilings)
    first = next((ceiling for ceiling in present if ceiling.status != "skipped"), None)
    return first if first and first.measured else None


def size_label(size: float) -> str:
    for unit, length in ("GiB", 2**30), ("MiB", 2**20):
        if size >= length:
            return f"{size / length:.4g} {unit}"
    return f"{size / 2**10:.4g} KiB"
