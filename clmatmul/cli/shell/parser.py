"""argparse, with the behaviour that every command shares."""

import argparse
import re
from collections.abc import Sequence
from typing import Any, NoReturn

from clmatmul.cli.shell.console import Exit, complain, show, warn

LONG_FLAG = re.compile(r"--[\w-]+")
NEGATIVE = re.compile(r"-([\d.]|inf|nan|[ij]$)", re.IGNORECASE)
LIST_FLAGS = "size", "suite", "dtype", "result", "trans", "order", "strategy", "peer"


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # A script that relied on an abbreviation would break when a flag is added.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        complain(f"{message} (see `{self.prog} --help`)")
        self.exit(Exit.BAD_INPUT)

    def _print_message(self, message: str, file: object = None) -> None:
        show(message)  # the help or the version: argparse's `sys.stdout` leads to stderr


def attach_negative_values(arguments: Sequence[str]) -> list[str]:
    """Write `--alpha -1e-3` as `--alpha=-1e-3`, or argparse takes the number for a flag."""
    attached: list[str] = []
    for argument in arguments:
        flag = attached[-1] if attached else ""
        if flag == "--build-options" or (LONG_FLAG.fullmatch(flag) and NEGATIVE.match(argument)):
            attached[-1] += f"={argument}"
        else:
            attached.append(argument)
    return attached


def warn_of_repeats(arguments: Sequence[str]) -> None:
    """As usual the last one counts, which surprises those who meant both."""
    given = [argument.partition("=")[0] for argument in arguments]
    for flag in *LIST_FLAGS, "shapes":
        if given.count(f"--{flag}") > 1:
            advice = "; for several values, give one comma list" * (flag in LIST_FLAGS)
            warn(f"only the last --{flag} counts{advice}")
