"""The docs' tables from bench/extras, whose files are not in the format of results."""

import json
from collections.abc import Iterator
from typing import Any

from bench.record import EXTRAS
from bench.tables import grid
from clmatmul.results.tables.blocks import escape

# The files have more cases. These show the usual one, the best and the worst.
EMULATED_DATA = {(4096, "normal"), (4096, "log-normal, sigma 4"), (1024, "log-normal, sigma 4")}
TINY_SHAPES = {(3, 3, 3), (8, 8, 8), (32, 32, 32), (1, 4, 8)}
NUMPY_SHAPES = {(1, 1, 10**6), (3, 3, 10**6), (2, 2, 2), (16, 16, 16)}


def _extra(name: str) -> Any:
    """Of the first device that has it."""
    return json.loads(min(EXTRAS.glob(f"*/{name}.json")).read_bytes())


def _shape(row: dict[str, Any]) -> tuple[int, int, int]:
    return row["m"], row["n"], row["k"]


def emulation() -> str:
    def line(row: dict[str, Any]) -> Iterator[str]:
        yield from (row["dtype"], str(row["size"]), row["data"])
        yield "yes" if row["fell_back"] else "no"
        yield f"{row['seconds']['native'] / row['seconds']['emulated']:.2f}"
        yield from (f"{row['errors'][name]:.2f}" for name in ("emulated", "native"))

    found = _extra("emulation")
    rows = (
        row
        for row in found["rows"]
        if (row["size"], row["data"]) in EMULATED_DATA and row["dtype"].startswith("float")
    )
    case = escape(found["device"]["name"]), "size", "data", "fell back"
    outcome = "speed / native", "error", "native error"
    return grid((*case, *outcome), (list(line(row)) for row in rows), left=4)


def counters() -> str:
    found = _extra("counters")
    lines = (
        (f"`{row['strategy']}`", level, *(f"{row[field] / 1e9:.2f}" for field in fields))
        for row in found["rows"]
        for level, *fields in (
            ("LDS", "model_local", "requested_local", "moved_local"),
            ("L1", "model_global", "requested_global", "moved_l1"),
        )
        if row[fields[0]]
    )
    where = f"{found['device']}, {found['size']} cubed"
    return grid((escape(where), "level", "model", "requested", "moved"), lines, left=2)


def library() -> str:
    found = _extra("library")

    def timed(row: dict[str, Any]) -> str:
        ratio = f" ({row['speed_ratio']:.2f})" if "speed_ratio" in row else ""
        return f"{row['microseconds']:.0f} µs{ratio}"

    lines = (
        (text.format(**row), timed(row))
        for name, text in (
            ("repeated_call", "size 64 on the device, result {result}"),
            ("new_shape", "first call with a new {dtype} shape, kernels already built"),
            ("numpy_trip", "size {size} with float32 NumPy arrays"),
        )
        for row in found[name]
    )
    return grid(("call", escape(found["device"]["name"])), lines)


def tiny() -> str:
    found = _extra("library")
    lines = (
        ("{m}x{n}x{k}".format(**row), f"{row['share_of_copy']:.2f}")
        for row in found["tiny_stacks"]
        if _shape(row) in TINY_SHAPES
    )
    return grid((escape(found["device"]["name"]), "share of a copy's speed"), lines)


def against_numpy() -> str:
    found = _extra("numpy")
    lines = (
        (
            "{m}x{n}x{k}".format(**row),
            row["dtype"],
            f"{row['batch']:,}",
            f"{row['speed_ratio']:.2f}",
        )
        for row in found["rows"]
        if _shape(row) in NUMPY_SHAPES
    )
    where = "{name}, {compute_units} cores".format(**found["device"])
    return grid((escape(where), "dtype", "stack", "ratio to NumPy"), lines, left=2)
