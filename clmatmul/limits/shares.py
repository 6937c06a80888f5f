"""Gives the bench's rows their shares, measuring only the ceilings that they need."""

from collections.abc import Callable, Iterable
from dataclasses import asdict
from typing import Any

import pyopencl as cl

from clmatmul.hardware.description import Description
from clmatmul.limits.measure import Microbenchmarks
from clmatmul.limits.store import CeilingStore
from clmatmul.limits.theory import with_theory
from clmatmul.measure.timer import checked_timer
from clmatmul.records import PEERS, Row
from clmatmul.results import Results
from clmatmul.results.bounds import ARITHMETIC, demands, loads, with_bounds
from clmatmul.results.ceilings import Ceilings, Key, ceilings_of
from clmatmul.results.runs import add_warning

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
    store, fresh = CeilingStore(description, warn, checked_timer(device).tick_ns), []
    exceeded = {key for row in rows.values() for key in _exceeded_peaks(row, store.ceilings, kind)}
    if missing := needed - store.ceilings.keys() | exceeded:
        benchmarks = Microbenchmarks(device)
        benchmarks.build(missing)
        fresh = [benchmarks.measure(key) for key in benchmarks.keys if key in missing]
        store.update(fresh)
    for ceiling in fresh:
        if ceiling.status == "failed":
            warn(f"could not measure the ceiling {ceiling.key}: {ceiling.reason}")
    known = store.ceilings | {ceiling.key: ceiling for ceiling in fresh}
    entry = results.devices[index]
    entry["ceilings"] = [asdict(with_theory(ceiling, description)) for ceiling in known.values()]
    _warn_if_slow(entry)
    for place, row in rows.items():
        results.rows[place] = with_bounds(row, known, kind)


def _warn_if_slow(entry: dict[str, Any]) -> None:
    peak = ceilings_of(entry).get(Key("fma", "float32"))
    if peak and peak.measured and peak.theory and (share := peak.measured / peak.theory) < _SLOW:
        add_warning(
            entry,
            f"the measured float32 peak is only {share:.0%} of theory. The device may be busy, "
            "hot or short of power. If so, speeds are too low, and the shares and their "
            "causes may be wrong. Run `clmatmul limits` on the idle device to measure it again.",
        )


def _exceeded_peaks(row: Row, remembered: Ceilings, device_kind: str) -> list[Key]:
    """A peak that was measured on a busy device would inflate every later share."""
    if row.strategy in PEERS:  # which may use units that no probe does
        return []
    found = loads(row, remembered, device_kind)
    return [load.ceiling.key for load in found if load.demand.part == ARITHMETIC and load.is_beyond]
