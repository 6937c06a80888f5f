"""Measure a device in one standard run, and show it beside the reference devices."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path

from clmatmul.bench import scorecard as standard
from clmatmul.bench.request import Request
from clmatmul.cli.flags.devices import add_device_flag, chosen_devices
from clmatmul.cli.flags.kernels import add_guessed_flag
from clmatmul.cli.flags.result_files import add_target_flag, targets_from
from clmatmul.cli.saving import output
from clmatmul.cli.saving.bench_run import BenchRun
from clmatmul.cli.saving.output import add_output_flags, suffix_of
from clmatmul.cli.shell.console import Exit, checking_input, note, warn
from clmatmul.core.description import Description
from clmatmul.results import formats_with
from clmatmul.results.labels import short_name
from clmatmul.results.profiles import MAIN_CEILINGS
from clmatmul.results.references import references
from clmatmul.results.tables.by_device import scorecard


def add_flags(parser: ArgumentParser) -> None:
    parser.epilog = "Unless -o names a .json file, the run is saved as scorecard-DEVICE.json."
    add_device_flag(parser)
    add_target_flag(parser)
    add_guessed_flag(parser)
    add_output_flags(parser)


def run(flags: Namespace) -> Exit:
    with ExitStack() as stack:
        with checking_input():
            devices, descriptions = chosen_devices(flags.device)
            destinations = output.plan_destinations(flags, descriptions)
            if all(suffix_of(each.path) != ".json" for each in destinations):
                for index, description in enumerate(descriptions):
                    path = stack.enter_context(_new_file(description))
                    destinations.append(output.Destination(path, [index], draft=path))
        from clmatmul.bench import first_run

        bursts, sustained = (
            partial(each, guessed=flags.guessed) for each in (standard.bursts, standard.sustained)
        )
        for device, facts in zip(devices, descriptions, strict=True):
            first_run.prepare(device, facts, bursts(facts) + sustained(facts), warn, note)
        tables = partial(scorecard, references=references(warn), targets=targets_from(flags))
        bench = BenchRun(flags, devices, descriptions, destinations, formats_with(tables))
        try:
            with bench:
                for index, description in enumerate(descriptions):
                    note(f"measuring {short_name(vars(description))}; this takes a minute or two")
                    _measure(bench, index, bursts(description), sustained(description))
        finally:
            note(bench.tally)
    return bench.status


def _measure(bench: BenchRun, index: int, bursts: list[Request], sustained: list[Request]) -> None:
    # The ceilings come before the heat, which would lower them and so flatter every share.
    works = bench.measure(index, bursts, is_last=False)
    bench.add_shares(index, also=MAIN_CEILINGS if works else ())
    if works:
        bench.measure(index, sustained)
        bench.add_shares(index, also=MAIN_CEILINGS)


@contextmanager
def _new_file(device: Description) -> Iterator[Path]:
    """Created at once, so that another scorecard in this folder cannot take the same name."""
    stem = f"scorecard-{output.file_name_part(short_name(vars(device)))}"
    for number in count(1):
        path = Path(f"{stem}-{number}.json" if number > 1 else f"{stem}.json")
        try:
            path.touch(exist_ok=False)
            break
        except FileExistsError:
            continue
        except OSError as error:
            raise ValueError(
                f"cannot save to {path}: {error.strerror}; name another place with -o FILE.json"
            ) from error
    try:
        yield path
    finally:
        with suppress(OSError):
            if not path.stat().st_size:
                path.unlink()
