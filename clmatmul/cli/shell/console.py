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

from clmatmul.core.errors import Error

BY_SIGNAL = 128  # plus its number, as shells report it

STDIN, STDOUT, STDERR = range(3)

_results: TextIO | None = None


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
    stream = _results or sys.stdout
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


def take_over_streams() -> None:
    """Sends to stderr whatever else prints: a kernel's printf, a driver, a template.

    It lasts as long as the process, because drivers also print as it exits.
    """
    global _results  # noqa: PLW0603 (descriptors are the whole process's)
    for descriptor in STDIN, STDOUT, STDERR:
        _fill_if_closed(descriptor)
    sys.stderr = sys.stderr or _open(os.open(os.devnull, os.O_WRONLY), "utf-8")
    if sys.stdout is None:
        _results = _open(os.open(os.devnull, os.O_WRONLY), "utf-8")
    elif _descriptor_of(sys.stdout) == STDOUT:
        sys.stdout.flush()
        _results = _open(os.dup(STDOUT), sys.stdout.encoding)
        os.dup2(STDERR, STDOUT)
    else:  # a caller captures it
        return
    sys.stdout = sys.stderr


def _fill_if_closed(descriptor: int) -> None:
    """Or the next file to be opened would get the number, and with it all that is printed."""
    try:
        os.fstat(descriptor)
    except OSError:
        os.set_inheritable(os.open(os.devnull, os.O_RDWR), True)  # the lowest free number


def _descriptor_of(stream: TextIO) -> int | None:
    try:
        return stream.fileno()
    except (OSError, ValueError):
        return None


def _open(descriptor: int, encoding: str) -> TextIO:
    return open(descriptor, "w", encoding=encoding, errors="replace", closefd=False)
