"""The rows of `bench --dry-run`, and their table: a problem to a line."""

from clmatmul.core.problem import Problem
from clmatmul.core.records import Row
from clmatmul.results import labels
from clmatmul.results.labels import one_line
from clmatmul.results.tables.blocks import Block, listing

REASON = "dry run"


def row_of(p: Problem, device: int, cache: str) -> Row:
    return Row.of(p, device=device, strategy="", status="skipped", reason=REASON, cache=cache)


def made(rows: list[Row]) -> bool:
    """Whether these rows are a dry run's."""
    return bool(rows) and all((row.status, row.reason) == ("skipped", REASON) for row in rows)


def block(rows: list[Row]) -> Block:
    title = f"{len(rows)} problem{'s' * (len(rows) > 1)}, skipped because this is a dry run"
    headings = "MxNxK", "dtype", "trans", "order", "batch", "alpha", "beta"
    return listing(title, headings, map(_cells, rows), left=4)


def _cells(row: Row) -> list[str]:
    words = map(one_line, (labels.dtype(row.dtype, row.result), row.trans, row.order))
    return [labels.size(row), *words, str(row.batch), *(f"{each:.15g}" for each in row.factors)]
