"""What wins on one device, in plain sentences. Only standard rows of one size are compared."""

import math
from collections.abc import Iterator

from clmatmul.core.precisions import FLOAT32, PRECISIONS
from clmatmul.core.records import Row
from clmatmul.results import figures, labels
from clmatmul.results.figures import speed
from clmatmul.results.labels import one_line
from clmatmul.results.profiles import MEMORY_STRATEGIES, Profile
from clmatmul.results.runs import grouped

LEAST_LEAD = 0.03  # two runs of one kernel may differ by this much
_BOUNDS = {
    "arithmetic": "the arithmetic ceiling",
    "issue": "the ceiling of instruction issue",
    "local": "the ceiling of local memory",
    "texture": "the ceiling of the texture unit",
    "l1": "the ceiling of the L1 cache",
    "dram": "the ceiling of DRAM",
}


def verdicts(profile: Profile) -> Iterator[str]:
    best = _standard(profile, [profile.best(dtype) for dtype in PRECISIONS])
    yield from _strategies(_standard(profile, [profile.strategy(n) for n in MEMORY_STRATEGIES]))
    yield from _types(best)
    yield from _library(profile, best)
    yield from _sustained(_standard(profile, [profile.sustained(each) for each in PRECISIONS]))


def _standard(profile: Profile, rows: list[Row | None]) -> list[Row]:
    return [row for row in rows if row and speed(row) and not profile.departures(row)]


def _strategies(rows: list[Row]) -> Iterator[str]:
    if len(rows) < 2:
        return
    first, *others = sorted(rows, key=speed, reverse=True)
    level = [row for row in others if speed(first) / speed(row) <= 1 + _noise(first, row)]
    if level:
        names = _listed([row.strategy for row in (first, *level)])
        yield f"In float32, {names} are the fastest, and about equal."
    else:
        lead = f"{figures.ratio(speed(first) / speed(others[0]))} the speed of {others[0].strategy}"
        near = f", near {_BOUNDS[first.bound]}" if first.bound in _BOUNDS else ""
        yield f"In float32, {first.strategy} wins with {lead}{near}."
    if any(row.params_origin == "guessed" for row in rows):
        yield "The parameters are guesses, so this order may mislead: see `clmatmul tune`."


def _noise(one: Row, other: Row) -> float:
    return max(math.hypot(one.spread or 0, other.spread or 0), LEAST_LEAD)


def _types(best: list[Row]) -> Iterator[str]:
    if len(best) < 2:
        return
    winners = grouped(best, lambda row: one_line(row.picked or row.strategy))
    if len(winners) == 1:
        yield f"The best kernel is {next(iter(winners))} in each type."
    else:
        each = (f"{name} in {_listed([row.dtype for row in own])}" for name, own in winners.items())
        yield f"The best kernel is {'; '.join(each)}."
    top = max(best, key=speed)
    usual = next((row for row in best if row.dtype == FLOAT32.name), top)
    if (gain := speed(top) / speed(usual)) > 1 + _noise(top, usual):
        yield f"{top.dtype} has {figures.ratio(gain)} the speed of float32."


def _library(profile: Profile, best: list[Row]) -> Iterator[str]:
    ratios = {
        row.dtype: speed(row) / theirs for row in best if (theirs := speed(profile.beside(row)))
    }
    if not ratios:
        return
    ends = dict.fromkeys(pick(ratios, key=ratios.__getitem__) for pick in (min, max))
    span = " to ".join(f"{figures.ratio(ratios[dtype])} in {dtype}" for dtype in ends)
    where = " on the CPU" * (profile.peer == "numpy" and profile.kind != "cpu")
    span = "from " * (len(ends) > 1) + span
    yield f"The ratio to {labels.library(profile.peer)}{where} is {span}."


def _sustained(rows: list[Row]) -> Iterator[str]:
    kept = [
        f"{row.dtype} runs at {figures.share((row.sustained_gflops or 0) / speed(row))}"
        + " of its burst speed" * (row is rows[0])
        + (f" ({row.running_mhz:.0f} MHz)" if row.running_mhz else "")
        for row in rows
    ]
    if kept:
        yield f"Under continuous load, {_listed(kept)}."


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
