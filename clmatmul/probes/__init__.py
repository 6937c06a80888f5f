"""The probes that measure a device's ceilings, chosen from its description alone."""

from collections import defaultdict
from collections.abc import Iterable

from clmatmul.compile.render import Source
from clmatmul.core.ceilings import Key
from clmatmul.core.description import Description
from clmatmul.probes import fma, global_memory, matrix, on_chip
from clmatmul.probes.probe import Probe, Skip


def probes_by_key(device: Description) -> dict[Key, list[Probe | Skip]]:
    found = defaultdict(list)
    # The matrix cores come last: after them, an H100's clock is too high for a moment.
    for family in fma, on_chip, global_memory, matrix:
        for probe in family.probes(device):
            found[probe.key].append(probe)
    return dict(found)


def sources_of(ceilings: Iterable[list[Probe | Skip]]) -> list[Source]:
    probes = (probe for ways in ceilings for probe in ways if isinstance(probe, Probe))
    return list(dict.fromkeys(probe.source for probe in probes))
