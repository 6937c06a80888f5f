"""The bench's rows for plain kernels: each file at each point of a sweep over its macros."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from clmatmul.core.records import MATRIX_CORES, Params
from clmatmul.own.kernel import PlainKernel
from clmatmul.own.samples import Sample
from clmatmul.own.text import identifiers, macro_names

Settings = Mapping[str, tuple[int | str, ...]]


@dataclass(frozen=True)
class PlainVariant:
    kernel: PlainKernel
    title: str  # the file's name, and whatever else tells it from the other files
    sample: Sample | None = None

    @property
    def label(self) -> str:
        settings = (f"{name}={value}" for name, value in self.kernel.macros)
        return " ".join(filter(None, (self.title, *settings, self.kernel.options)))

    @property
    def params(self) -> Params:
        marks: Params = {MATRIX_CORES: 1} if self.kernel.uses_matrix_cores else {}
        return dict(self.kernel.macros) | marks

    def macro_names(self, taken: set[str]) -> set[str]:
        """What `--set` may name. A user's file can leave a macro for its host to define.

        `taken` are the strategies' parameters, which may be variables here.
        """
        names = macro_names(self.kernel.text)
        if self.sample:
            return names
        used = identifiers("\n".join((self.kernel.text, *self.kernel.launch.expressions)))
        return names | used - taken - {"m", "n", "k"}


def titled(kernels: Sequence[PlainKernel], samples: Sequence[Sample]) -> list[PlainVariant]:
    """With no two titles alike, and the samples first."""
    shipped = {each.kernel: each for each in samples}
    kernels = list(dict.fromkeys([*shipped, *kernels]))
    by_file = Counter(each.name for each in kernels)
    by_kernel = Counter((each.name, each.launch.kernel) for each in kernels)

    def title(each: PlainKernel) -> str:
        twins = by_kernel[each.name, each.launch.kernel]
        kernel = each.launch.kernel * (by_file[each.name] > twins)
        return " ".join(filter(None, (each.name, kernel, each.digest * (twins > 1))))

    return [PlainVariant(each, title(each), shipped.get(each)) for each in kernels]


def swept(variant: PlainVariant, macros: Settings, options: str) -> Iterator[PlainVariant]:
    for name, values in macros.items():
        if bad := next((each for each in values if re.search(r"[^ -~]|\\|/[/*]", str(each))), ""):
            raise ValueError(f"--set {name}: {bad!r} cannot be the value of a macro")
    for point in itertools.product(*macros.values()):
        settings = tuple(sorted(zip(macros, point, strict=True)))
        yield replace(variant, kernel=replace(variant.kernel, macros=settings, options=options))
