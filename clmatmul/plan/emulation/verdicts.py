"""How the guard's verdict chooses among launches that the host has all enqueued.

Each kernel first reads the verdict, and returns at once unless it is on that branch. See
templates/lib/gate.cl.mako.
"""

from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from clmatmul.core.dtypes import INT
from clmatmul.core.views import View, ceil_div, dense_strides
from clmatmul.plan.launches import Launch
from clmatmul.strategies.layouts import Scratch

VERDICTS = "verdicts"  # the name of their memory
WORDS = 2  # for each piece: its verdict, and the count of its marked squares
SQUARE = 64  # the side of the parts of C that the guard judges one by one


class Branch(IntEnum):
    EMULATE = 0
    MEND = 1  # emulate, and then compute the marked squares natively
    FALL_BACK = 2


class Gate(NamedTuple):
    verdict: View
    # If any squares may be mended: whether each one failed, and the numbers of those that did.
    marks: View | None
    marked: View | None

    @staticmethod
    def of(earlier: Scratch | None, c: View, most_marks: int) -> "Gate":
        """Its verdict lies after those of the `earlier` pieces."""
        verdict = View(VERDICTS, INT, (1, WORDS), (0, 1), offset=earlier.width if earlier else 0)
        if not most_marks:
            return Gate(verdict, None, None)
        shape = (*c.batch, ceil_div(c.rows, SQUARE), ceil_div(c.cols, SQUARE))
        marks = View("marks", INT, shape, dense_strides(shape))
        return Gate(verdict, marks, View("marked", INT, (1, most_marks), (0, 1)))

    def on(self, branch: Branch, launch: Launch, square_cols: int = 0) -> Launch:
        """One that writes C needs `square_cols`, the width of a square there."""
        values: dict[str, object] = {"runs_if": branch}
        arguments = {**launch.arguments, "verdict": self.verdict}
        if self.marks and self.marked and square_cols:
            values["square"] = SQUARE, square_cols
            arguments["marks"] = self.marked if branch is Branch.MEND else self.marks
        source = launch.source.with_values(**values)
        # A native kernel seldom runs, so it does not count as the multiply.
        product = launch.product if branch is Branch.EMULATE else None
        return replace(launch, source=source, arguments=arguments, product=product)


def branch_of(launch: Launch) -> Branch:
    found = dict(launch.source.values).get("runs_if")
    return found if isinstance(found, Branch) else Branch.EMULATE


def is_fallback(launch: Launch) -> bool:
    return branch_of(launch) is not Branch.EMULATE
