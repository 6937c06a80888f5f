"""The docs' tables from bench/extras, whose files are not in the format of results."""

import json
from collections.abc import Iterator
from typing import Any

from bench.record import EXTRAS
from bench.tables import grid
from clmatmul.results.tables.blocks import escape


def _extra(name: str) -> Any:
    """Of the first device that has it."""
    return json.loads(min(EXTRAS.glob(f"*/{name}.json")).read_bytes())


def emulation() -> str:
    def line(row: dict[str, Any]) -> Iterator[str]:
        seconds = row["seconds"]
        yield from (
            row["dtype"],
            str(row["size"]),
            row["data"],
            "yes" if row["fell_back"] else "no",
        )
        yield from (f"{seconds[name] / seconds['emulated']:.2f}" for name in ("peer", "native"))
        yield from (f"{row['errors'][name]:.2f}" for name in ("emulated", "native", "peer"))

    found = _extra("emulation")
    case = escape(found["device"]["name"]), "size", "data", "fell back"
    outcome = "ratio to cuBLAS", "ratio to native", "error", "native error", "cuBLAS's error"
    return grid((*case, *outcome), (list(line(row)) for row in found["rows"]), left=4)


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

    ratio = min(row["speed_ratio"] for row in found["stacked"])
    share = max(row["share_of_bound"] for row in found["scratch"])
    lines = [
        *(
            (text.format(**row), timed(row))
            for name, text in (
                ("repeated_call", "a repeated 64-cubed call on device arrays, result {result}"),
                ("new_shape", "the first call with a new shape in {dtype}, kernels already built"),
                ("numpy_trip", "NumPy arrays in and out, float32, size {size}"),
            )
            for row in found[name]
        ),
        ("1,000 stacked 64-cubed float32 products: ratio to PyTorch, device time", f"{ratio:.2f}"),
        ("scratch memory on shapes that padding inflates: share of the bound", f"{share:.2%}"),
    ]
    return grid(("figure", escape(found["device"]["name"])), lines)


def tiny() -> str:
    found = _extra("library")
    lines = (
        ("{m}x{n}x{k}".format(**row), row["picked"], f"{row['share_of_copy']:.2f}")
        for row in found["tiny_stacks"]
    )
    return grid(
        (escape(found["device"]["name"]), "picked", "share of a copy's rate"), lines, left=2
    )


def against_numpy() -> str:
    found = _extra("numpy")
    lines = (
        (
            "{m:,} x {n:,} x {k:,}".format(**row),
            row["dtype"],
            row["picked"],
            row["rival"],
            f"{row['batch']:,}",
            f"{row['microseconds'] / 1000:.2f}",
            f"{row['speed_ratio']:.2f}",
        )
        for row in found["rows"]
    )
    headers = "M x N x K", "dtype", "picked", "against", "stack", "ms", "speed ratio"
    where = "{name}, {compute_units} cores".format(**found["device"])
    return f"On {escape(where)}, with NumPy {found['numpy']}:\n\n{grid(headers, lines, left=4)}"
