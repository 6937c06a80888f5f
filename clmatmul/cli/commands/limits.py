"""Measure the ceilings: arithmetic, local memory, texture, caches, DRAM and transfers."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from clmatmul.cli.flags import values
from clmatmul.cli.flags.devices import add_device_flag, chosen_devices
from clmatmul.cli.saving import output
from clmatmul.cli.saving.output import add_output_flags
from clmatmul.cli.saving.provenance import empty_results
from clmatmul.cli.saving.recording import Recorder
from clmatmul.cli.shell.console import Exit, checking_input, note, progress_bar
from clmatmul.results import formats_with
from clmatmul.results.files.csv_format import ceilings_to_csv
from clmatmul.results.tables.ceilings import ceiling_tables

if TYPE_CHECKING:
    import pyopencl as cl

FORMATS = formats_with(ceiling_tables, ceilings_to_csv)


def add_flags(parser: ArgumentParser) -> None:
    add_device_flag(parser)
    parser.add_argument(
        "--clock",
        type=values.number_in(10, 20_000, "a clock in MHz, from {} to {}"),
        metavar="MHZ",
        help="the clock behind the theoretical and per-clock figures (default: the driver's)",
    )
    add_output_flags(parser)


def run(flags: Namespace) -> Exit:
    from clmatmul.limits.measure import METHOD

    with checking_input():
        devices, descriptions = chosen_devices(flags.device)
        destinations = output.plan_destinations(flags, descriptions)

    results = empty_results(flags.arguments, descriptions, METHOD)
    passed = True
    with Recorder(results, destinations, FORMATS, flags.format) as recorder:
        for index, device in enumerate(devices):
            passed &= _measure(device, flags.clock, results.devices[index], recorder)
            recorder.finished.add(index)
    return Exit.OK if passed and recorder.is_saved else Exit.FAILED


def _measure(
    device: cl.Device, clock_mhz: float | None, entry: dict[str, Any], recorder: Recorder
) -> bool:
    """Puts the ceilings in the device's entry, and returns whether no probe failed."""
    from clmatmul.limits.measure import Microbenchmarks
    from clmatmul.limits.stored import CeilingStore
    from clmatmul.limits.theory import with_theory
    from clmatmul.measure.timer import checked_timer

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
                recorder.checkpoint()
    finally:
        timer = checked_timer(device)
        if timer.tick_ns != 1:
            entry["warnings"] = timer.remarks
        CeilingStore(benchmarks.description, note, timer.tick_ns).update(ceilings)
    return all(ceiling.status != "failed" for ceiling in ceilings)
