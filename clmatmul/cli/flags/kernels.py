"""The flags that name plain kernels, and the part of `--set` that is for their macros."""

from argparse import Namespace, _ArgumentGroup
from collections.abc import Sequence
from pathlib import Path

from clmatmul.cli.flags.values import Values, merge_settings, unique
from clmatmul.own import text
from clmatmul.own.kernel import PlainKernel, kernels_in
from clmatmul.own.samples import SAMPLES
from clmatmul.own.signature import read_signatures
from clmatmul.own.variants import PlainVariant, swept, titled
from clmatmul.plan.methods import NAMED

Setting = tuple[str, Values]


def add_plain_flags(group: _ArgumentGroup) -> None:
    group.add_argument(
        "--kernel",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="your own OpenCL file, called as its `// launch:` line says; repeatable",
    )
    group.add_argument(
        "--launch",
        action="append",
        default=[],
        metavar="TEXT",
        help='the launch line of a file that has none: "sgemm(m, n, k, a, b, c) global=(n, m)"; '
        "repeatable",
    )


def plain_variants_from(
    flags: Namespace, strategies: Sequence[str], options: str, samples: bool = False
) -> tuple[tuple[PlainVariant, ...], list[Setting]]:
    """The rows, and the settings that are left for the strategies. Raises `ValueError`."""
    shipped = {each.kernel: each for each in SAMPLES} if samples else {}
    files = titled([*shipped, *_read(unique(flags.kernel), flags.launch)])
    files = [PlainVariant(each.kernel, each.title, shipped.get(each.kernel)) for each in files]
    parameters = {key for name in strategies if name in NAMED for key in NAMED[name].allowed()}
    variants: list[PlainVariant] = []
    macros: set[str] = set()
    for file in files:
        macros |= (names := file.macro_names(parameters))
        variants += swept(file, merge_settings(s for s in flags.set if s[0] in names), options)
    left = [each for each in flags.set if each[0] not in macros or each[0] in parameters]
    for name, _ in left if files else ():
        if name.lower() not in parameters:
            defined = sorted(
                {name for file in files for name in text.macro_names(file.kernel.text)}
            )
            close = sorted(each for each in macros if each.lower() == name.lower())
            raise ValueError(
                f"--set {name}: no file has that macro, and no strategy that runs has that "
                f"parameter. Upper and lower case differ; the files have "
                f"{', '.join(close or defined[:30]) or 'none'}"
            )
    return tuple(variants), left


def _read(paths: Sequence[Path], lines: Sequence[str]) -> list[PlainKernel]:
    """`lines` are for the files without one. If all have one, they take their place."""
    if lines and not paths:
        raise ValueError("--launch needs --kernel FILE")
    texts = {path: text.with_includes(path) for path in paths}
    bare = [path for path in paths if not text.launch_lines(texts[path])] or paths
    given: dict[Path, list[str]] = {path: [] for path in paths}
    for line in lines:
        named = text.identifiers(line.partition("(")[0])
        for path in [each for each in bare if named & {*read_signatures(texts[each])}] or bare:
            given[path].append(line)
    return [each for path in paths for each in kernels_in(path.name, texts[path], *given[path])]
