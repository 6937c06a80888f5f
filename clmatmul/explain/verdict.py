"""Gives a row what a trace says of it, from which results/bounds.py names its limit."""

from dataclasses import replace

from clmatmul.core.ceilings import Ceiling, Key
from clmatmul.core.description import Description
from clmatmul.core.problem import Problem
from clmatmul.core.records import Row
from clmatmul.core.vendor import chip_of
from clmatmul.explain.counts import Counts
from clmatmul.limits.theory import with_theory
from clmatmul.results.bounds import Load, demands, loads


def with_counts(row: Row, counts: Counts, problem: Problem, device: Description) -> Row:
    """`row` has its times. Its bandwidths come from the trace, unless a formula gave them."""
    nanoseconds, rules = problem.flops / (row.kernel_gflops or row.gflops or 1), counts.rules
    if row.global_gbs is None and counts.traffic:
        local, texture, cached = (each / nanoseconds for each in counts.traffic)
        row = replace(row, local_gbs=local, texture_gbs=texture, global_gbs=cached)
    if not rules.origin:
        return row
    private = ["private"] if counts.has_private_memory else []
    passes = {
        "local": counts.total("passes", "local"),
        "l1": counts.total("passes", "global", *private),
    }
    flops = 2 * counts.wave * counts.multiplies
    if rules.issue:
        accesses = counts.total("instructions", "local", "global", "image", *private)
        clocks = (counts.multiplies + counts.others + accesses) / rules.issue
        flops = max(flops, clocks * (chip_of(device).float32 or 0))
    return replace(
        row,
        pipe_gbs=sum(passes.values()) * 4 * rules.banks / nanoseconds,
        pipe_level=max(passes, key=passes.__getitem__),
        issue_gflops=flops / nanoseconds,
        load_rounds=counts.load_rounds / counts.waves if counts.is_whole else None,
    )


def against_theory(row: Row, device: Description) -> list[Load]:
    """For a card that is not there."""
    keys = (key for demand in demands(row, device.kind) for key in demand.keys)
    ceilings: dict[Key, Ceiling] = {key: with_theory(Ceiling.of(key), device) for key in keys}
    known = {
        key: replace(each, measured=each.theory) for key, each in ceilings.items() if each.theory
    }
    return loads(row, known, device.kind)
