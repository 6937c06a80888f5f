"""Puts a measured ceiling beside what the architecture allows: units x rate x clock."""

from dataclasses import replace

from clmatmul.core.ceilings import Ceiling, Key
from clmatmul.core.description import Description
from clmatmul.core.vendor import Chip, chip_of, true_compute_units
from clmatmul.devices.targets import ALL_TARGETS
from clmatmul.probes.on_chip import BANK_ROW_BYTES
from clmatmul.results.labels import short_name
from clmatmul.results.profiles import MAIN_CEILINGS, THEORY, Profile


def with_theory(ceiling: Ceiling, device: Description, clock_mhz: float | None = None) -> Ceiling:
    """`clock_mhz` overrides the driver's clock, which on some drivers is zero."""
    if ceiling.kind in ("transfer", "launch") or ceiling.status == "skipped":
        return ceiling
    facts = chip_of(device) if device.is_itself else Chip()  # another chip's rates limit nothing
    if ceiling.kind == "dram":
        ceiling = replace(ceiling, theory=facts.dram_gbs)
    units, clock = true_compute_units(device), clock_mhz or device.clock_mhz
    if not clock:
        return ceiling
    unit_gigahertz = units * clock / 1000
    rate = _rate(facts, ceiling.key)
    return replace(
        ceiling,
        theory=rate * unit_gigahertz if rate else ceiling.theory,
        theory_per_clock=rate,
        measured_per_clock=ceiling.measured and ceiling.measured / unit_gigahertz,
        compute_units=units,
        clock_mhz=clock,
    )


def _rate(facts: Chip, key: Key) -> int | None:
    match key.kind, key.variant.split():
        case "fma", [dtype]:
            return {"float32": facts.float32, "float64": facts.float64}.get(dtype)
        case "matrix", [dtype, *_]:
            return facts.matrix.get(dtype)
        case "local", [_, _, "distinct"]:
            return facts.local
        case "local", [_, width, "conflicting"] if facts.local == BANK_ROW_BYTES:
            return 4 * int(width)  # one lane a clock
        case "texture", _:
            return facts.texture
        case "l1", []:
            return facts.l1
    return None


def theoretical_profile(target: str) -> Profile:
    """Named after the card, since a chip is sold with several sizes and clocks."""
    card = ALL_TARGETS[target]
    ceilings = {key: with_theory(Ceiling.of(key), card) for key in MAIN_CEILINGS}
    return Profile(f"{short_name(vars(card))} ({card.architecture})", THEORY, ceilings=ceilings)
