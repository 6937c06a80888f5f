"""The flags of `bench`, and the request that they make of a device."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace, _ArgumentGroup
from pathlib import Path

from clmatmul.bench.request import DEFAULT_TIME_LIMIT, PEER_CHOICES, Request, default_size
from clmatmul.cli.commands.devices import add_device_flag
from clmatmul.cli.flags import values
from clmatmul.cli.flags.kernels import add_plain_flags, plain_variants_from
from clmatmul.cli.flags.problems import add_problem_flags, problems_from
from clmatmul.cli.flags.values import merge_overrides, parse_override
from clmatmul.cli.saving.output import parse_pattern
from clmatmul.compile.render import UserTemplate
from clmatmul.core.description import Description
from clmatmul.core.problem import Problem
from clmatmul.core.records import AUTO
from clmatmul.own.checks import oclgrind
from clmatmul.plan.emulation import Emulated
from clmatmul.plan.methods import NAMED
from clmatmul.results import FORMATS, SUFFIXES
from clmatmul.results.bounds import VENDOR_PEERS
from clmatmul.store.files import read_text
from clmatmul.strategies import STRATEGIES

MAX_ROWS_PER_STRATEGY = 250_000
MAX_SUSTAIN_SECONDS = 3600


def add_bench_flags(parser: ArgumentParser) -> None:
    add_device_flag(parser)
    add_problem_flags(parser)
    _add_strategy_flags(parser)
    _add_timing_flags(parser)
    add_output_flags(parser)


def request_from(flags: Namespace, description: Description) -> Request:
    """Raises `ValueError` for flags that cannot work together, or not on this device."""
    problems = problems_from(flags, default_size(description))
    strategies = flags.strategy or _default_strategies(flags, description, problems)
    options = build_options_from(flags)
    kernels, settings = plain_variants_from(flags, strategies, options, flags.samples)
    if flags.inspect:
        if not (kernels or flags.template):
            raise ValueError("--inspect needs --kernel, --samples or --template")
        oclgrind.executable()
    request = Request(
        problems=problems,
        strategies=strategies,
        overrides=merge_overrides(settings),
        matched=flags.matched,
        cache=flags.cache,
        peers=flags.peer,
        time_limit=flags.time_limit,
        templates=values.unique(flags.template),
        build_options=options,
        kernels=kernels,
        inspect=flags.inspect,
        tuned=flags.tuned,
        sustain=flags.sustain,
        allow_emulation=flags.allow_emulation,
    )
    combinations = max(len(kernels), math.prod(map(len, request.overrides.values())))
    if len(request.problems) * combinations > MAX_ROWS_PER_STRATEGY:
        raise ValueError(f"these sweeps make more than {MAX_ROWS_PER_STRATEGY} rows a strategy")
    request.check(description)
    return request


def _default_strategies(
    flags: Namespace, device: Description, problems: tuple[Problem, ...]
) -> tuple[str, ...]:
    if flags.kernel or flags.samples or flags.allow_emulation:
        return (AUTO,)
    # These flags study the six paths.
    is_plain = not (flags.set or flags.matched or flags.tuned)
    precisions = {problem.precision for problem in problems}
    emulates = is_plain and any(Emulated.has_matrix_cores(device, each) for each in precisions)
    return (*STRATEGIES, *[Emulated.name] * emulates)


def build_options_from(flags: Namespace) -> str:
    return " ".join(word for options in flags.build_options for word in options.split())


def _add_strategy_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("kernels")
    group.add_argument(
        "--strategy",
        type=parse_strategies,
        help=f"comma list of {', '.join(NAMED)}, auto; or all, the first six "
        "(default: all, and emulated on matrix cores; "
        "auto beside --kernel, --samples and --allow-emulation)",
    )
    add_kernel_flags(group)
    group.add_argument(
        "--tuned",
        action="store_true",
        help="run each strategy with the winner that `clmatmul tune --strategy` stored for it",
    )
    add_plain_flags(group)
    group.add_argument(
        "--samples", action="store_true", help="also run the sample kernels, in teaching order"
    )
    group.add_argument(
        "--inspect",
        action="store_true",
        help="run your kernels under Oclgrind too: it finds races and stray accesses, counts loads",
    )


def add_kernel_flags(group: _ArgumentGroup) -> None:
    group.add_argument(
        "--allow-emulation",
        action="store_true",
        help="let auto build float32 and float64 from narrower products, where that is faster",
    )
    group.add_argument(
        "--matched",
        action="store_true",
        help="give all blocked strategies the same block and register tile, and each its best loop",
    )
    group.add_argument(
        "--set",
        type=parse_override,
        action="append",
        default=[],
        metavar="NAME=V[,V...]",
        help="override a strategy's parameter or a file's macro, a row per value; repeatable",
    )
    group.add_argument(
        "--template",
        type=values.file_for(_read_template),
        action="append",
        default=[],
        metavar="FILE",
        help="your edited copy of the strategy's template, from `clmatmul kernel --emit template`",
    )
    group.add_argument(
        "--build-options",
        action="append",
        default=[],
        metavar="OPTIONS",
        help="for the multiply kernel's compiler, such as -cl-nv-maxrregcount=128",
    )


def _add_timing_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("timing")
    group.add_argument(
        "--peer",
        type=_parse_peers,
        default="auto",
        help="comma list of vendor (or cublas, rocblas), clblast, numpy; or auto (default) or none",
    )
    group.add_argument(
        "--cache",
        type=values.one_of(("cold", "warm")),
        default="cold",
        help="cold (default: flushed before each repeat) or warm",
    )
    group.add_argument(
        "--time-limit",
        type=values.time_limit,
        default=DEFAULT_TIME_LIMIT,
        metavar="SECONDS",
        help="skip a row whose single product is estimated to take longer; "
        "0 or inf lifts the limit (default: %(default)g)",
    )
    group.add_argument(
        "--sustain",
        type=_parse_sustain,
        default=0,
        metavar="SECONDS",
        help="also run each row for this long without pause, and give its speed, watts and clock; "
        "3 is enough to reach a power limit",
    )


def add_output_flags(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    values.add_choice(group, "--format", FORMATS)
    group.add_argument(
        "-o",
        "--output",
        type=parse_pattern,
        action="append",
        default=[],
        metavar="FILE",
        help=f"also save as {', '.join(SUFFIXES)}; {{host}} and {{device}} expand; repeatable",
    )


def parse_strategies(text: str) -> tuple[str, ...]:
    names = values.list_of([*NAMED, AUTO, "all"])(text)
    groups = (STRATEGIES if name == "all" else [name] for name in names)
    return values.unique(name for group in groups for name in group)


def _read_template(path: str) -> UserTemplate:
    template = UserTemplate(Path(path).name, read_text(path))
    template.parse()
    return template


def _parse_peers(text: str) -> tuple[str, ...]:
    given = values.list_of([*PEER_CHOICES, *VENDOR_PEERS])(text)
    names = values.unique("vendor" if name in VENDOR_PEERS else name for name in given)
    if len(names) > 1 and {"auto", "none"} & set(names):
        raise ArgumentTypeError("auto and none cannot be combined with other peers")
    return () if names == ("none",) else names


def _parse_sustain(text: str) -> float:
    if not 0 <= (seconds := values.scalar(text)) <= MAX_SUSTAIN_SECONDS:
        raise ArgumentTypeError(f"{text!r} is not from 0 to {MAX_SUSTAIN_SECONDS} seconds")
    return seconds
