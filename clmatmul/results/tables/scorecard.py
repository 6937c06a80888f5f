"""The scorecard: the devices of one run, beside as many references as fit on the screen."""

import math
from collections.abc import Sequence

from clmatmul.core.ceilings import Key
from clmatmul.results.profiles import MEASURED, Profile, profiles_of
from clmatmul.results.runs import Results, runs_of
from clmatmul.results.tables.blocks import Part
from clmatmul.results.tables.by_device import blocks, by_device

_PEAK = Key("fma", "float32")


def scorecard(
    results: Results, references: Sequence[Profile], targets: Sequence[Profile]
) -> list[Part]:
    """Identical cards in one machine get a column each, since their owner wants to see both."""
    own = [profiles_of([run], MEASURED)[0] for run in runs_of([("", results)])]
    shown: list[Profile] = []
    pages = len(blocks([*own, *targets]))
    for reference in sorted(references, key=lambda each: _distance(own[0], each)):
        if len(blocks([*own, *shown, reference, *targets])) > pages:
            break
        shown.append(reference)
    parts = by_device([*own, *shown, *targets], described=own)
    if len(shown) < len(references):
        parts[-1] = f"{parts[-1]} Of {len(references)} references, the nearest in speed are shown."
    return parts


def _distance(own: Profile, reference: Profile) -> float:
    mine, theirs = (each.ceiling(_PEAK) for each in (own, reference))
    return abs(math.log(mine / theirs)) if mine and theirs else math.inf
