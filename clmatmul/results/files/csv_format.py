"""Rows and ceilings as CSV, each line complete in itself."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any

from clmatmul.core.ceilings import Ceiling, ceilings_of
from clmatmul.core.records import Row
from clmatmul.results.files.json_format import saved_fields
from clmatmul.results.labels import one_line
from clmatmul.results.runs import FORMAT, Results, is_unfinished

COLUMNS = ("format", "device_name", "driver", *(field.name for field in fields(Row)), "unfinished")
_CEILING_COLUMNS = (*COLUMNS[:3], *(field.name for field in fields(Ceiling)), "unfinished")
FORMULA_STARTS = ("=", "+", "-", "@")


def to_csv(results: Results) -> str:
    return as_csv(COLUMNS, (row_cells(row, results.devices[row.device]) for row in results.rows))


def ceilings_to_csv(results: Results) -> str:
    lines = (
        _device_cells(device) | vars(ceiling)
        for device in results.devices
        for ceiling in ceilings_of(device).values()
    )
    return as_csv(_CEILING_COLUMNS, lines)


def row_cells(row: Row, device: dict[str, Any]) -> dict[str, object]:
    params = " ".join(f"{name}={value}" for name, value in row.params.items())
    return _device_cells(device) | saved_fields(row) | {"params": params}


def _device_cells(device: dict[str, Any]) -> dict[str, object]:
    return {
        "format": FORMAT,
        "device_name": device["name"],
        "driver": device["driver"],
        "unfinished": is_unfinished(device),
    }


def as_csv(columns: Sequence[str], lines: Iterable[dict[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([_as_data(cells[column]) for column in columns] for cells in lines)
    return text.getvalue()


def _as_data(cell: object) -> object:
    """Keep text on one line, and keep a spreadsheet from running it as a formula."""
    if isinstance(cell, list | tuple):
        cell = "; ".join(map(str, cell))
    if not isinstance(cell, str):
        return cell
    text = one_line(cell)
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
