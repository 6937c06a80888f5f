"""`--output`: where results are saved."""

import os
import re
import socket
from argparse import ArgumentTypeError, Namespace
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from clmatmul.cli.saving.existing_files import (
    Content,
    content_of,
    set_aside,
    suffix_of,
    unused_name,
)
from clmatmul.cli.saving.provenance import input_files
from clmatmul.cli.shell.console import complain, note, show
from clmatmul.cli.shell.signals import uninterrupted
from clmatmul.results import FORMATS, SUFFIXES, Results
from clmatmul.results.files.folders import without_folders
from clmatmul.results.runs import is_unfinished
from clmatmul.store import files as storage


class Destination(NamedTuple):
    path: Path
    devices: list[int]  # whose rows it gets
    draft: Path  # for an unfinished run: `path` itself, unless that holds something to lose


Writer = Callable[[Results], str]
Writers = Mapping[str, Writer]

PLACEHOLDER = re.compile(r"\{(host|device)\}", re.IGNORECASE)
MAX_NAME_PART = 80


def parse_pattern(text: str) -> str:
    if not text.lower().endswith(tuple(SUFFIXES)):
        raise ArgumentTypeError(f"{text!r} must end in one of {', '.join(SUFFIXES)}")
    if re.search("[{}]", PLACEHOLDER.sub("", text)):
        raise ArgumentTypeError(f"{text!r} may have only the placeholders {{host}} and {{device}}")
    return text


def plan_destinations(flags: Namespace, device_names: Sequence[str]) -> list[Destination]:
    """Devices whose paths come out the same share a file, so that none overwrites another."""
    devices = defaultdict(set)
    for pattern in flags.output:
        for index, name in enumerate(device_names):
            devices[path := _expand(pattern, name)].add(index)
            if PLACEHOLDER.search(pattern):  # in a plain path, a missing folder is likelier a typo
                with suppress(OSError):  # the check below names the trouble
                    path.parent.mkdir(parents=True, exist_ok=True)
    destinations = []
    for path, indices in devices.items():
        check_writable(path, input_files(flags.arguments))
        draft = path if content_of(path) is Content.NOTHING else unused_name(path, "unfinished")
        destinations.append(Destination(path, sorted(indices), draft))
    return destinations


def deliver(
    results: Results,
    destinations: Iterable[Destination],
    format: str,
    formats: Writers = FORMATS,
    suffixes: Writers = SUFFIXES,
) -> bool:
    """Saves and prints, and returns whether saving went well."""
    results = without_folders(results)
    try:  # saving comes first, because printing can block on a pager
        return _save(results, destinations, suffixes)
    finally:
        show(formats[format](results))


def _save(results: Results, destinations: Iterable[Destination], suffixes: Writers) -> bool:
    """Try every file, and return whether all went well."""
    all_saved = True
    with uninterrupted():
        for path, devices, draft in destinations:
            if not has_content(part := results.of_devices(devices)):
                note(f"nothing to save to {path}")
                continue
            target = draft if any(map(is_unfinished, part.devices)) else path
            saved = write(target, suffixes[suffix_of(path)](part))
            if target != path:
                note(f"{path} is not changed, because this run is unfinished")
            elif saved and draft != path:
                with suppress(OSError):
                    draft.unlink()
            all_saved &= saved
    return all_saved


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
