"""The command line. Commands import OpenCL late, so that help and bad flags answer at once."""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from clmatmul import __version__
from clmatmul.cli.shell import console
from clmatmul.cli.shell.console import BY_SIGNAL, BadInput, Exit, complain, note, warn
from clmatmul.cli.shell.parser import Parser, attach_negative_values, warn_of_repeats
from clmatmul.cli.shell.signals import stopping_on_signals
from clmatmul.core.errors import Error, NoDevice

_NAMES = "devices bench explain scorecard limits kernel samples tune compare report"
COMMANDS = {name: import_module(f"clmatmul.cli.commands.{name}") for name in _NAMES.split()}


def main(argv: Sequence[str] | None = None) -> int:
    """Without `argv` this is the process's program, and its standard streams are ours."""
    if argv is None:
        console.take_over_streams()
    with stopping_on_signals() as stop, warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: warn(message)
        try:
            status = _run(attach_negative_values(sys.argv[1:] if argv is None else argv))
        except Error as error:
            complain(str(error))
            status = Exit.BAD_INPUT if isinstance(error, BadInput | NoDevice) else Exit.FAILED
        except KeyboardInterrupt:
            note("interrupted")
            status = Exit.INTERRUPTED
    return BY_SIGNAL + stop.number if stop.number else int(status)


def _run(arguments: list[str]) -> Exit:
    try:
        flags, unknown = _parser().parse_known_args(arguments)
        if unknown:  # argparse would point to the help that lists only the commands
            command = Parser(prog=f"clmatmul {flags.command}")
            command.error(f"unrecognized arguments: {' '.join(unknown)}")
    except SystemExit as stop:  # argparse has printed the help or the mistake
        return Exit.BAD_INPUT if stop.code else Exit.OK
    flags.arguments = arguments
    warn_of_repeats(arguments)
    return Exit(COMMANDS[flags.command].run(flags))


def _parser() -> Parser:
    parser = Parser(prog="clmatmul", description="Matrix multiplication benchmarks in OpenCL.")
    parser.add_argument("--version", action="version", version=f"clmatmul {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in COMMANDS.items():
        module.add_flags(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    return parser
