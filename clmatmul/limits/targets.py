"""The theoretical ceilings of a card that is not there."""

from clmatmul.core.ceilings import Ceiling
from clmatmul.devices.targets import ALL_TARGETS
from clmatmul.limits.theory import with_theory
from clmatmul.results.device_names import short_name
from clmatmul.results.profiles import MAIN_CEILINGS, THEORY, Profile


def theoretical_profile(chip: str) -> Profile:
    """Named after the card too, since a chip is sold with several sizes and clocks."""
    card = ALL_TARGETS[chip]
    ceilings = {key: with_theory(Ceiling.of(key), card) for key in MAIN_CEILINGS}
    return Profile(f"{short_name(vars(card))} ({chip})", THEORY, ceilings=ceilings)
