"""A run's results, saved and shown. Nothing here needs OpenCL.

Each of the folders `files`, `tables`, `comparison` and `plots` imports only from those before it.
"""

from collections.abc import Callable, Iterable

from clmatmul.results.files.csv_format import to_csv
from clmatmul.results.files.json_format import load, to_json
from clmatmul.results.runs import Results
from clmatmul.results.tables.bench import bench_tables
from clmatmul.results.tables.blocks import Part, as_markdown, as_text

Writer = Callable[[Results], str]
Formats = dict[str, Writer]


def formats_with(tables: Callable[[Results], Iterable[Part]], csv: Writer = to_csv) -> Formats:
    return {
        "table": lambda results: as_text(tables(results)),
        "markdown": lambda results: as_markdown(tables(results)),
        "csv": csv,
        "json": to_json,
    }


FORMATS = formats_with(bench_tables)
SUFFIXES = {".json": "json", ".csv": "csv", ".md": "markdown"}
to_table, to_markdown = FORMATS["table"], FORMATS["markdown"]

__all__ = ["FORMATS", "SUFFIXES", "Results", "load", "to_csv", "to_json", "to_markdown", "to_table"]
