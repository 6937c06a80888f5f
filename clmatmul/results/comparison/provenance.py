"""Where each run came from, and what differs between runs besides their figures."""

import shlex
from collections.abc import Iterator, Sequence

from clmatmul.results.labels import one_line
from clmatmul.results.runs import Run, grouped
from clmatmul.results.tables.blocks import Block, Column, columns_of
from clmatmul.results.tables.remarks import about_emulation

# What can change under a device that keeps its name.
DEVICE_FACTS = "platform", "compute_units", "clock_mhz", "memory_bytes"
NOT_RECORDED = "not recorded"


def facts(run: Run) -> dict[str, str]:
    source = run.source
    found = {
        "driver": run.device["driver"],
        **{name: run.device[name] for name in DEVICE_FACTS if name in run.device},
        **{f"{name} version": version for name, version in source.versions.items()},
        "options": shlex.join(source.arguments),
        "build options": source.build_options or "none",
        **{f"method, {name}": text for name, text in source.method.items()},
    }
    return {one_line(name): one_line(str(value)) for name, value in found.items() if value}


def run_table(runs: Sequence[Run]) -> Block:
    lines = (
        (run.mark, run.name, run.device["driver"], run.file, run.source.date[:16].replace("T", " "))
        for run in runs
    )
    headings = "run", "device", "driver", "file", "date"
    *names, date = columns_of(headings, (list(map(one_line, line)) for line in lines), left=5)
    rows = Column(("", "rows"), [str(len(run.rows)) for run in runs])
    block = Block("Runs", [*names, date, rows] if any(date.cells) else [*names, rows])
    block.fit(*sorted(names[1:], key=lambda each: -each.width))
    return block


def warnings(runs: Sequence[Run]) -> Iterator[str]:
    """What the bench said against its own timings, and what it said of emulated rows."""
    for text in dict.fromkeys(text for run in runs for text in run.device.get("warnings", ())):
        warned = [run for run in runs if text in run.device.get("warnings", ())]
        yield one_line(f"Warning for {marks(warned)}: {text}")
    said = [(text, run) for run in runs for text in about_emulation(run.rows)]
    for text, pairs in grouped(said, lambda pair: pair[0]).items():
        yield f"In {marks([run for _, run in pairs])}, {text}"


def differences(runs: Sequence[Run]) -> Iterator[str]:
    """A sentence for each fact on which the runs disagree."""
    known = {run: facts(run) for run in runs}
    one_device = len({run.model for run in runs}) == 1
    for name in dict.fromkeys(name for own in known.values() for name in own):
        values = {run: own.get(name, NOT_RECORDED) for run, own in known.items()}
        holders = grouped(runs, values.__getitem__)
        if len(holders) > 1 and (one_device or name not in DEVICE_FACTS):
            yield f"{name}: " + "; ".join(f"{text} ({marks(by)})" for text, by in holders.items())


def marks(runs: Sequence[Run]) -> str:
    """Such as "#1 to #40, #42"."""
    stretches = grouped(enumerate(runs), lambda item: item[1].number - item[0]).values()
    return ", ".join(
        f"{each[0][1].mark} to {each[-1][1].mark}"
        if len(each) > 2
        else ", ".join(run.mark for _, run in each)
        for each in stretches
    )
