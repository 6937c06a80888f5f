"""Say why a kernel is slow: what each line asks of memory, and what limits the whole."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from clmatmul.cli.commands.kernel import add_kernel_choice, choose
from clmatmul.cli.commands.kernel_forms import Live, Shown
from clmatmul.cli.flags import values
from clmatmul.cli.flags.devices import add_target_list
from clmatmul.cli.saving import output
from clmatmul.cli.saving.provenance import empty_results, input_files
from clmatmul.cli.shell.console import Exit, checking_input, note, show, warn
from clmatmul.compile.offline import MissingToolchain
from clmatmul.core.ceilings import ceilings_of
from clmatmul.core.errors import Error, NoDevice, Unsuitable
from clmatmul.core.vendor import vendor_of
from clmatmul.devices.targets import ALL_TARGETS
from clmatmul.explain import findings, kernels
from clmatmul.explain.findings import Findings
from clmatmul.explain.verdict import against_theory, with_counts
from clmatmul.own.plans import TooLarge
from clmatmul.results.bounds import MANY_SPILLED_BYTES, loads
from clmatmul.results.pages import render_page
from clmatmul.results.tables.blocks import as_markdown, as_text

USUAL_TARGETS = ("sm_89", "gfx1100")
_WRITERS: dict[str, Callable[[Sequence[Findings]], str]] = {
    "table": lambda found: as_text(findings.tables(found)),
    "markdown": lambda found: as_markdown(findings.tables(found)),
    "json": findings.to_json,
}
_BY_SUFFIX: dict[str, Callable[[Sequence[Findings]], str]] = {
    ".html": lambda found: render_page("explain", found=found),
    ".json": _WRITERS["json"],
    ".md": _WRITERS["markdown"],
}


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--device", help="a GPU, on which it is also timed; as for bench")
    add_target_list(parser, "GPUs to show side by side, which need not be there")
    add_kernel_choice(parser)
    group = parser.add_argument_group("output")
    values.add_choice(group, "--format", _WRITERS)
    about = f"also save as {', '.join(_BY_SUFFIX)}; the page draws each slow access; repeatable"
    group.add_argument(
        "-o", "--output", type=_path, action="append", default=[], metavar="FILE", help=about
    )


def _path(text: str) -> Path:
    if not text.lower().endswith(tuple(_BY_SUFFIX)):
        raise ArgumentTypeError(f"{text!r} must end in one of {', '.join(_BY_SUFFIX)}")
    return output.from_home(text)


def run(flags: Namespace) -> Exit:
    with checking_input(Unsuitable, MissingToolchain):
        for path in flags.output:
            output.check_writable(path, input_files(flags.arguments))
        live = _live(flags)
        chips = values.unique(flags.target) or (() if live else USUAL_TARGETS)
        first = choose(flags, live.description if live else ALL_TARGETS[chips[0]], live)
        found = [explained(first, first.device.architecture if live else chips[0])]
        for chip in chips[not live :]:
            try:
                found.append(explained(choose(flags, ALL_TARGETS[chip], None, first), chip))
            except (Unsuitable, TooLarge) as reason:
                cause = reason.cause if isinstance(reason, TooLarge) else str(reason).rstrip(".")
                note(f"{chip} is left out: {cause}.")
    show(_WRITERS[flags.format](found))
    saved = [output.write(path, _BY_SUFFIX[output.suffix_of(path)](found)) for path in flags.output]
    is_right = all(each.row.status != "wrong" and not each.trace.faults for each in found)
    return Exit.OK if all(saved) and is_right else Exit.FAILED


def _live(flags: Namespace) -> Live | None:
    if flags.target and not flags.device:
        return None
    try:
        live = Live(flags.device)
        if not vendor_of(live.description).memory_rules:
            raise NoDevice(f"how {live.description.name} serves memory is not known")
    except NoDevice as lack:
        if flags.device:
            raise NoDevice(f"{lack}. Name a GPU's chip with --target") from None
        note(f"There is no known GPU here, so this is for --target {','.join(USUAL_TARGETS)}.")
        return None
    return live


def explained(shown: Shown, target: str) -> Findings:
    device, problem, source = shown.device, shown.problem, shown.launch.source
    ptx = kernels.ptx_of(source, device, shown.live.session.programs if shown.live else None)
    code = source.render()
    first_line = 0 if source.kernel else shown.source().count("\n") - code.count("\n") + 1
    trace = kernels.trace(ptx, shown.plan, problem, device)
    used, has_private = None, trace.counts.total("instructions", "private")
    if has_private or source.kernel:
        with suppress(Error):  # it takes the assembler
            used = shown.used()
            trace.counts.has_private_memory = used.private_bytes > 0
    rate, traffic = problem.flops / 1e9, problem.compulsory_bytes / 1e9  # as if it took a second
    row = with_counts(
        replace(shown.row(), gflops=rate, min_dram_gbs=traffic), trace.counts, problem, device
    )
    found = Findings(
        shown.name, target, device, code, first_line, trace, row, 1, against_theory(row, device)
    )
    if used and (used.spilled_bytes or 0) >= MANY_SPILLED_BYTES:
        found.spills = used.spilled_bytes or 0
    if not shown.launch.grid.local_size:
        found.notes.append(
            f"The launch line has no local=, so work-groups of {trace.size[0]} are assumed."
        )
    if used and used.occupancy and 0 < (used.groups or 0) * device.compute_units <= found.groups:
        found.notes.append(f"Occupancy on {found.target}: {used.occupancy}.")
    # A kernel that strays, or whose loop may never end, is kept off the card.
    is_safe = trace.counts.waves and not trace.faults
    return _measured(found, shown) if shown.live and is_safe else found


def _measured(found: Findings, shown: Shown) -> Findings:
    """As the bench would, but for this one row."""
    from clmatmul.bench.runner import Bench
    from clmatmul.limits.shares import add_shares

    assert shown.live
    device, results = shown.device, empty_results([], [shown.device], {})
    bench = Bench(shown.live.device, replace(shown.request, peers=()), note, lambda _: None)
    bench.evidence.traces[shown.launch.source] = found.trace
    bench.run()
    results.rows.append(bench.rows[-1])  # a template's comes after its original's
    add_shares(results, 0, shown.live.device, device, warn)
    (row,) = results.rows
    if not row.kernel_gflops:
        found.notes.append(f"It was not timed, because its row is {row.status}: {row.reason}")
        return replace(found, row=replace(found.row, status=row.status))
    seconds = shown.problem.flops / row.kernel_gflops / 1e9
    own = loads(row, ceilings_of(results.devices[0]), device.kind)
    return replace(
        found, row=row, seconds=seconds, loads=[x for x in own if not x.is_beyond], is_measured=True
    )
