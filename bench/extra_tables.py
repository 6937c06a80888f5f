"""The docs' tables from bench/extras, whose files are not in the format of results."""

import json
from collections.abc import Iterator
from typing import Any

from bench.record import EXTRAS
from bench.tables import grid, on_gpu
from clmatmul.explain.findings import PARTS
from clmatmul.results.tables.blocks import escape

BRANCHES = {"emulate": "", "mend": ", mended", "fall_back": ", fell back"}
# The files have more cases. These show the usual one, the best and the worst.
TINY_SHAPES = {(3, 3, 3), (8, 8, 8), (32, 32, 32), (1, 4, 8)}
NUMPY_SHAPES = {(1, 1, 10**6), (3, 3, 10**6), (2, 2, 2), (16, 16, 16)}
EXPLAINED = {
    **{name: name for name in ("naive", "register", "tiled", "image", "local")},
    "local, narrow": "local vector=1",
    **{name: name for name in ("volkov", "chien")},
}


def _extra(name: str) -> Any:
    """Of the first device that has it."""
    return json.loads(min(EXTRAS.glob(f"*/{name}.json")).read_bytes())


def _shape(row: dict[str, Any]) -> tuple[int, int, int]:
    return row["m"], row["n"], row["k"]


def emulation() -> str:
    def cells(row: dict[str, Any]) -> Iterator[str]:
        speed = row["seconds"]["peer"] / row["seconds"]["emulated"]
        yield f"{speed:.2f}{BRANCHES[row['branch']]}"
        yield " / ".join(f"{row['errors'][name]:.1f}" for name in ("emulated", "native"))

    found = _extra("emulation")
    lines: dict[tuple[str, int], list[str]] = {}
    for row in sorted(found["rows"], key=lambda row: -row["size"]):
        lines.setdefault((row["data"], row["size"]), []).extend(cells(row))
    header = escape(found["device"]["name"]), "size", "float32", "error", "float64", "error"
    return grid(header, ([data, str(size), *rest] for (data, size), rest in lines.items()))


def counters() -> str:
    found = _extra("counters")
    rows = found["kernels"].values()

    def line(name: str, words: str, tolerance: float) -> tuple[str, str]:
        ratios = [row[name] / row["counted"][name] for row in rows if row[name]]
        near = sum(abs(each - 1) <= tolerance for each in ratios)
        return f"{words} within {tolerance:.0%} of the counter", f"{near} of {len(ratios)}"

    below = sum(max(row["least_seconds"].values()) <= row["seconds"] for row in rows)
    mended = [(row, row["mended"]) for row in rows if "mended" in row]
    gains = [row["overall_seconds"] / then["seconds"] for row, then in mended if then["is_advised"]]
    helped = [gain for gain in gains if gain > 1]
    advice = f"following the advice makes it {min(helped):.2f} to {max(helped):.1f} times as fast"
    lines = (
        line("sectors", "sectors", 0.02),
        line("passes", "bank passes", 0.1),
        line("texels", "texels", 0.02),
        ("no least time above the measured time", f"{below} of {len(rows)}"),
        (advice, f"{len(helped)} of {len(mended)}"),
    )
    return grid((escape(found["device"]), "kernels"), lines)


def causes() -> str:
    found, parts = _extra("counters"), ("arithmetic", "issue", "pipe", "texture")

    def line(name: str, words: str) -> Iterator[str]:
        row = found["kernels"][name]
        yield f"`{words}`"
        yield from (f"{row['least_seconds'].get(part, 0) / row['seconds']:.0%}" for part in parts)
        yield row["bound"] or "-"

    headers = escape(found["device"]), *(PARTS[part] for part in parts), "bound"
    return grid(headers, (list(line(*each)) for each in EXPLAINED.items()))


def library() -> str:
    found = _extra("library")

    def timed(row: dict[str, Any]) -> str:
        ratio = f" ({row['speed_ratio']:.2f})" if "speed_ratio" in row else ""
        return f"{row['microseconds']:.0f} µs{ratio}"

    lines = (
        (text.format(**row), timed(row))
        for name, text in (
            ("repeated_call", "size 64 on the device, result {result}"),
            ("short_calls", "{m}x{n}x{k} in {dtype} on the device, result into out"),
            ("new_shape", "first call with a new {dtype} shape, kernels already built"),
            ("numpy_trip", "size {size} with float32 NumPy arrays"),
        )
        for row in found[name]
    )
    return grid(("call", escape(found["device"]["name"])), lines)


def first_run() -> str:
    guessed, searched = (
        {row["strategy"]: row["gflops"] for row in _extra(name)["rows"] if row["gflops"]}
        for name in ("guessed", "first-run")
    )
    known = {row.strategy: row.gflops for row in on_gpu("default").rows}
    lines = (
        (f"`{name}`", *(f"{each[name]:.0f}" for each in (guessed, searched, known)))
        for name in searched
    )
    return grid(("strategy", "`--guessed`", "after the search", "known as an H200"), lines)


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
