"""Finds the header and the cells of a `--shapes` file, as a spreadsheet or a person wrote it."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import NamedTuple

from clmatmul.store.files import read_text

SIDES = ("m", "n", "k")
BARE_COLUMNS = (*SIDES, "trans")
BARE_LINE = re.compile(
    r"(?P<m>[0-9]+)\s*(?P<mark>[,;x\u00d7\s])\s*(?P<n>[0-9]+)\s*(?P=mark)\s*(?P<k>[0-9]+)"
    r"[,;\s]*(?P<trans>[NT]{2}|)",
    re.IGNORECASE,
)
MAX_COLUMNS = 1000
MAX_LINES_ABOVE_HEADER = 100
SEPARATORS = ",;\t| "
RULE = re.compile(r"[-:=+`\s]*|\[\d+ rows x \d+ columns]\s*")  # or the last line that pandas prints
TOTAL = re.compile(r"((grand |sub)?totals?|sum):?", re.IGNORECASE)
CELL_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
RUN_NUMBER = re.compile(r"^\[[0-9]+\]:?")  # hipblaslt-bench starts each header with [0]:
HEADER_COMMENT = re.compile(r"(?<=\S)\s+#\s.*")
# As in M (rows). Not K (x1024) or M (thousands), which change what the numbers mean.
_UNIT = r"\d|log|thousand|illion|kilo|mega|units|tiles|blocks|bytes"
SIDE_REMARK = re.compile(rf"(?<=\b[mnk]) ?[(\[](?![^()\[\]]*(?:{_UNIT}))[^()\[\]]*[)\]]", re.I)
NUMBER = re.compile(r"\+?[0-9][-+0-9.,e\s'\u2019_]*", re.IGNORECASE)


class Record(NamedTuple):
    line: int
    cells: Sequence[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(eq=False)
class Table:
    path: str
    names: Sequence[str]  # of the columns, as the file spells them
    separator: str = ""
    records: list[Record] = field(default_factory=list)
    # Comments and totals that have the cells of a size, since they may be layers with such names.
    left_out: list[Record] = field(default_factory=list)


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]
    may_be_prose: bool  # a sentence that mentions the columns must not pass for their header

    def is_size(self, line: str) -> bool:
        cells = dict(zip(_lowered(self.names), _cells(line, self.separator), strict=False))
        return all(NUMBER.fullmatch(cells.get(side, "")) for side in SIDES)

    def without_comment(self, line: str) -> str:
        """A # after a size starts one, unless it may be in a cell, as in `layer #2`."""
        for at in sorted({line.find("#"), line.rfind(" #") + 1} - {-1, 0}):
            before, rest = line[:at], line[at:]
            if before.count('"') % 2 or CELL_ERROR.match(rest) or not self.is_size(before):
                continue
            cells = _cells(before, self.separator)
            if self.separator == " ":
                is_comment = len(cells) >= len(self.names) or rest[1:2].isspace()
            else:
                is_last = len(cells) == len(self.names) or self.separator not in rest
                is_comment = len(cells) > len(self.names) or (bool(cells[-1]) and is_last)
            if is_comment:
                return before + "\n"
        return line


def read_table(path: str) -> Table:
    """Raises `ValueError` with the file and the cause."""
    text = read_text(path, if_binary="; from a workbook, save the sheet as CSV")
    try:
        return _table(path, text.splitlines(keepends=True))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from error


def _table(path: str, lines: list[str]) -> Table:
    doubtful = []
    for header in _headers(lines):
        if not header.may_be_prose:
            return _below(header, path, lines)
        doubtful.append(header)
    try:
        return Table(path, BARE_COLUMNS, records=list(_bare_records(lines)))
    except ValueError as error:
        fault = error
    for header in doubtful:
        number, first = _first_row(header, lines)
        extra = len(_cells(first, header.separator)) - len(header.names)
        if header.is_size(first) and not extra:
            return _below(header, path, lines)
        if first and not _is_comment(lines[header.line - 1]):
            trouble = f"{'more' if extra > 0 else 'fewer'} cells than" if extra else "no size under"
            fault = ValueError(f"line {number} has {trouble} the header: {first.strip()[:40]!r}")
    raise fault


def _first_row(header: Header, lines: Sequence[str]) -> tuple[int, str]:
    numbered = enumerate(lines[header.line :], header.line + 1)
    rows = (each for each in numbered if not (RULE.fullmatch(each[1]) or _is_comment(each[1])))
    number, line = next(rows, (0, ""))
    return number, header.without_comment(line)


