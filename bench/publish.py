"""Rewrites the tables and the plot in the README and docs/ from the files in bench/results."""

import re
import sys
from collections.abc import Callable
from pathlib import Path

from bench import extra_tables, tables
from bench.record import RESULTS
from clmatmul import cli
from clmatmul.core.ceilings import Key
from clmatmul.store.files import write_atomically

PLOT = Path("docs/strategies.svg")
PLACE = re.compile(r"<!-- ([\w-]+) -->\n.*?<!-- end -->", re.DOTALL)

TABLES: dict[str, Callable[[], str]] = {
    "summary": tables.summary,
    "default": tables.default,
    "headline": tables.headline,
    "devices": tables.devices,
    "large": tables.large,
    "tensor": tables.tensor,
    "complex": tables.complex_types,
    "eight-bit": tables.eight_bit,
    "emulated": tables.emulated,
    "emulation": extra_tables.emulation,
    "suites": tables.suites,
    "weights": tables.weights,
    "cpu-weights": tables.cpu_weights,
    "cpu": tables.cpu,
    "numpy": extra_tables.against_numpy,
    "library": extra_tables.library,
    "tiny": extra_tables.tiny,
    "first-run": extra_tables.first_run,
    "counters": extra_tables.counters,
    "causes": extra_tables.causes,
    "again": tables.again,
    "paths": lambda: tables.side_by_side("default", "matched"),
    "layouts": lambda: tables.side_by_side("layouts", "images"),
    "vectors": lambda: tables.side_by_side("vectors"),
    "presets": lambda: tables.side_by_side("presets", "capped"),
    "ladder": tables.ladder,
    "occupancy": tables.occupancy,
    "limits": lambda: tables.ceilings(
        *(Key("fma", dtype) for dtype in ("float32", "float64")),
        *(Key("matrix", dtype) for dtype in ("float16", "int8")),
        *(Key("local", f"width {n} {how}") for how in ("distinct", "broadcast") for n in (1, 4)),
        Key("texture", "buffer"),
        *map(Key, ("l1", "l2", "dram")),
    ),
}


def pages() -> list[Path]:
    return [Path("README.md"), *sorted(Path("docs").glob("*.md"))]


def filled(text: str) -> str:
    """With a fresh table between each <!-- name --> and its <!-- end -->."""
    return PLACE.sub(lambda place: f"<!-- {place[1]} -->\n{TABLES[place[1]]()}\n<!-- end -->", text)


def main() -> int:
    for page in pages():
        write_atomically(page, filled(page.read_text(encoding="utf-8")))
    return cli.main(["report", *map(str, sorted(RESULTS.glob("*/default.json"))), "-o", str(PLOT)])


if __name__ == "__main__":
    sys.exit(main())
