"""Put saved results side by side, or check a run against an earlier one."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from dataclasses import replace

from clmatmul.cli.flags import result_files, values
from clmatmul.cli.shell.console import Exit, checking_input, note, show
from clmatmul.results import Results
from clmatmul.results.comparison.changes import RegressionCheck, compares_only_devices
from clmatmul.results.comparison.findings import comparison, comparison_csv
from clmatmul.results.comparison.provenance import marks
from clmatmul.results.files.csv_format import ceilings_to_csv
from clmatmul.results.profiles import profiles_of
from clmatmul.results.runs import Run
from clmatmul.results.tables.bench import bench_tables
from clmatmul.results.tables.blocks import Part, as_markdown, as_text
from clmatmul.results.tables.by_device import by_device
from clmatmul.results.tables.ceilings import ceiling_tables
from clmatmul.results.tables.explain import explanation

FORMATS = "table", "markdown", "csv"
MAX_LISTED = 20
MERGED = "The runs of each device are merged. For all rows, or before and after, give fewer files."


def add_flags(parser: ArgumentParser) -> None:
    result_files.add_file_arguments(parser, are_needed=False)
    parser.add_argument(
        "--by-device",
        action="store_true",
        help="merge the runs of each device, and show its standard figures in one column",
    )
    result_files.add_target_flag(parser)
    parser.add_argument(
        "--explain",
        action="store_true",
        help="also set each row against every ceiling, with its arithmetic intensity",
    )
    parser.add_argument(
        "--fail-slower",
        type=values.number_in(0, 100, "a percentage from {} to {}", unit="%"),
        metavar="PERCENT",
        help="exit 1 if a row lost more than this much of its speed since its device's first "
        "file, or was ok and no longer is",
    )
    values.add_choice(parser, "--format", FORMATS)


def run(flags: Namespace) -> Exit:
    with checking_input():
        if flags.target and (not flags.by_device or flags.format == "csv"):
            raise ValueError("--target needs --by-device, as a table or Markdown")
        if not flags.files and (not flags.target or flags.explain or flags.fail_slower is not None):
            raise ValueError("give the PATH of some results; only --by-device --target needs none")
        runs = result_files.read_runs(flags.files, shows_folders=flags.format == "table")
        check = None if flags.fail_slower is None else RegressionCheck(runs, flags.fail_slower)
    draw = as_markdown if flags.format == "markdown" else as_text
    show(_csv(runs) if flags.format == "csv" else draw(_parts(runs, flags)))
    if flags.explain:
        text = draw(explanation(_together(runs)))
        if flags.format == "csv":  # keep the data parseable
            note(text.rstrip("\n"))
        else:
            show(f"\n{text}")
    return Exit.OK if check is None or _passes(check, flags.fail_slower) else Exit.FAILED


def _csv(runs: Sequence[Run]) -> str:
    if all(run.is_from_limits for run in runs):
        return ceilings_to_csv(Results(devices=[run.device for run in runs], rows=[]))
    return comparison_csv(runs)


def _parts(runs: Sequence[Run], flags: Namespace) -> Iterable[Part]:
    """A lone run gets the tables of `bench` or `limits`."""
    if flags.by_device:
        return by_device([*profiles_of(runs), *result_files.targets_from(flags)])
    if flags.fail_slower is None and compares_only_devices(runs):
        profiles = profiles_of(runs)
        return [*by_device(profiles), *[MERGED] * (len(profiles) < len(runs))]
    if len(runs) > 1:
        return comparison(runs)
    return (ceiling_tables if runs[0].is_from_limits else bench_tables)(_together(runs))


def _together(runs: Sequence[Run]) -> Results:
    """Several runs may be of one device, so each is named by its number and file."""
    devices = [
        run.device | {"name": f"{run.title} ({run.file})"} if len(runs) > 1 else run.device
        for run in runs
    ]
    rows = [replace(row, device=index) for index, run in enumerate(runs) for row in run.rows]
    return Results(devices=devices, rows=rows)


def _passes(check: RegressionCheck, percent: float) -> bool:
    regressions = list(check.regressions())
    for regression in regressions[:MAX_LISTED]:
        note(f"regression: {regression}")
    if check.too_noisy:
        note(f"warning: rows over {percent:g}% slower, but within their spread: {check.too_noisy}")
    if check.unchecked:
        note(f"warning: runs with no other to be checked against: {marks(check.unchecked)}")
    outcome = "failed" if regressions else "passed"
    note(
        f"--fail-slower {percent:g} {outcome}: "
        f"rows checked {check.checked}, regressions {len(regressions)}"
    )
    return not regressions
