"""Measure the ceilings: arithmetic, local memory, texture, caches, DRAM and transfers."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from clmatmul.cli.commands.devices import add_device_flag, chosen_devices
from clmatmul.cli.flags import values
from clmatmul.cli.flags.bench import add_output_flags
from clmatmul.cli.saving import output
from clmatmul.cli.saving.checkpoints import Checkpoints
from clmatmul.cli.saving.provenance import empty_results
from clmatmul.cli.shell.console import Exit, checking_input, note, progress_bar
from clmatmul.results import to_json
from clmatmul.results.files.csv_format import ceilings_to_csv
from clmatmul.results.tables.ceilings import ceiling_tables
from clmatmul.results.tables.render import as_markdown, as_text

if TYPE_CHECKING:
    import pyopencl as cl

CLOCKS_MHZ = (10, 20_000)
FORMATS = {
    "table": lambda results: as_text(ceiling_tables(results)),
    "markdown": lambda results: as_markdown(ceiling_tables(results)),
    "csv": ceilings_to_csv,
    "json": to_json,
}
SUFFIXES = {".json": to_json, ".csv": ceilings_to_csv, ".md": FORMATS["markdown"]}


def add_flags(parser: ArgumentParser) -> None:
    add_device_flag(parser)
    parser.add_argument(
        "--clock",
        type=_parse_clock,
        metavar="MHZ",
        help="the clock behind the theoretical and per-clock figures (default: the driver's)",
    )
    add_output_flags(parser)


def run(flags: Namespace) -> Exit:
    from clmatmul.limits.measure import METHOD

    with checking_input():
        devices, descriptions = chosen_devices(flags.device)
        destinations = output.plan_destinations(flags, [d.name for d in descriptions])

    results = empty_results(flags.arguments, descriptions, METHOD)
    checkpoints = Checkpoints(results, destinations, SUFFIXES)
    passed = []
    try:
        for device, entry in zip(devices, results.devices, strict=True):
            passed.append(_measure(device, flags.clock, entry, checkpoints))
    finally:  # Ctrl-C keeps the ceilings so far
        results = results.unfinished_but_for(range(len(passed)))
        saved = output.deliver(results, destinations, flags.format, FORMATS, SUFFIXES)
    return Exit.OK if all(passed) and saved else Exit.FAILED


def _measure(
    device: cl.Device, clock_mhz: float | None, entry: dict[str, Any], checkpoints: Checkpoints
) -> bool:
    """Puts the ceilings in the device's entry, and returns whether no probe failed."""
    from clmatmul.limits.measure import Microbenchmarks
    from clmatmul.limits.theory import with_theory
    from clmatmul.measure.timer import checked_timer
    from clmatmul.store.ceilings import CeilingStore

    benchmarks, ceilings = Microbenchmarks(device), []
    entry["ceilings"] = []
    try:
        with progress_bar(len(benchmarks.keys)) as start_step:
            benchmarks.build(benchmarks.keys)
            for key in benchmarks.keys:
                start_step(str(key))
                ceilings.append(benchmarks.measure(key))
                completed = with_theory(ceilings[-1], benchmarks.description, clock_mhz)
                entry["ceilings"].append(asdict(completed))
                checkpoints.update()
    finally:
        timer = checked_timer(device)
        if timer.tick_ns != 1:
            entry["warnings"] = timer.remarks
        CeilingStore(benchmarks.description, note, timer.tick_ns).update(ceilings)
    return all(ceiling.status != "failed" for ceiling in ceilings)


def _parse_clock(text: str) -> float:
    low, high = CLOCKS_MHZ
    if not low <= (clock := values.scalar(text)) <= high:
        raise ArgumentTypeError(f"{text!r} is not a clock in MHz, from {low} to {high}")
    return clock
