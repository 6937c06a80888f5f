"""`--output`: where results are saved, and how a user's file at that path is kept."""

import os
import re
import socket
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import Enum, auto
from itertools import count
from pathlib import Path
from typing import NamedTuple

from clmatmul.cli.flags import values
from clmatmul.cli.saving.provenance import input_files
from clmatmul.cli.shell.console import complain, note
from clmatmul.cli.shell.signals import uninterrupted
from clmatmul.core.description import Description
from clmatmul.results import FORMATS, SUFFIXES, Formats, Results
from clmatmul.results.runs import is_unfinished
from clmatmul.store import files as storage

_HEAD_BYTES = 1 << 20
# How our files of each kind start.
_SIGNATURES = {
    ".json": rb'\s*\{\s*"format":\s*\d+,\s*"(date|kernels)"',
    ".csv": rb"format,device_name,driver,",
    ".md": rb"\*\*.*, driver .*, \d+ compute unit.*\*\*\r?\n|Devices side by side\. Speeds and "
    rb"|Memory accesses of ",
    ".html": rb"(?s)<!DOCTYPE html>.{,400}'unsafe-inline'\">\s*<title>clmatmul \w+</title>",
    # Matplotlib's, with our fonts and without its usual metadata.
    ".svg": rb"(?s)<\?xml[^>]*>\s*<!DOCTYPE[^>]*>\s*<svg[^>]*>\s*<defs>.*'DejaVu Sans', 'Verdana'",
    ".png": rb"(?s)\x89PNG.{,100}tEXtSoftware\0clmatmul",
}
_DRY_RUN = re.compile(rb'"reason": "dry run"|,skipped,dry run,|because this is a dry run')


class Destination(NamedTuple):
    path: Path
    devices: list[int]  # whose rows it gets
    draft: Path  # for an unfinished run: `path` itself, unless that holds something to lose


PLACEHOLDER = re.compile(r"\{(host|device)\}", re.IGNORECASE)
MAX_NAME_PART = 80


def add_output_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    values.add_choice(group, "--format", FORMATS)
    group.add_argument(
        "-o",
        "--output",
        type=_parse_pattern,
        action="append",
        default=[],
        metavar="FILE",
        help=f"also save as {', '.join(SUFFIXES)}; {{host}} and {{device}} expand; repeatable",
    )


def _parse_pattern(text: str) -> str:
    if not text.lower().endswith(tuple(SUFFIXES)):
        raise ArgumentTypeError(f"{text!r} must end in one of {', '.join(SUFFIXES)}")
    if re.search("[{}]", PLACEHOLDER.sub("", text)):
        raise ArgumentTypeError(f"{text!r} may have only the placeholders {{host}} and {{device}}")
    return text


def plan_destinations(flags: Namespace, descriptions: Sequence[Description]) -> list[Destination]:
    """Devices whose paths come out the same share a file, so that none overwrites another."""
    devices = defaultdict(set)
    for pattern in flags.output:
        for index, device in enumerate(descriptions):
            devices[path := _expand(pattern, device.name)].add(index)
            if PLACEHOLDER.search(pattern):  # in a plain path, a missing folder is likelier a typo
                with suppress(OSError):  # the check below names the trouble
                    path.parent.mkdir(parents=True, exist_ok=True)
    destinations = []
    for path, indices in devices.items():
        check_writable(path, input_files(flags.arguments))
        draft = path if content_of(path) is Content.NOTHING else unused_name(path, "unfinished")
        destinations.append(Destination(path, sorted(indices), draft))
    return destinations


def save(results: Results, destinations: Iterable[Destination], formats: Formats) -> bool:
    """Try every file, and return whether all went well."""
    all_saved = True
    with uninterrupted():
        for path, devices, draft in destinations:
            if not has_content(part := results.of_devices(devices)):
                note(f"nothing to save to {path}")
                continue
            target = draft if any(map(is_unfinished, part.devices)) else path
            saved = write(target, formats[format_of(path)](part))
            if target != path:
                note(f"{path} is not changed, because this run is unfinished")
            elif saved and draft != path:
                with suppress(OSError):
                    draft.unlink()
            all_saved &= saved
    return all_saved


def format_of(path: Path) -> str:
    return SUFFIXES[suffix_of(path)]


def has_content(results: Results) -> bool:
    return bool(results.rows) or any(device.get("ceilings") for device in results.devices)


def write(path: Path, content: str | bytes) -> bool:
    """Says how it went, and returns whether it went well."""
    try:
        if content_of(path) is Content.FOREIGN:
            set_aside(path, "was not written by clmatmul")
        storage.write_atomically(path, content)
    except OSError as error:
        complain(f"cannot save to {path}: {error.strerror}")
        return False
    note(f"saved {path}")
    return True


def check_writable(path: Path, inputs: Iterable[str]) -> None:
    try:
        storage.check_writable(path)
    except OSError as error:
        raise ValueError(f"cannot save to {path}: {error.strerror}") from error
    for each in inputs:
        if path.exists() and Path(each).exists() and path.samefile(each):
            raise ValueError(f"cannot save to {path}: it is this command's input, {each}")


def from_home(path: str) -> Path:
    """The shell leaves ~ alone inside the quotes that people put around placeholders."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises on an unknown ~user)


def _expand(pattern: str, device_name: str) -> Path:
    names = {"host": socket.gethostname(), "device": device_name}
    path = PLACEHOLDER.sub(lambda found: file_name_part(names[found[1].lower()]), pattern)
    return from_home(path)


def file_name_part(name: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", name.lower()))[:MAX_NAME_PART] or "unnamed"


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
