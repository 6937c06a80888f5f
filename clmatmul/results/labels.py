"""How tables and plots name a device, a problem and whatever ran on it."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from clmatmul.core.records import Params, Row

setting_of = attrgetter("dtype", "result", "batch", "order", "factors", "cache")
shape_of = attrgetter("m", "n", "k", "trans")
name_of = attrgetter("strategy", "variant")
_LIBRARIES = {"cublas": "cuBLAS", "rocblas": "rocBLAS", "numpy": "NumPy", "clblast": "CLBlast"}


def device_title(device: dict[str, Any], among_others: bool) -> str:
    parts = [device["name"], f"driver {device['driver']}"]
    if units := device.get("compute_units"):
        parts.append(f"{units} compute unit{'s' if units > 1 else ''}")
    if among_others and device.get("pci_address"):  # all that tells identical cards apart
        parts.append(f"PCI {device['pci_address']}")
    return one_line(", ".join(parts))


def dtype(name: str, result: str | None) -> str:
    """As a `Precision` prints, but from stored names, which this version may not know."""
    return one_line(f"{name} to {result}" if result else name)


def size(row: Row) -> str:
    return f"{row.m}x{row.n}x{row.k}"


def shapes(rows: Sequence[Row]) -> list[str]:
    """With the transposes, unless `setting` gives them."""
    if _one_trans(rows):
        return list(map(size, rows))
    return [one_line(f"{size(row)} {row.trans}") for row in rows]


def setting(rows: Sequence[Row]) -> str:
    """All that these rows' problems share, apart from the size."""
    row = rows[0]
    batch = f", batch {row.batch}" if row.batch > 1 else ""
    trans = f", {row.trans}" if _one_trans(rows) else ""
    return one_line(
        f"{dtype(row.dtype, row.result)}{batch}{trans}, order {row.order}, "
        f"alpha {row.factors[0]:.15g}, beta {row.factors[1]:.15g}, {row.cache} cache"
    )


def problem(row: Row) -> str:
    return f"{size(row)} {setting([row])}"


def name(row: Row) -> str:
    return one_line(f"{row.strategy} {row.variant}")


def library(peer: str | None) -> str:
    return _LIBRARIES.get(peer or "", "library")


def tile(params: Params) -> str:
    if "tile_n" in params and "block_m" in params:  # without tile_m, a work-item has every row
        params = {"tile_m": params["block_m"], **params}
    groups = ("block_m", "block_n", "block_k"), ("tile_m", "tile_n")
    sides = ("x".join(str(params[name]) for name in group if name in params) for group in groups)
    split = f"K in {params['split_k']}" if params.get("split_k", 1) != 1 else ""
    return one_line(", ".join(filter(None, ("/".join(filter(None, sides)), split))))


def one_line(text: str) -> str:
    """Drivers' names and build logs bring line breaks, padding and terminal escapes."""
    if not text.isprintable():
        text = "".join(char if char.isprintable() else " " for char in text)
    return " ".join(text.split())


def _one_trans(rows: Sequence[Row]) -> bool:
    return all(row.trans == rows[0].trans for row in rows)
