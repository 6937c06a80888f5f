"""What a reader must know before believing the order of one device's rows."""

from collections.abc import Iterable, Iterator

from clmatmul.core.records import Row
from clmatmul.results import figures, labels
from clmatmul.results.bounds import (
    BUSY,
    busy_share,
    narrow_products,
    scheme_of,
    seconds_for_a_round,
)
from clmatmul.results.labels import one_line
from clmatmul.results.runs import grouped

_MOST_NAMED = 6


def remarks(rows: list[Row]) -> Iterator[str]:
    yield from dict.fromkeys(
        one_line(f"{labels.name(row)} is wrong on {failure}.")
        for row in rows
        for failure in row.fails_on
        if failure not in (row.reason or "")
    )
    rows = [row for row in rows if figures.speed(row)]
    is_sweep = len({labels.problem(row) for row in rows}) > _MOST_NAMED  # each would need a line
    with_evidence = [row for row in rows if not is_sweep or row.bound in ("spills", "occupancy")]
    for cause, held in grouped(filter(why_slow, with_evidence), why_slow).items():
        names = list(dict.fromkeys(map(labels.name, held)))
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        yield f"{', '.join(names[:_MOST_NAMED])}{more}: {cause}."
    yield from about_emulation(rows)
    if searched := dict.fromkeys(row.strategy for row in rows if row.params_origin == "searched"):
        yield (
            f"The parameters of {', '.join(map(one_line, searched))} come from a short search on "
            "this device, so a lead of a few percent may be luck. `clmatmul tune` searches longer."
        )
    guesses = (row for row in rows if row.params_origin == "guessed" and not row.is_emulated)
    if any(row.weights and row.params_origin == "guessed" for row in rows):
        yield "The kernels for weights were not timed on this architecture, so speeds may be low."
    if guessed := dict.fromkeys(row.strategy for row in guesses if not row.weights):
        names = [one_line(name) for name in guessed]
        then = "" if names == ["auto"] else ", and `bench --tuned` uses them"
        yield (
            f"The parameters of {', '.join(names)} were not measured on this architecture. They "
            "are our guesses, so speeds may be low and their order may mislead. "
            f"`clmatmul tune --strategy {','.join(names)}` finds better ones{then}."
        )


def about_emulation(rows: Iterable[Row]) -> Iterator[str]:
    rows = [row for row in rows if row.is_emulated and row.status == "ok"]
    ways = dict.fromkeys(
        f"one {scheme.wide} product from {narrow_products(row, scheme):g} "
        f"in {scheme.narrow.multiply}"
        for row in rows
        if (scheme := scheme_of(row))
    )
    if not ways:
        return
    outcome = "It did not fall back to the native kernel."
    if fallen := [row for row in rows if row.fell_back]:
        sizes = [*dict.fromkeys(one_line(f"{labels.size(row)} {row.dtype}") for row in fallen)]
        more = " and more" * (len(sizes) > _MOST_NAMED)
        outcome = f"It fell back to the native kernel on {', '.join(sizes[:_MOST_NAMED])}{more}."
    elif any(row.fell_back is None for row in rows):
        outcome = "The built-in kernel did not fall back. With your template, that is not known."
    if not any("instruction" in row.params for row in rows):
        outcome = f"It ran without matrix cores, which is slow. {outcome}"
    yield (
        f"emulated builds {' and '.join(ways)}. Its GFLOP/s count the one product, and its "
        f"arithmetic rate and share of peak count the narrow ones. {outcome}"
    )


def why_slow(row: Row) -> str:
    """With the evidence, for a row that is near no ceiling."""
    match row.bound:
        case "spills":
            return "too few registers, so each work-item spills values to memory"
        case "occupancy":
            return (
                f"only {row.waves} waves fit on a compute unit (low occupancy), "
                "which is too few to hide the waits for memory"
            )
        case "work-groups":
            groups = row.groups_per_unit or 1
            if (share := busy_share(groups)) < BUSY:
                effect = f"so the units are idle for {1 - share:.0%} of the time"
            else:
                effect = "which are too few to hide the waits for memory"
            return f"there are only {groups:.2g} work-groups for each compute unit, {effect}"
        case "latency":
            return (
                f"each wave loads from global memory about {row.load_rounds or 0:,.0f} times in a "
                f"row, {figures.duration(seconds_for_a_round(row))} apart, with little else to do"
            )
        case "launch":
            return "it is so short that starting and ending it take much of the time"
    return ""
