"""The configurations that `auto` chooses among.

A JSON file in a vendor's folder has `format` (1); `for`, the device names, architectures, makers or
kinds of CPU that it serves; `machine`; and `configurations`. Each has `dtypes`, `strategy`,
`params`, `speeds` (for each access pattern; guessed if missing) and `variants` (changes to `params`
that share those speeds). bench/calibrate.py fits the numbers.

hopper.json was fitted on an H200, and some `local` and `mma` speeds on an H100. Its largest `mma`
block in int8 has the speeds of float16, byte for byte. avx512.json has its `dot` and `tiny` speeds
from a CPU with 256-bit vectors.
"""

import functools
import itertools
import json
from contextlib import suppress
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from clmatmul.auto import rule
from clmatmul.auto.costs import SPLITS, CostModel, Machine, Speed
from clmatmul.core.description import Description
from clmatmul.core.errors import BrokenConstraint, Unsuitable
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.vendor import vendors
from clmatmul.strategies import NATIVE
from clmatmul.strategies.base import Strategy

_UNKNOWN = Speed(*[np.nan] * len(Speed._fields))


class Candidate(NamedTuple):
    strategy: Strategy
    speeds: dict[str, Speed] | None  # by access pattern; None if they are to be guessed


class Shortlist:
    def __init__(self, machine: Machine, candidates: list[Candidate]) -> None:
        self.machine, self.candidates = machine, candidates
        self._speeds: dict[tuple[str, ...], Speed] = {}

    @functools.cached_property
    def model(self) -> CostModel:
        return CostModel([each.strategy for each in self.candidates])

    def speeds(self, access_patterns: tuple[str, ...]) -> Speed:
        """Arrays, with NaN for a candidate that was measured, but not with its access pattern."""
        if access_patterns not in self._speeds:
            rows = [
                known.get(pattern, _UNKNOWN) if known else rule.guessed_speed(strategy, pattern)
                for (strategy, known), pattern in zip(self.candidates, access_patterns, strict=True)
            ]
            tables = np.transpose(rows)[..., None].repeat(len(SPLITS), -1)
            self._speeds[access_patterns] = Speed(*tables)
        return self._speeds[access_patterns]


@functools.lru_cache
def by_rule(device: Description, precision: Precision) -> Shortlist:
    found = (rule.configurations(device, each) for each in precision.acceptable)
    candidates = [Candidate(each, None) for each in dict.fromkeys(itertools.chain(*found))]
    return Shortlist(rule.machine(device), candidates)


@functools.lru_cache
def shipped(device: Description, precision: Precision) -> Shortlist | None:
    """From the file for this very device, else for its architecture, else for its vendor."""
    found = (file for key in _keys(device) for file in _files() if key in file["for"])
    if (file := next(found, None)) is None:
        return None
    candidates = []
    for entry in file["configurations"]:
        speeds = {pattern: Speed(*numbers) for pattern, numbers in entry.get("speeds", {}).items()}
        for each, params in itertools.product(precision.acceptable, variants(entry)):
            if each.name in entry["dtypes"]:
                with suppress(Unsuitable, BrokenConstraint):  # a relative may lack the room for it
                    strategy = NATIVE[entry["strategy"]].configure(device, each, params)
                    candidates.append(Candidate(strategy, speeds or None))
    machine = Machine(**file["machine"]) if "machine" in file else rule.machine(device)
    return Shortlist(machine, candidates)


def variants(entry: Any) -> list[Params]:
    """The parameters of a shipped configuration, then of those that share its kernel's speeds."""
    return [entry["params"], *(entry["params"] | change for change in entry.get("variants", ()))]


def was_measured(device: Description) -> bool:
    """Whether the built-in parameters were timed on a device of this architecture and driver."""
    if device.kind == "cpu" and device.platform != "Portable Computing Language":
        return False
    own = _keys(device)[:2] if device.is_itself else ()
    return any(key in file["for"] for key in own for file in _files())


def _keys(device: Description) -> tuple[str, ...]:
    if device.kind == "cpu" and device.is_itself:
        return device.name, f"cpu with {8 * device.vector_bytes}-bit vectors"
    return device.name, device.architecture, device.maker


@functools.cache
def _files() -> list[Any]:
    folders = (files("clmatmul.vendors") / name for name in vendors())
    found = (file for each in folders for file in each.iterdir() if file.name.endswith(".json"))
    return [json.loads(file.read_bytes()) for file in found]
