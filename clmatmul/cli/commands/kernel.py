"""Show a kernel: its source, template, assembly or resources, or a script that runs it."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from itertools import chain

from clmatmul.auto.emulation import worth_emulating
from clmatmul.auto.named import starting_params
from clmatmul.auto.ranking import ranked
from clmatmul.auto.weights import decoders
from clmatmul.bench.request import Request, default_size
from clmatmul.cli.commands.kernel_forms import FORMS, Live, Shown, ShownFile, ShownStrategy
from clmatmul.cli.flags import values
from clmatmul.cli.flags.devices import TARGET_WORDS, target
from clmatmul.cli.flags.kernels import (
    add_kernel_flags,
    build_options_from,
    check_own_kernels,
    plain_variants_from,
)
from clmatmul.cli.flags.problems import add_problem_flags, problems_from
from clmatmul.cli.flags.values import merge_overrides
from clmatmul.cli.shell.console import Exit, checking_input, note, show
from clmatmul.compile import offline
from clmatmul.core.description import Description
from clmatmul.core.errors import Unsuitable
from clmatmul.core.problem import Problem
from clmatmul.core.records import AUTO
from clmatmul.devices.targets import ALL_TARGETS
from clmatmul.measure.variant import Variant, check_options
from clmatmul.plan.methods import NAMED, Method
from clmatmul.plan.plans import check_room, plan_product
from clmatmul.store.tunings import SEARCHED

_ONE_VALUE = "this command shows one kernel, so give each flag one value"


def add_flags(parser: ArgumentParser) -> None:
    values.add_choice(parser, "--emit", FORMS)
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--device", help="0, platform:device or part of a name, as for bench")
    where.add_argument(
        "--target",
        type=target,
        help="a GPU that need not be there, where a chip stands for one card, such as sm_89 for an "
        f"RTX 4090: {TARGET_WORDS}",
    )
    add_kernel_choice(parser)


def add_kernel_choice(parser: ArgumentParser) -> None:
    parser.epilog = (
        "It shows one kernel, so the flags that take lists in bench take one value here."
    )
    names = [*NAMED, AUTO]
    parser.add_argument(
        "strategy",
        nargs="?",
        type=values.one_of(names),
        help=f"one of {', '.join(names)}; or give --kernel instead",
    )
    add_problem_flags(parser)
    add_kernel_flags(parser.add_argument_group("kernels"))


def run(flags: Namespace) -> Exit:
    with checking_input(Unsuitable, offline.MissingToolchain):
        live = None if flags.target else Live(flags.device)
        shown = choose(flags, live.description if live else ALL_TARGETS[flags.target], live)
        show(getattr(shown, flags.emit)())
    return Exit.OK


def choose(
    flags: Namespace, device: Description, live: Live | None, first: Shown | None = None
) -> Shown:
    """`first` is another device's choice. Its problem is kept, and its file is not read again."""
    if bool(flags.strategy) == bool(flags.kernel):
        raise ValueError(f"give either --kernel FILE or a strategy: {', '.join([*NAMED, AUTO])}")
    problems = (first.problem,) if first else problems_from(flags, default_size(device))
    if len(problems) > 1:
        raise ValueError(_ONE_VALUE)
    check_own_kernels(flags, problems)
    if flags.strategy:
        return _choose_strategy(flags, device, live, problems[0])
    return _choose_file(flags, device, live, problems[0], first)


def _choose_strategy(
    flags: Namespace, device: Description, live: Live | None, problem: Problem
) -> Shown:
    if flags.launch:
        raise ValueError("--launch is for a file, and needs --kernel")
    request = Request(
        problems=(problem,),
        strategies=(flags.strategy,),
        overrides=merge_overrides(flags.set),
        matched=flags.matched,
        templates=tuple(flags.template),
        build_options=build_options_from(flags),
        allow_emulation=flags.allow_emulation,
    )
    request.check(device)
    entry, *others = (each for each in request.variants() if each.template or not request.templates)
    if others:
        raise ValueError(_ONE_VALUE)
    check_room(device, {name: view.nbytes for name, view in zip("ABC", problem.views, strict=True)})
    strategy = _configured(entry, problem, device, live)
    plan = entry.applied_to(plan_product(strategy, problem.product), device)
    if entry.name != AUTO:  # so that the bench would run just this one
        pinned: dict[str, values.Values] = {
            name: (value,) for name, value in strategy.params.items()
        }
        request = replace(request, overrides=pinned, matched=False)
    return ShownStrategy(device, problem, live, request, strategy, plan)


def _configured(entry: Variant, p: Problem, device: Description, live: Live | None) -> Method:
    emulate = entry.allow_emulation
    if live:
        from clmatmul.runtime import choice

        session, given = live.session, (p.precision, p.product)
        if entry.name == AUTO:
            return choice.choose(session, AUTO, *given, {}, allow_emulation=emulate)
        winners = choice.winners(session, SEARCHED, entry.name, *given)
        if not (entry.overrides or entry.matched) and (winner := next(winners, None)):
            return winner
    if entry.name == AUTO:
        emulated = emulate and worth_emulating(device, p.precision, p.product)
        wanted = device, p.precision, p.product
        native = chain(decoders(*wanted), ranked(*wanted))
        return emulated or next(native)
    start = starting_params(entry.name, device, p.precision, p.product, entry.overrides)
    entry = replace(entry, overrides=start | entry.overrides)
    try:
        first, *others = entry.configurations(device, p.precision)
    except Unsuitable as reason:
        raise Unsuitable(f"{entry.name} cannot run on {device.name}: {reason}") from None
    if others:
        note(
            "`bench --matched` times several loops and runs the fastest. This is the first. "
            "To see a row's own, --set the unroll and prefetch or block_k of its results."
        )
    return first


def _choose_file(
    flags: Namespace, device: Description, live: Live | None, problem: Problem, first: Shown | None
) -> Shown:
    if flags.matched or flags.template:
        raise ValueError("--matched and --template are for strategies, not for --kernel")
    options = build_options_from(flags)
    check_options(options, device)
    variants = first.request.kernels if first else plain_variants_from(flags, (), options)[0]
    kernel, *more = (each.kernel for each in variants)
    if len(flags.kernel) > 1 or any(each.macros != kernel.macros for each in more):
        raise ValueError(_ONE_VALUE)
    if more:
        lines = "".join(f"\n  {each.launch}" for each in (kernel, *more))
        raise ValueError(f"{kernel.name} has several launch lines. Give --launch one:{lines}")
    kernel.check(problem)
    request = Request((problem,), (), {}, kernels=variants)
    return ShownFile(device, problem, live, request, kernel.built_for(problem))
