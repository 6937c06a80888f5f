"""A ceiling: the most that one part of a device can do. docs/results.md defines each field."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from clmatmul.core.records import MAX_FIGURE, MIN_FIGURE, read_record

_Positive = Annotated[float, Meta(gt=MIN_FIGURE, lt=MAX_FIGURE)] | None


class Key(NamedTuple):
    kind: str
    variant: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


PEAK = Key("fma", "float32")  # the usual measure of a device's speed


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


def size_label(size: float) -> str:
    for unit, length in ("GiB", 2**30), ("MiB", 2**20):
        if size >= length:
            return f"{size / length:.4g} {unit}"
    return f"{size / 2**10:.4g} KiB"
