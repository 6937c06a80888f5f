"""Verify and time strategies and peers."""

from argparse import ArgumentParser, Namespace

from clmatmul.bench.request import Request
from clmatmul.cli.commands.devices import chosen_devices
from clmatmul.cli.flags.bench import add_bench_flags, request_from
from clmatmul.cli.saving import output
from clmatmul.cli.saving.bench_run import BenchRun
from clmatmul.cli.saving.existing_files import Content, content_of
from clmatmul.cli.saving.provenance import empty_results
from clmatmul.cli.shell.console import Exit, checking_input, note, show
from clmatmul.core.description import Description
from clmatmul.results import Results
from clmatmul.results.files.folders import without_folders
from clmatmul.results.tables import dry_run
from clmatmul.results.tables.explain import explanation
from clmatmul.results.tables.render import as_markdown, as_text


def add_flags(parser: ArgumentParser) -> None:
    add_bench_flags(parser)
    parser.add_argument(
        "--explain",
        action="store_true",
        help="also set each row against every ceiling, with its arithmetic intensity",
    )
    parser.add_argument(
        "--dry-run", action="store_true", help="list the problems as skipped rows, and run nothing"
    )


def run(flags: Namespace) -> Exit:
    with checking_input():
        devices, descriptions = chosen_devices(flags.device)
        requests = [request_from(flags, description) for description in descriptions]
        destinations = output.plan_destinations(flags, [d.name for d in descriptions])
        for path, *_ in destinations if flags.dry_run else ():
            if content_of(path) is Content.RESULTS:
                raise ValueError(f"{path} holds measurements, which a dry run does not replace")
    if flags.dry_run:
        results = _listed(flags, descriptions, requests)
        return Exit.OK if output.deliver(results, destinations, flags.format) else Exit.FAILED

    bench = BenchRun(flags.arguments, devices, descriptions, destinations)
    tell = note if flags.format in ("csv", "json") else _show_paragraph  # keep data parseable
    try:
        with bench.delivering(flags.format):
            for index, request in enumerate(requests):
                bench.measure(index, [request])
            for index in range(len(devices)):
                bench.add_shares(index)
        if flags.explain:
            draw = as_markdown if flags.format == "markdown" else as_text
            tell(draw(explanation(without_folders(bench.results))).rstrip("\n"))
    finally:
        tell(bench.tally)
    return bench.status


def _listed(flags: Namespace, descriptions: list[Description], requests: list[Request]) -> Results:
    results = empty_results(flags.arguments, descriptions, method={})
    for index, request in enumerate(requests):
        results.rows.extend(dry_run.row_of(each, index, request.cache) for each in request.problems)
    return results


def _show_paragraph(text: str) -> None:
    show(f"\n{text}\n")
