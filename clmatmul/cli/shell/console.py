"""What a command tells the shell: results on stdout, all else on stderr, and an exit status."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from itertools import count
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from clmatmul.cli.shell.streams import results_stream
from clmatmul.core.errors import Error

BY_SIGNAL = 128  # plus its number, as shells report it


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_INPUT = 2
    INTERRUPTED = 130


class BadInput(Error):
    """A flag or a file cannot be used."""


@contextmanager
def checking_input(*others: type[Exception]) -> Iterator[None]:
    """A `ValueError` inside, or one of `others`, is the user's mistake and not a bug."""
    mistakes: tuple[type[Exception], ...] = ValueError, *others
    try:
        yield
    except mistakes as error:
        raise BadInput(str(error)) from error


def show(text: str) -> None:
    stream = results_stream()
    encoding = stream.encoding or "utf-8"  # which may lack a letter of a file's name
    try:
        print(text.encode(encoding, "replace").decode(encoding), end="", file=stream, flush=True)
    except OSError as error:
        _silence(stream)
        # `| head` has merely seen enough. Windows reports that as EINVAL.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise Error(f"cannot print the results: {error.strerror}") from error


def note(message: str) -> None:
    try:
        tqdm.write(message, file=sys.stderr)
    except OSError:  # a message that nobody reads must not end a run
        _silence(sys.stderr)


def warn(message: object) -> None:
    note(f"clmatmul: warning: {message}")


def complain(message: str) -> None:
    note(f"clmatmul: error: {message}")


@contextmanager
def progress_bar(steps: int) -> Iterator[Callable[[str], None]]:
    """Yield a function to call with each step's label as it starts. Draws on terminals only."""
    finished = count()
    with tqdm(total=steps, unit="problem", leave=False, disable=None) as bar:

        def start_step(label: str) -> None:
            bar.update(next(finished) - bar.n)
            bar.set_description(label)

        yield start_step


def _silence(stream: TextIO) -> None:
    """Python flushes once more as it exits, and would report the same failure then."""
    with Path(os.devnull).open("w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
