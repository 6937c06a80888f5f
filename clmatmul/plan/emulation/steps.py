"""The launches of one emulated product.

                      +-- yes --> split --> narrow multiply (--> rebuild)
    survey --> guard -+
                      +-- no ---> the native kernel's launches

The host enqueues both branches and never waits. Each kernel first reads the guard's verdict, and
those of the other branch return at once.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.core.dtypes import FLOAT, INT, DType
from clmatmul.core.views import Expansion, Product, View
from clmatmul.plan.launches import Factors, Launch, Scalar, multiply
from clmatmul.strategies.layouts import Scratch

if TYPE_CHECKING:
    from clmatmul.plan.emulation import Emulated

VERDICTS = "verdicts"  # the memory that holds an int32 for each piece
EMULATE, FALL_BACK = 1, 0
_FINDING = 8  # floats that each work-group of a survey leaves
_LINE_WRITERS = 8  # work-items that split one chunk, 16 bytes each
_LINE_READERS = 32  # work-items that survey one line
_GROUP_LINES = 16  # in a work-group of either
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


def emulate(method: Emulated, product: Product, factors: Factors, verdict: View) -> list[Launch]:
    """All but the native kernel's."""
    narrow, scheme = method.narrowed(product), method.scheme
    scales = {
        f"{name}_scales": scheme.scales_of(getattr(product, name), f"scales of {name}")
        for name in "ab"
    }
    survey = _survey(method, product, scales)
    steps = [_split(method, product, scales, narrow)]
    (kernel,) = multiply(method.kernel, narrow, factors)
    if scheme.planes:
        rest = {name: each for name, each in kernel.arguments.items() if type(each) is not Scalar}
        steps.append(replace(kernel, arguments=rest))
        steps.append(_rebuild(method.device, narrow.c, scales, product.c, factors))
    else:
        steps.append(replace(kernel, arguments={**kernel.arguments, **scales}))
    guard = _guard(method, survey, verdict)
    return [survey, guard, *(_gated(each, verdict, EMULATE) for each in steps)]


def most_work_items(product: Product) -> int:
    """A bound for the survey and the split, which pad the lines of each matrix to a work-group."""
    lines = math.prod(product.c.batch) * (product.c.rows + product.c.cols + 2 * _GROUP_LINES)
    return lines * (_LINE_READERS + product.extent("k") // _LINE_WRITERS)


def _group_size(device: Description, wanted: int) -> int:
    """A power of two."""
    return min(wanted, 2 ** int(math.log2(device.max_work_group)))


class _Operand(NamedTuple):
    """What templates/emulate/lines.cl.mako needs to read one."""

    name: str
    dtype: DType
    expansion: Expansion | None
    along_k: bool


def _reading(method: Emulated, product: Product) -> dict[str, object]:
    operands = []
    for name, view in ("a", product.a), ("b", product.b):
        along_k = view.cols == 1 or abs(view.strides[-2]) < abs(view.strides[-1])
        operands.append(_Operand(name, view.dtype, view.expansion, along_k))
    return dict(scheme=method.scheme, operands=tuple(operands))


def _once(**views: View) -> dict[str, View]:
    return {name: view.once() for name, view in views.items()}


def _survey(method: Emulated, product: Product, scales: dict[str, View]) -> Launch:
    work_items = _group_size(method.device, _GROUP_LINES * _LINE_READERS)
    lanes = min(_LINE_READERS, work_items)
    views, groups = _once(a=product.a, b=product.b, **scales), 0
    for name in "ab":
        rows = views[f"{name}_scales"].blocks(1, work_items // lanes)
        views[f"of_{name}"] = View(f"findings of {name}", FLOAT, (rows, _FINDING), (_FINDING, 1))
        groups += rows
    values = dict(lanes=lanes, work_items=work_items, cut_off=method.cut_off)
    source = Source.of("emulate/survey", **_reading(method, product), **values)
    return Launch(source, groups, work_items, views)


def _guard(method: Emulated, survey: Launch, verdict: View) -> Launch:
    work_items = _group_size(method.device, 256)
    a, of_a, of_b = (survey.views[name] for name in ("a", "of_a", "of_b"))
    source = Source.of(
        "emulate/guard", wide=method.scheme.wide, work_items=work_items, yes=EMULATE, no=FALL_BACK
    )
    depth = Scalar(a.rows, FLOAT.numpy)
    return Launch(source, 1, work_items, dict(of_a=of_a, of_b=of_b, verdict=verdict, depth=depth))


def _split(method: Emulated, product: Product, scales: dict[str, View], narrow: Product) -> Launch:
    work_items = _group_size(method.device, _GROUP_LINES * _LINE_WRITERS)
    lanes = min(_LINE_WRITERS, work_items)
    views = _once(a=product.a, b=product.b, **scales, a_parts=narrow.a, b_parts=narrow.b)
    groups = sum(views[name].blocks(method.scheme.chunk, work_items // lanes) for name in "ab")
    halves, run = tuple(map(method.halves, "ab")), method.kernel.half_run
    values = dict(lanes=lanes, work_items=work_items, halves=halves, run=run)
    source = Source.of("emulate/split", **_reading(method, product), **values)
    return Launch(source, groups, work_items, views)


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
