"""Every candidate that has been tried on a problem, saved as it ends so that a search resumes."""

import os
from collections.abc import Callable
from typing import Any

from msgspec import convert

from clmatmul import __version__
from clmatmul.auto.tuned import configured
from clmatmul.core.description import Description
from clmatmul.core.problem import Problem
from clmatmul.core.records import AUTO, Positive
from clmatmul.store import cache
from clmatmul.strategies.base import Strategy

KIND = "searches"
FORMAT = 1

Outcome = float | str  # its seconds, or why it was rejected


def label(strategy: Strategy) -> str:
    return " ".join([strategy.name, *(f"{name}={v}" for name, v in strategy.params.items())])


class _Unquoted(str):
    def __repr__(self) -> str:
        return str(self)


def _file_name(p: Problem, from_scratch: bool, tuned: str) -> str:
    # The name is a hash of this text, so stored searches are found only while it stays as it is.
    problem = _Unquoted(
        f"Problem(m={p.m}, n={p.n}, k={p.k}, dtype={p.precision}, batch={p.batch}, "
        f"trans='{p.trans}', order='{p.order}', alpha={p.alpha}, beta={p.beta})"
    )
    # Times from other kernels are not comparable, so each of these starts another search.
    setting = problem, from_scratch, __version__, os.environ.get("PYOPENCL_BUILD_OPTIONS", "")
    name = f"{p.precision} {p.m}x{p.n}x{p.k}"
    return cache.file_name(name if tuned == AUTO else f"{name} {tuned}", *setting)


class SearchHistory:
    def __init__(
        self,
        device: Description,
        problem: Problem,
        from_scratch: bool,
        warn: Callable[[str], None],
        tuned: str = AUTO,
    ) -> None:
        self._device, self._precision = device, problem.precision
        name = _file_name(problem, from_scratch, tuned)
        self._entry = cache.Entry.of(KIND, device, FORMAT, warn).part(name)

    @property
    def size(self) -> int:
        """In bytes, as a cheap measure of how far the search has come."""
        try:
            return self._entry.path.stat().st_size
        except OSError:
            return 0

    def read(self) -> dict[Strategy, Outcome]:
        outcomes = self._entry.read(_parse) or {}
        return {found: outcomes[text] for text in outcomes if (found := self._strategy(text))}

    def add(self, strategy: Strategy, outcome: Outcome) -> None:
        self._entry.update(_parse, lambda stored: (stored or {}) | {label(strategy): outcome})

    def _strategy(self, text: str) -> Strategy | None:
        name, *settings = text.split(" ")
        pairs = (setting.partition("=") for setting in settings)
        params = {key: int(value) if value.isdecimal() else value for key, _, value in pairs}
        return configured(self._device, self._precision, name, params)


def _parse(content: Any) -> dict[str, Outcome]:
    return convert(content, dict[str, Positive | str])
