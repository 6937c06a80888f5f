"""The script for a strategy: its plan, written out launch by launch."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.core.problem import Problem
from clmatmul.core.views import View
from clmatmul.export.render import Driver, render
from clmatmul.plan.emulation.verdicts import Branch, branch_of
from clmatmul.plan.launches import Factor, Launch, Scalar
from clmatmul.plan.plans import Plan
from clmatmul.vendors.nvidia.ptx import MARKER, register_cap

_STEPS = {
    "survey": "Choose a scale for each line of A and B, and find how wide a range they hold.",
    "guard": "Decide for each square of C whether emulation is accurate enough.",
    "split": "Scale A and B, and split them into narrow parts.",
    "rebuild": "Rebuild the sums from their remainders, and write C.",
}
_NATIVE_STEPS = {
    Branch.MEND: "Only if the guard marked a few squares of C: a step of their native product.",
    Branch.FALL_BACK: "Only if the guard said no: a step of the native kernel's product.",
}
_PREFIXES = {Branch.EMULATE: "", Branch.MEND: "mending_", Branch.FALL_BACK: "native_"}


def script(
    plan: Plan, problem: Problem, device: Description, driver: Driver, heading: Sequence[str]
) -> str:
    names = _names(plan.launches)
    codes = {name: driver.prelude + each.render() for each, name in names.items()}
    (own_options,) = {launch.source.options for launch in plan.launches if launch.product}
    return render(
        "strategy",
        problem,
        plan=plan,
        device=device,
        driver=driver,
        heading=heading,
        names=names,
        codes=codes,
        marker=MARKER if any(MARKER in code for code in codes.values()) else None,
        cap=register_cap(own_options),
        purpose=_purpose,
        scalar=partial(_scalar, problem),
        fields=_fields,
    )


def _names(launches: Sequence[Launch]) -> dict[Source, str]:
    """GEMM, PACK and so on, with numbers where a plan has several of a kind."""
    kinds = {each.source: _kind(each) for each in launches}
    totals, seen = Counter(kinds.values()), Counter[str]()
    names = {}
    for source, kind in kinds.items():
        seen[kind] += 1
        names[source] = kind.upper() + (f"_{seen[kind]}" if totals[kind] > 1 else "")
    return names


def _kind(launch: Launch) -> str:
    folder, _, name = launch.source.template.partition("/")
    return _PREFIXES[branch_of(launch)] + (name if folder in ("pack", "emulate") else "gemm")


def _purpose(launch: Launch) -> str:
    views = launch.views
    if step := _NATIVE_STEPS.get(branch_of(launch)) or _STEPS.get(_kind(launch)):
        return step
    if product := launch.product:
        sizes = f"{product.c.rows} x {product.c.cols}"
        adds = ", adding to the sums so far" if product.continues else ""
        return f"Multiply: {sizes} elements of c, over {product.extent('k')} steps of K{adds}."
    if launch.packs:
        names = (view.memory.upper() for name, view in views.items() if name.endswith("from"))
        return f"Pack {' and '.join(names)} into the layout that the multiply reads."
    if "parts" in views:
        return "Add up the slices of the blocks whose K was split."
    return "Apply alpha and beta to the finished sums, and round them into C."


def _scalar(problem: Problem, scalar: Scalar) -> str:
    value = scalar.value.value if isinstance(scalar.value, Factor) else str(scalar.value)
    if not problem.product.complex_factors:
        value = value.removesuffix(".real")
    return f"np.{scalar.type.name}({value})"


def _fields(view: View) -> list[str]:
    """The arguments of the script's `view`, in lines."""
    row_stride, col_stride = view.strides[-2:]
    lines = [f"rows={view.rows}, cols={view.cols}, {row_stride=}, {col_stride=}"]
    rest = [f"offset={view.offset}"] if view.offset else []
    if view.batch:
        rest.append(f"batch={[*view.batch][::-1]}, batch_stride={[*view.strides[:-2]][::-1]}")
    return [*lines, ", ".join(rest)] if rest else lines
