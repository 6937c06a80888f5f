"""Headings, paragraphs and blocks of cells, and how they are drawn as text or as Markdown."""

import re
import textwrap
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from tabulate import tabulate

from clmatmul.core.ceilings import Ceiling
from clmatmul.core.records import Row
from clmatmul.results.labels import one_line

WIDTH = 120
COLUMN_GAP = 2
NOTE_MARK_WIDTH = len("(99999)")
NAME_WIDTH = 28  # a name up to this long is the last thing to become a note

T = TypeVar("T")

# An underscore inside a word, as in tile_m, is already plain text.
MARKUP = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+-](?=.*\s)")


@dataclass
class Column:
    heading: tuple[str, str]  # two lines
    cells: list[str]
    align: Literal["left", "right"] = "right"

    @property
    def width(self) -> int:
        return max(map(len, (*self.heading, *self.cells)))


@dataclass
class Block:
    title: str
    columns: list[Column] = field(default_factory=list)
    notes: dict[str, str] = field(default_factory=dict)  # each text, and the mark that cites it
    footer: int = 0  # how many of the last lines sum up the others

    @property
    def lines(self) -> list[tuple[str, ...]]:
        return list(zip(*(column.cells for column in self.columns), strict=True))

    @property
    def width(self) -> int:
        return width_of(self.columns)

    def cite(self, text: str) -> str:
        return self.notes.setdefault(one_line(text), f"({len(self.notes) + 1})")

    def status(self, of: Row | Ceiling) -> str:
        return f"{of.status} {self.cite(of.reason)}" if of.reason else of.status

    def shorten(self, column: Column, room: int) -> None:
        """Cells longer than `room` become notes."""
        column.cells = [cell if len(cell) <= room else self.cite(cell) for cell in column.cells]

    def fit(self, *columns: Column) -> None:
        """Shortens these columns, in this order, as far as the page's width demands."""
        for least in NAME_WIDTH, NOTE_MARK_WIDTH:
            for column in columns:
                self.shorten(column, max(column.width + WIDTH - self.width, least))


@dataclass(frozen=True)
class Heading:
    text: str


Part = Heading | Block | str


def width_of(columns: Iterable[Column]) -> int:
    return sum(column.width + COLUMN_GAP for column in columns) - COLUMN_GAP


def columns_of(headings: Sequence[str], lines: Iterable[Sequence[str]], left: int) -> list[Column]:
    """The first `left` hold text, and the rest figures. A heading may have a line break."""
    columns = []
    for place, (heading, *cells) in enumerate(zip(headings, *lines, strict=True)):
        top, _, bottom = heading.rpartition("\n")
        columns.append(Column((top, bottom), cells, "left" if place < left else "right"))
    return columns


def listing(
    title: str, headings: Sequence[str], lines: Iterable[Sequence[str]], left: int
) -> Block:
    block = Block(title, columns_of(headings, lines, left))
    block.fit(*reversed(block.columns[:left]))
    return block


def split_to_fit(items: Sequence[T], make: Callable[[Sequence[T]], Block]) -> Iterator[Block]:
    """Blocks with a column for each item, as many to a block as the page's width allows."""
    count = min(len(items), WIDTH // (NOTE_MARK_WIDTH + COLUMN_GAP))
    while items:
        block = make(items[:count])
        if block.width > WIDTH and count > 1:
            count = min(count, len(items), count * WIDTH // block.width + 2) - 1 or 1
        else:
            yield block
            items = items[count:]


def as_text(parts: Iterable[Part]) -> str:
    return "\n\n".join(map(_text, parts)) + "\n"


def _text(part: Part) -> str:
    if not isinstance(part, Block):
        return _fill(part.text if isinstance(part, Heading) else part)
    notes = (_fill(f"{mark} {text}", len(mark) + 1) for text, mark in part.notes.items())
    return "\n".join([_fill(part.title), *_grid(part), *notes])


def _grid(block: Block) -> list[str]:
    widths = [column.width for column in block.columns]
    pattern = (" " * COLUMN_GAP).join(
        f"{{:{'<' if column.align == 'left' else '>'}{width}}}"
        for column, width in zip(block.columns, widths, strict=True)
    )
    rule = ["-" * width for width in widths]
    headings = filter(any, zip(*(column.heading for column in block.columns), strict=True))
    body = block.lines
    end = len(body) - block.footer
    lines = [rule, *headings, rule, *body[:end], rule]
    if block.footer:
        lines += [*body[end:], rule]
    return [pattern.format(*line).rstrip() for line in lines]


def _fill(text: str, indent: int = 0) -> str:
    return textwrap.fill(text, WIDTH, subsequent_indent=" " * indent, break_on_hyphens=False)


def as_markdown(parts: Iterable[Part]) -> str:
    return "\n\n".join(map(_markdown, parts)) + "\n"


def _markdown(part: Part) -> str:
    if not isinstance(part, Block):
        return f"**{escape(part.text)}**" if isinstance(part, Heading) else escape(part)
    grid = tabulate(
        [[escape(cell) for cell in line] for line in part.lines],
        headers=[escape(" ".join(column.heading).strip()) for column in part.columns],
        tablefmt="pipe",
        colalign=[column.align for column in part.columns],
        disable_numparse=True,
    )
    notes = (f"{mark} {escape(text)}" for text, mark in part.notes.items())
    return "\n\n".join([escape(part.title), grid, *notes])


def escape(text: str) -> str:
    return MARKUP.sub(r"\\\g<0>", text)
