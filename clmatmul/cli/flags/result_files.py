"""The saved results that `compare` and `report` take, and the chips to show beside them."""

import glob
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

from clmatmul.cli.flags import values
from clmatmul.cli.flags.devices import add_target_list
from clmatmul.cli.saving.output import Content, content_of
from clmatmul.cli.shell.console import note
from clmatmul.limits.theory import theoretical_profile
from clmatmul.results import Results, load
from clmatmul.results.files.folders import without_folders
from clmatmul.results.profiles import Profile
from clmatmul.results.runs import Run, runs_of

MAX_FILES = 1000
MAX_ROWS = 2_000_000
MAX_SEARCHED = 100_000  # files and folders under one folder


def add_file_arguments(parser: ArgumentParser, are_needed: bool = True) -> None:
    parser.add_argument(
        "files",
        nargs="+" if are_needed else "*",
        metavar="PATH",
        help="JSON saved by `bench`, `scorecard` or `limits`, or a folder with such files",
    )


def add_target_flag(parser: ArgumentParser) -> None:
    add_target_list(parser, "GPUs to add as columns of theoretical ceilings")


def targets_from(flags: Namespace) -> list[Profile]:
    return [theoretical_profile(chip) for chip in values.unique(flags.target)]


def list_files(paths: Sequence[str]) -> list[str]:
    return [file for _, files in _listed(paths) for file in files]


def read_runs(paths: Sequence[str], shows_folders: bool = True) -> list[Run]:
    """Raises `ValueError` with the file and the cause."""
    listed = _listed(paths)
    if sum(len(files) for _, files in listed) > MAX_FILES:
        raise ValueError(f"more than {MAX_FILES} files")
    found, rows = [], 0
    for given, files in listed:
        loaded = [(given, _load(given))] if files == [given] else _load_all(given, files)
        for path, results in loaded:
            if (rows := rows + len(results.rows)) > MAX_ROWS:
                raise ValueError(f"the files hold more than {MAX_ROWS} rows")
            found.append((path, without_folders(results)))
    names = _short_names([path for path, _ in found])
    runs = runs_of(zip(names, (results for _, results in found), strict=True))
    return [replace(run, shows_folders=shows_folders) for run in runs]


def _listed(paths: Sequence[str]) -> list[tuple[str, list[str]]]:
    """Each path, with the files in it if it is a folder, and otherwise with itself."""
    if sys.platform == "win32":  # whose shells leave wildcards to the program
        paths = [found for path in paths for found in _matches(path)]
    return [(path, _search(path) if os.path.isdir(path) else [path]) for path in paths]  # noqa: PTH112 (never raises)


def _load(path: str) -> Results:
    try:
        results = load(path)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    if not results.devices:
        raise ValueError(f"{path} has no devices")
    return results


def _search(folder: str) -> list[str]:
    """The JSON files at any depth, but none that is hidden."""

    def refuse(error: OSError) -> None:
        raise ValueError(f"cannot read {error.filename}: {error.strerror}")

    def entries() -> Iterator[Path]:
        for parent, folders, files in os.walk(folder, onerror=refuse):
            folders[:] = (name for name in folders if not name.startswith("."))
            yield from (Path(parent, name) for name in folders + files if not name.startswith("."))

    if len(found := list(islice(entries(), MAX_SEARCHED + 1))) > MAX_SEARCHED:
        raise ValueError(f"{folder} holds more than {MAX_SEARCHED} files and folders")
    return [
        str(path) for path in sorted(found) if path.suffix.lower() == ".json" and path.is_file()
    ]


def _load_all(folder: str, paths: list[str]) -> Iterator[tuple[str, Results]]:
    """Other programs' JSON is passed over, but damaged results are refused as they are by name."""
    others = []
    for path in paths:
        try:
            yield path, _load(path)
        except ValueError as error:
            if isinstance(error.__cause__, OSError) or content_of(Path(path)) is Content.RESULTS:
                raise
            others.append(path)
    if len(others) == len(paths):
        raise ValueError(f"{folder} has no results files; save them with -o FILE.json")
    for path in others:
        note(f"left out {path}: it is not a results file")


def _matches(pattern: str) -> list[str]:
    """A bracket is no wildcard on Windows."""
    return sorted(glob.glob(pattern.replace("[", "[[]"))) or [pattern]  # noqa: PTH207 (any root)


def _short_names(paths: Sequence[str]) -> list[str]:
    """Without the folders that all share."""
    whole = [Path(os.path.abspath(path)) for path in paths]  # noqa: PTH100 (links keep their names)
    levels = zip(*(path.parent.parts for path in whole), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return ["/".join(path.parts[shared:]) for path in whole]
