"""The ceilings in a run's devices, as tables."""

from collections.abc import Iterator

from clmatmul.core.ceilings import Ceiling, ceilings_of, size_label
from clmatmul.results import figures
from clmatmul.results.labels import device_title, one_line
from clmatmul.results.runs import Results
from clmatmul.results.tables.blocks import Block, Column, Heading, Part

_SECTIONS = {
    "Arithmetic": ("fma", "matrix"),
    "Reads from each level": ("local", "texture", "l1", "l2", "dram"),
    "Reads of global memory, by working set": ("global",),
    "Transfers": ("transfer",),
    "Launches": ("launch",),
}


def ceiling_tables(results: Results) -> Iterator[Part]:
    for device in results.devices:
        yield Heading(device_title(device, among_others=len(results.devices) > 1))
        ceilings = ceilings_of(device).values()
        for title, kinds in _SECTIONS.items():
            if section := [ceiling for ceiling in ceilings if ceiling.kind in kinds]:
                yield _block(title, section)
        yield from (one_line(f"Warning: {text}") for text in device.get("warnings", ()))


def _block(title: str, ceilings: list[Ceiling]) -> Block:
    block = Block(title)
    measured = [block.status(c) if c.reason else figures.rate(c.measured) for c in ceilings]
    block.columns = [
        Column(("", "ceiling"), [one_line(_label(each)) for each in ceilings], "left"),
        Column(("measured", ceilings[0].unit), measured),
        *(column for column in _details(ceilings) if set(column.cells) != {figures.ABSENT}),
    ]
    return block


def _details(ceilings: list[Ceiling]) -> Iterator[Column]:
    unit = ceilings[0].unit
    work = "FLOP" if unit == "GFLOP/s" else "bytes"
    yield Column(("theory", unit), [figures.rate(each.theory) for each in ceilings])
    yield Column(("share of", "theory"), [_share(each) for each in ceilings])
    yield Column(
        (f"{work} per unit", "per clock"),
        [figures.rate(each.measured_per_clock) for each in ceilings],
    )
    yield Column(("theory is", f"units x {work} x GHz"), list(map(_formula, ceilings)), "left")


def _label(ceiling: Ceiling) -> str:
    if ceiling.kind in ("l1", "l2", "dram") and ceiling.working_set:
        return f"{ceiling.key} ({size_label(ceiling.working_set)})"
    return f"{ceiling.key} ({ceiling.instruction})" if ceiling.instruction else str(ceiling.key)


def _share(ceiling: Ceiling) -> str:
    if ceiling.measured and ceiling.theory:
        return f"{ceiling.measured / ceiling.theory:.1%}"
    return figures.ABSENT


def _formula(ceiling: Ceiling) -> str:
    if ceiling.theory_per_clock and ceiling.clock_mhz:
        factors = ceiling.compute_units, ceiling.theory_per_clock, ceiling.clock_mhz / 1000
        return " x ".join(f"{factor:g}" for factor in factors)
    return "the datasheet's" if ceiling.theory else figures.ABSENT
