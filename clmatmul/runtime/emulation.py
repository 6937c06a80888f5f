"""The launches of one emulated product.

    survey a --+           +-- yes --> split b, split a --> narrow multiply (--> rebuild)
               +--> guard -+
    survey b --+           +-- no ---> the native kernel's launches

The host enqueues both branches and never waits. Each kernel first reads the guard's verdict, and
those of the other branch return at once.
"""

import math
from dataclasses import replace

from clmatmul.compile.render import Source
from clmatmul.dtypes import FLOAT, INT
from clmatmul.hardware.description import Description
from clmatmul.runtime.launches import Factors, Launch, Scalar, multiply
from clmatmul.strategies.emulated import Emulated
from clmatmul.strategies.layouts import Scratch
from clmatmul.views import Product, View

VERDICTS = "verdicts"  # the memory that holds an int32 for each piece
EMULATE, FALL_BACK = 1, 0
_FINDING = 8  # floats that each work-group of a survey leaves
_LINE_WRITERS = 8  # work-items that split one chunk, 16 bytes each
_LINE_READERS = 32  # work-items that survey one line
_REBUILT = 8  # neighbouring elements of C for each work-item


def verdict_of(earlier: Scratch | None) -> View:
    """The place after those of the earlier pieces."""
    return View(VERDICTS, INT, (1, 1), (0, 0), offset=earlier.width if earlier else 0)


def _gated(launch: Launch, verdict: View, wanted: int) -> Launch:
    """The launch, made to do nothing unless the verdict is `wanted`."""
    source = replace(launch.source, values=(*launch.source.values, ("runs_if", wanted)))
    return replace(launch, source=source, arguments={**launch.arguments, "verdict": verdict})


def as_fallback(launch: Launch, verdict: View) -> Launch:
    """It does not count as a multiply, since it seldom runs."""
    return _gated(replace(launch, product=None), verdict, FALL_BACK)


def is_fallback(launch: Launch) -> bool:
    return ("runs_if", FALL_BACK) in launch.source.values


def emulate(strategy: Emulated, product: Product, factors: Factors, verdict: View) -> list[Launch]:
    """All but the native kernel's."""
    narrow, scheme = strategy.narrowed(product), strategy.scheme
    scales = {
        f"{name}_scales": scheme.scales_of(getattr(product, name), f"scales of {name}")
        for name in "ab"
    }
    surveys = [
        _survey(strategy, name, getattr(product, name), scales[f"{name}_scales"]) for name in "ab"
    ]
    # Some of b is still in the cache.
    steps = [
        _split(strategy, name, getattr(product, name), scales[f"{name}_scales"], parts)
        for name, parts in (("b", narrow.b), ("a", narrow.a))
    ]
    (kernel,) = multiply(strategy.narrow, narrow, factors)
    if scheme.planes:
        steps.append(replace(kernel, arguments=kernel.views))
        steps.append(_rebuild(strategy.device, narrow.c, scales, product.c, factors))
    else:
        steps.append(replace(kernel, arguments={**kernel.arguments, **scales}))
    guard = _guard(strategy, surveys, product.a, verdict)
    return [*surveys, guard, *(_gated(each, verdict, EMULATE) for each in steps)]


def _group_size(device: Description, wanted: int) -> int:
    """A power of two."""
    return min(wanted, 2 ** int(math.log2(device.max_work_group)))


def _reading(strategy: Emulated, source: View) -> dict[str, object]:
    """The values of templates/emulate/lines.cl.mako."""
    return dict(
        scheme=strategy.scheme,
        source_dtype=source.dtype,
        expansion=source.expansion,
        along_k=source.cols == 1 or abs(source.strides[-2]) < abs(source.strides[-1]),
    )


def _survey(strategy: Emulated, operand: str, source: View, scales: View) -> Launch:
    work_items = _group_size(strategy.device, 512)
    lanes = min(_LINE_READERS, work_items)
    source, scales = source.once(), scales.once()
    groups = scales.blocks(1, work_items // lanes)
    findings = View(f"findings of {operand}", FLOAT, (groups, _FINDING), (_FINDING, 1))
    values = dict(lanes=lanes, work_items=work_items, cut_off=strategy.cut_off)
    return Launch(
        Source.of("emulate/survey", **_reading(strategy, source), **values),
        groups,
        work_items,
        {"from": source, "scales": scales, "findings": findings},
    )


def _guard(strategy: Emulated, surveys: list[Launch], a: View, verdict: View) -> Launch:
    work_items = _group_size(strategy.device, 256)
    of_a, of_b = (each.arguments["findings"] for each in surveys)
    source = Source.of(
        "emulate/guard", wide=strategy.scheme.wide, work_items=work_items, yes=EMULATE, no=FALL_BACK
    )
    depth = Scalar(a.rows, FLOAT.numpy)
    return Launch(source, 1, work_items, dict(of_a=of_a, of_b=of_b, verdict=verdict, depth=depth))


def _split(strategy: Emulated, operand: str, source: View, scales: View, parts: View) -> Launch:
    work_items = _group_size(strategy.device, 128)
    lanes = min(_LINE_WRITERS, work_items)
    halves, run = strategy.halves(operand), strategy.narrow.half_run
    values = dict(lanes=lanes, work_items=work_items, halves=halves, run=run)
    source = source.once()
    return Launch(
        Source.of("emulate/split", **_reading(strategy, source), **values),
        source.blocks(strategy.scheme.chunk, work_items // lanes),
        work_items,
        {"from": source, "scales": scales.once(), "to": parts.once()},
    )


def _rebuild(
    device: Description, remainders: View, scales: dict[str, View], c: View, factors: Factors
) -> Launch:
    cols = _group_size(device, 64)
    rows = _group_size(device, 256) // cols
    return Launch(
        Source.of("emulate/rebuild", rows=rows, cols=cols, width=_REBUILT),
        c.blocks(rows, cols * _REBUILT),
        rows * cols,
        {"planes": remainders, **scales, "c": c, **factors.arguments(c.dtype)},
    )
