"""The launches of one emulated product.

                      +-- few squares of C fail --> split --> narrow multiply (--> rebuild) --> mend
    survey --> guard -+
                      +-- many fail --------------> the native kernel's launches

The host enqueues every branch and never waits: see verdicts.py.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.core.dtypes import FLOAT, DType
from clmatmul.core.views import Expansion, Product, View, ceil_div
from clmatmul.plan.emulation.schemes import SplitScheme
from clmatmul.plan.emulation.verdicts import SQUARE, Branch, Gate
from clmatmul.plan.launches import Factors, Launch, Scalar, multiply
from clmatmul.strategies.layouts import Layout

if TYPE_CHECKING:
    from clmatmul.plan.emulation import Emulated

_FINDINGS = 8  # floats that a survey leaves for each line, and for each work-group
_LINE_WRITERS = 8  # work-items that split one chunk, 16 bytes each
_LINE_READERS = 32  # work-items that survey one line
_GROUP_LINES = 16  # in a work-group of either
_GUARDS = 256  # work-items that sample one square
_GUARD_GROUPS = 2  # for each compute unit
_REBUILT = 8  # neighbouring real numbers of C for each work-item


def emulate(method: Emulated, piece: Product, factors: Factors, gate: Gate) -> list[Launch]:
    """All but the native kernels'."""
    scheme, narrow = method.scheme_for(piece), method.narrowed(piece)
    wide, (a, b) = scheme.whole(piece), scheme.lines(piece)
    scales = {
        f"{name}_scales": scheme.scales_of(getattr(wide, name), f"scales of {name}")
        for name in "ab"
    }
    reading = _Reading(method, scheme, {"a": a, "b": b})
    survey = _survey(reading, scales, gate)
    (kernel,) = multiply(method.kernel, narrow, factors)
    if scheme.moduli:
        rest = {name: each for name, each in kernel.arguments.items() if type(each) is not Scalar}
        source = kernel.source.with_values(moduli=scheme.moduli)
        first = [replace(kernel, source=source, arguments=rest)]
        last = _rebuild(method.device, scheme, narrow.c, scales, piece.real.c, factors)
    else:
        first, last = [], replace(kernel, arguments={**kernel.arguments, **scales})
    return [
        survey,
        _guard(reading, wide.c, gate),
        *(gate.on(Branch.EMULATE, x) for x in (_split(reading, wide, scales, narrow), *first)),
        gate.on(Branch.EMULATE, last, scheme.square_cols),
    ]


def most_work_items(product: Product) -> int:
    """A bound for the survey and the split, which pad the lines of each matrix to a work-group."""
    lines = math.prod(product.c.batch) * (product.c.rows + product.c.cols + 2 * _GROUP_LINES)
    return lines * (_LINE_READERS + product.extent("k") // _LINE_WRITERS)


def _group_size(device: Description, wanted: int, base: int = 2) -> int:
    """A power of `base`."""
    return min(wanted, int(base ** int(math.log2(device.max_work_group) / math.log2(base))))


class _Operand(NamedTuple):
    name: str
    dtype: DType
    expansion: Expansion | None
    along_k: bool


class _Reading(NamedTuple):
    """For the kernels that read the lines of A and B: see templates/emulate/lines.cl.mako."""

    method: Emulated
    scheme: SplitScheme
    views: dict[str, View]

    def source(self, step: str, work_items: int, lanes: int, **values: object) -> Source:
        operands = []
        for name, view in self.views.items():
            along_k = view.cols == 1 or abs(view.strides[-2]) < abs(view.strides[-1])
            operands.append(_Operand(name, view.dtype, view.expansion, along_k))
        values |= dict(scheme=self.scheme, operands=tuple(operands), cut_off=self.method.cut_off)
        lanes = min(lanes, work_items)
        return Source.of(f"emulate/{step}", work_items=work_items, lanes=lanes, **values)

    @property
    def surveyors(self) -> int:
        return _group_size(self.method.device, _GROUP_LINES * _LINE_READERS)

    @property
    def report_lines(self) -> int:
        return ceil_div(self.surveyors, _LINE_READERS)

    def reports(self) -> dict[str, View]:
        """With a row for each work-group of the survey."""
        found, lines = {}, self.report_lines
        for name, view in self.views.items():
            shape = (*view.batch, ceil_div(view.cols, lines), (1 + lines) * _FINDINGS)
            rows = view.reshaped(shape, view.strides)
            found[f"of_{name}"] = Layout.rows_of(1).view(rows, f"findings of {name}", FLOAT)
        return found


def _once(**views: View) -> dict[str, View]:
    return {name: view.once() for name, view in views.items()}


def _survey(reading: _Reading, scales: dict[str, View], gate: Gate) -> Launch:
    views = _once(**reading.views, **scales, **reading.reports())
    groups = sum(views[f"{name}_scales"].blocks(1, reading.report_lines) for name in "ab")
    source = reading.source("survey", reading.surveyors, _LINE_READERS)
    return Launch(source, groups, reading.surveyors, views | {"verdict": gate.verdict})


def _guard(reading: _Reading, c: View, gate: Gate) -> Launch:
    work_items = _group_size(reading.method.device, _GUARDS, base=4)
    values = dict(report_lines=reading.report_lines, has_marks=bool(gate.marks))
    source = reading.source("guard", work_items, _GUARDS // SQUARE, **values)
    views = reading.views | reading.reports() | {"verdict": gate.verdict}
    if gate.marks and gate.marked:
        views |= {"marks": gate.marks, "marked": gate.marked}
    squares, slots = c.blocks(SQUARE, SQUARE), _GUARD_GROUPS * reading.method.device.compute_units
    groups = max(min(squares, slots), ceil_div(squares, work_items))
    return Launch(source, groups, work_items, views)


def _split(reading: _Reading, wide: Product, scales: dict[str, View], narrow: Product) -> Launch:
    method, scheme = reading.method, reading.scheme
    work_items = _group_size(method.device, _GROUP_LINES * _LINE_WRITERS)
    lines = ceil_div(work_items, _LINE_WRITERS)
    views = _once(**reading.views, **scales, a_parts=narrow.a, b_parts=narrow.b)
    groups = sum(each.once().blocks(scheme.chunk, lines) for each in (wide.a, wide.b))
    source = reading.source(
        "split", work_items, _LINE_WRITERS, halves=tuple(map(method.halves, "ab")),
        run=method.kernel.half_run, conjugates=(wide.a.conjugate, wide.b.conjugate),
    )  # fmt: skip
    return Launch(source, groups, work_items, views)


def _rebuild(
    device: Description,
    scheme: SplitScheme,
    remainders: View,
    scales: dict[str, View],
    c: View,
    factors: Factors,
) -> Launch:
    cols = _group_size(device, 64)
    rows = _group_size(device, 256) // cols
    return Launch(
        Source.of("emulate/rebuild", moduli=scheme.moduli, rows=rows, cols=cols, width=_REBUILT),
        c.blocks(rows, cols * _REBUILT),
        rows * cols,
        {"planes": remainders, **scales, "c": c, **factors.arguments(c.dtype)},
    )
