"""Keeps stdout for the results alone, and makes closed standard streams harmless."""

import os
import sys
from typing import TextIO

STDIN, STDOUT, STDERR = range(3)

_results: TextIO | None = None


def results_stream() -> TextIO:
    return _results or sys.stdout


def take_over() -> None:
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