def _bare_records(lines: list[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if found := BARE_LINE.fullmatch(line.partition("#")[0].strip()):
            yield Record(number, found.group(*BARE_COLUMNS))
        elif line.strip() and not _is_comment(line):
            raise ValueError(
                f"no line names the columns m, n and k, and line {number} is not a size "
                f"such as 64,32,16 or 64x32x16: {line.strip()[:40]!r}"
            )


def _headers(lines: Sequence[str]) -> Iterator[Header]:
    for number, line in enumerate(lines[:MAX_LINES_ABOVE_HEADER], 1):
        terse = SIDE_REMARK.sub("", HEADER_COMMENT.sub("", line))
        for text, separator in product(dict.fromkeys((line, terse)), SEPARATORS):
            names = _names(_cells(text.lstrip("#"), separator))
            if set(SIDES) <= (known := set(_lowered(names))):
                loose = separator == " " or _is_comment(line) or text != line
                has_others = text != line or not known <= {*BARE_COLUMNS, ""}
                yield _with_index(Header(number, separator, names, loose and has_others), lines)


def _with_index(header: Header, lines: Sequence[str]) -> Header:
    """pandas prints an index under no name, and ends each line where the header ends."""
    top, *below = (line.rstrip() for line in lines[header.line - 1 : header.line + 2])
    if header.separator != " " or not top[0].isspace():
        return header
    for skipped, line in enumerate(below):  # an index's name has a line of its own
        cells = line.split()
        if len(cells) == len(header.names) + 1 and (len(line) == len(top) or cells[0] == "0"):
            return replace(header, line=header.line + skipped, names=["", *header.names])
        if len(cells) != 1:
            break
    return header


def _below(header: Header, path: str, lines: Sequence[str]) -> Table:
    """Passes over comments, empty lines, rules, totals and repeats of the header."""
    table, names = Table(path, header.names, header.separator), _lowered(header.names)
    top = lines[header.line - 1].strip()
    if repeated := [name for name in BARE_COLUMNS if names.count(name) > 1]:
        raise ValueError(f"line {header.line} has more than one column {repeated[0]}")
    if len(list(filter(None, names))) > MAX_COLUMNS:
        raise ValueError(f"line {header.line} has more than {MAX_COLUMNS} columns")
    for record in _records(header, lines):
        cells, line = record.cells, lines[record.line - 1]
        if _is_comment(line) or TOTAL.fullmatch(next(filter(None, cells), "")):
            if header.is_size(line):
                table.left_out.append(Record(record.line, _cells(line, header.separator)))
        elif not (
            RULE.fullmatch(" ".join(cells))
            or line.strip() == top
            or _lowered(_names(cells)) == names
        ):
            if any(cells[len(names) :]):
                raise ValueError(f"line {record.line} has more cells than the header")
            table.records.append(record)
    return table


def _records(header: Header, lines: Sequence[str]) -> Iterator[Record]:
    """A quoted cell may hold line breaks, but a stray quote must not swallow the next sizes."""
    body = [
        "\n" if _is_comment(line) else header.without_comment(line) for line in lines[header.line :]
    ]
    start = 0
    try:
        for end, cells in _rows(body, header.separator):
            if end - start > 1:
                spanned = body[start:end]
                sizes = (header.is_size(s) or header.is_size(s.replace('"', "")) for s in spanned)
                if sum(sizes) > 1:
                    raise csv.Error
            yield Record(header.line + start + 1, cells)
            start = end
    except csv.Error:  # the reader's own is for a cell of over 128 KiB
        raise ValueError(
            f'line {header.line + start + 1} has a quote (") that is not closed, '
            "or a cell that is too long"
        ) from None


def _is_comment(line: str) -> bool:
    """A spreadsheet's #REF! or #N/A is a fault to report, not a remark."""
    return line.lstrip().startswith("#") and not CELL_ERROR.match(line)


def _rows(lines: Sequence[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    if separator == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    for cells in reader:
        yield reader.line_num, [cell.strip() for cell in cells]


def _cells(line: str, separator: str) -> list[str]:
    return next(_rows([line], separator))[1]


def _names(cells: Sequence[str]) -> list[str]:
    cells = [HEADER_COMMENT.sub("", cell) for cell in cells]
    return [*(RUN_NUMBER.sub("", first) for first in cells[:1]), *cells[1:]]


def _lowered(names: Sequence[str]) -> list[str]:
    return [name.lower() for name in names]
