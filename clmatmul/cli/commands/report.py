"""Draw saved results as one self-contained page of plots and tables."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from clmatmul.cli.flags.result_files import add_file_arguments, list_files, read_runs
from clmatmul.cli.saving import output
from clmatmul.cli.saving.output import suffix_of
from clmatmul.cli.shell.console import BadInput, Exit, checking_input, note
from clmatmul.results.plots.selection import omissions

PLACEHOLDER = "{plot}"


def add_flags(parser: ArgumentParser) -> None:
    add_file_arguments(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=_parse_output,
        action="append",
        required=True,
        metavar="FILE",
        help=f"the page as .html, or its first plot as .svg or .png; {PLACEHOLDER} in the name "
        "saves every plot; repeatable",
    )


def run(flags: Namespace) -> Exit:
    with checking_input():
        inputs = list_files(flags.files)
        for path in flags.output:
            output.check_writable(path, inputs)
        runs = read_runs(flags.files, shows_folders=False)

    from clmatmul.results.plots import report  # matplotlib takes a second to import

    sections = report.plots(runs)
    plots = report.in_order_of_saving(sections)
    if not plots and any(suffix_of(path) != ".html" for path in flags.output):
        raise BadInput("there is nothing to plot: no ok row, and no bandwidth staircase")
    for omission in omissions(runs):
        note(omission)
    files: dict[Path, str | bytes] = {}
    for path in flags.output:
        if (suffix := suffix_of(path)) == ".html":
            files[path] = report.page(runs, sections)
            continue
        for plot in plots if PLACEHOLDER in path.name else plots[:1]:
            name = path.name.replace(PLACEHOLDER, plot.name)
            files[path.with_name(name)] = plot.saved(suffix[1:])
    with checking_input():  # again, since only now are the plots' names known
        for path in files:
            output.check_writable(path, inputs)
    saved = [output.write(path, content) for path, content in files.items()]
    return Exit.OK if all(saved) else Exit.FAILED


def _parse_output(text: str) -> Path:
    path = output.from_home(text)
    if not path.name.lower().endswith((".html", ".svg", ".png")):
        raise ArgumentTypeError(f"{text!r} must end in .html, .svg or .png")
    name = path.name if suffix_of(path) == ".html" else path.name.replace(PLACEHOLDER, "")
    if re.search("[{}]", str(path.parent / name)):
        raise ArgumentTypeError(f"{text!r} may have only {PLACEHOLDER}, in a plot's own name")
    return path
