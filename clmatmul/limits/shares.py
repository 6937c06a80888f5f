"""Gives the bench's rows their shares, measuring only the ceilings that they need."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from typing import Any

import pyopencl as cl

from clmatmul.core.ceilings import PEAK, Ceiling, Ceilings, Key, ceilings_of
from clmatmul.core.description import Description
from clmatmul.core.records import Row
from clmatmul.limits.measure import Microbenchmarks
from clmatmul.limits.stored import CeilingStore
from clmatmul.limits.theory import with_theory
from clmatmul.measure.timer import checked_timer
from clmatmul.results import Results
from clmatmul.results.bounds import ARITHMETIC, Load, demands, loads, with_bounds
from clmatmul.results.runs import add_warning

_ATTEMPTS = 3  # at a peak that a row beats
_SLOW = 0.6  # of theory: well below what an ordinary drop in the clock leaves


def add_shares(
    results: Results,
    index: int,
    device: cl.Device,
    description: Description,
    warn: Callable[[str], None],
    also: Iterable[Key] = (),
) -> None:
    """Fills in one device's `ceilings` and rows. A probe that fails costs only its shares."""
    kind = description.kind
    rows = {place: row for place, row in enumerate(results.rows) if row.device == index}
    needed = {key for row in rows.values() for demand in demands(row, kind) for key in demand.keys}
    needed.update(also)
    if not needed:
        return
    store = CeilingStore(description, warn, checked_timer(device).tick_ns)
    fresh: dict[Key, Ceiling] = {}
    # A peak that was measured on a busy device would inflate every share.
    missing = needed - store.ceilings.keys() | _beaten(rows.values(), store.ceilings, kind).keys()
    if missing:
        benchmarks = Microbenchmarks(device)
        benchmarks.build(missing)
        for _ in range(_ATTEMPTS):
            for key in (key for key in benchmarks.keys if key in missing):
                tried = benchmarks.measure(key), fresh.get(key)
                fresh[key] = max(filter(None, tried), key=lambda each: each.measured or 0)
            missing = missing & _beaten(rows.values(), store.ceilings | fresh, kind).keys()
        store.update(fresh.values())
    known = fresh | store.ceilings
    for key, load in _beaten(rows.values(), known, kind).items():
        known[key] = _corrected(load)
    for ceiling in known.values():
        if ceiling.status == "failed":
            warn(f"could not measure the ceiling {ceiling.key}: {ceiling.reason}")
    entry = results.devices[index]
    known = {key: with_theory(ceiling, description) for key, ceiling in known.items()}
    entry["ceilings"] = list(map(asdict, known.values()))
    _warn_if_slow(entry)
    for place, row in rows.items():
        results.rows[place] = with_bounds(row, known, kind)


def _warn_if_slow(entry: dict[str, Any]) -> None:
    peak = ceilings_of(entry).get(PEAK)
    if peak and peak.measured and peak.theory and (share := peak.measured / peak.theory) < _SLOW:
        add_warning(
            entry,
            f"the measured float32 peak is only {share:.0%} of theory. The device may be busy, "
            "hot or short of power. If so, speeds are too low, and the shares and their "
            "causes may be wrong. Run `clmatmul limits` on the idle device to measure it again.",
        )


def _beaten(rows: Iterable[Row], ceilings: Ceilings, device_kind: str) -> dict[Key, Load]:
    """The peaks that a row or a peer has exceeded, each with the fastest such load."""
    found = (load for row in rows for load in loads(row, ceilings, device_kind))
    over = (load for load in found if load.demand.part == ARITHMETIC and load.share > 1)
    return {load.ceiling.key: load for load in sorted(over, key=lambda load: load.share)}


def _corrected(load: Load) -> Ceiling:
    """Within the noise, the row has measured the peak. Beyond it, the peak is not known."""
    if not load.is_beyond:
        return replace(load.ceiling, measured=load.demand.rate)
    reason = f"a verified row ran {load.share:.2f} times as fast as its probe"
    return Ceiling.of(load.ceiling.key, status="failed", reason=reason)
