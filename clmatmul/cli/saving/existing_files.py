"""What is at a path that a command is about to write, and how a user's file is kept."""

import os
import re
from enum import Enum, auto
from itertools import count
from pathlib import Path

from clmatmul.cli.shell.console import note

_HEAD_BYTES = 1 << 20
# How our files of each kind start.
_SIGNATURES = {
    ".json": rb'\s*\{\s*"format":\s*\d+,\s*"date"',
    ".csv": rb"format,device_name,driver,",
    ".md": rb"\*\*.*, driver .*, \d+ compute unit.*\*\*\r?\n|Devices side by side\. Speeds and ",
    ".html": rb"(?s)<!DOCTYPE html>.{,400}'unsafe-inline'\">\s*<title>clmatmul report</title>",
    # Matplotlib's, with our fonts and without its usual metadata.
    ".svg": rb"(?s)<\?xml[^>]*>\s*<!DOCTYPE[^>]*>\s*<svg[^>]*>\s*<defs>.*'DejaVu Sans', 'Verdana'",
    ".png": rb"(?s)\x89PNG.{,100}tEXtSoftware\0clmatmul",
}
_DRY_RUN = re.compile(rb'"reason": "dry run"|,skipped,dry run,|because this is a dry run')


class Content(Enum):
    NOTHING = auto()  # no file, an empty one, or a dry run's list
    RESULTS = auto()
    FOREIGN = auto()


def content_of(path: Path) -> Content:
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES)
    except FileNotFoundError:
        return Content.NOTHING
    except OSError:
        return Content.FOREIGN
    if head and not re.match(_SIGNATURES[suffix_of(path)], head):
        return Content.FOREIGN
    return Content.RESULTS if head and not _DRY_RUN.search(head) else Content.NOTHING


def suffix_of(path: Path) -> str:
    return "." + path.name.rpartition(".")[2].lower()


def unused_name(path: Path, word: str) -> Path:
    """Such as run.old.json, then run.old2.json."""
    names = (path.with_suffix(f".{word}{n if n > 1 else ''}{path.suffix}") for n in count(1))
    return next(name for name in names if not os.path.lexists(name))


def set_aside(path: Path, why: str) -> None:
    path.rename(kept := unused_name(path, "old"))
    note(f"{path} {why}, so your version is now {kept.name}")
