"""What the user asked the bench to measure, and the rows that follow from it."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from clmatmul.compile.render import UserTemplate
from clmatmul.core.description import Description
from clmatmul.core.errors import BrokenConstraint, Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.records import AUTO, PEERS
from clmatmul.core.vendor import vendor_of
from clmatmul.measure.variant import Variant
from clmatmul.own.variants import PlainVariant
from clmatmul.plan.methods import NAMED
from clmatmul.strategies.blocked import Blocked

DEFAULT_TIME_LIMIT = 5.0
PEER_CHOICES = ("auto", "none", "vendor", *PEERS)


def default_size(device: Description) -> int:
    """Large enough to fill the device, small enough for the naive row and the device's memory."""
    if device.kind == "gpu":
        size = 4096 if vendor_of(device).tiles and device.compute_units >= 16 else 2048
    else:
        size = 1024 if device.kind == "cpu" else 64
    while 4 * size**2 * 8 > min(4 * device.max_buffer_bytes, device.memory_bytes // 2):
        size //= 2
    return size


@dataclass(frozen=True)
class Request:
    problems: tuple[Problem, ...]
    strategies: tuple[str, ...]
    overrides: dict[str, tuple[int | str, ...]]
    matched: bool = False
    cache: str = "cold"
    peers: tuple[str, ...] = ("auto",)
    time_limit: float = DEFAULT_TIME_LIMIT
    templates: tuple[UserTemplate, ...] = ()
    build_options: str = ""
    kernels: tuple[PlainVariant, ...] = ()
    inspect: bool = False
    tuned: bool = False
    untuned: bool = False
    sustain: float = 0  # seconds of continuous load for each row
    allow_emulation: bool = False

    def variants(self) -> Iterator[Variant]:
        for name in self.strategies:
            if name == AUTO:  # it has no parameters of its own
                variant = Variant(name, {}, matched=False, build_options=self.build_options)
                yield replace(variant, untuned=self.untuned, allow_emulation=self.allow_emulation)
                continue
            strategy = NAMED[name]
            own = {
                key: values for key, values in self.overrides.items() if key in strategy.allowed()
            }
            matched = self.matched and issubclass(strategy, Blocked)
            for point in itertools.product(*own.values()):
                overrides = dict(zip(own, point, strict=True))
                for template in (None, *self.templates):
                    yield Variant(
                        name, overrides, matched, template, self.build_options, self.tuned
                    )

    def check(self, device: Description) -> None:
        """Refuses settings that cannot work. In a sweep, an impossible point is a skipped row."""
        named = [NAMED[name] for name in self.strategies if name != AUTO]
        if self.templates and not len(named) == len(self.strategies) == 1:
            raise ValueError(
                "--template needs the one strategy that it is a copy of, as in --strategy local"
            )
        if self.allow_emulation and AUTO not in self.strategies:
            raise ValueError("--allow-emulation is for --strategy auto")
        if self.tuned and self.matched:
            raise ValueError("--tuned and --matched both choose the tile: give one of them")
        known = {key: None for strategy in named for key in strategy.allowed()}
        for key in self.overrides:
            if key not in known:
                raise ValueError(
                    f"--set {key}: no such parameter in {', '.join(self.strategies)}; "
                    f"there are {', '.join(known) or 'none'}"
                )
        if self.tuned or not self.overrides or math.prod(map(len, self.overrides.values())) > 1:
            return
        for precision in dict.fromkeys(problem.precision for problem in self.problems):
            for variant in (each for each in self.variants() if each.overrides):
                try:
                    variant.configure(device, precision)
                except Unsuitable:
                    continue  # the device's lack, not the user's mistake
                except BrokenConstraint as broken:
                    raise BrokenConstraint(f"--set cannot work in {precision}: {broken}") from None
