"""What a results file records about the run that made it."""

import os
import platform
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import datetime, timezone
from importlib.metadata import version
from pathlib import Path

from clmatmul import __version__
from clmatmul.cli.shell.parser import Parser
from clmatmul.core.description import Description
from clmatmul.results import Results

INPUT_FILE_FLAGS = "--shapes", "--template", "--kernel"


def empty_results(
    arguments: Sequence[str], descriptions: Iterable[Description], method: dict[str, str]
) -> Results:
    return Results(
        date=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        versions={
            "clmatmul": __version__,
            "python": platform.python_version(),
            "pyopencl": version("pyopencl"),
            "numpy": version("numpy"),
        },
        arguments=_without_paths(arguments),
        build_options=os.environ.get("PYOPENCL_BUILD_OPTIONS", ""),
        method=method,
        devices=[asdict(description) for description in descriptions],
        rows=[],
    )


def input_files(arguments: Sequence[str]) -> list[str]:
    return [path for _, path in _split_off_files(arguments)[1]]


def _without_paths(arguments: Sequence[str]) -> list[str]:
    """These are known to be paths, whatever they look like."""
    others, inputs = _split_off_files(arguments)
    return others + [word for flag, path in inputs for word in (flag, Path(path).name)]


def _split_off_files(arguments: Sequence[str]) -> tuple[list[str], list[tuple[str, str]]]:
    """The arguments that name no file, and each input file after its flag."""
    paths = Parser(add_help=False)
    paths.add_argument("-o", "--output")
    for flag in INPUT_FILE_FLAGS:
        paths.add_argument(flag, dest=flag, action="append", default=[])
    found, others = paths.parse_known_args(arguments)
    return others, [(flag, path) for flag in INPUT_FILE_FLAGS for path in getattr(found, flag)]
