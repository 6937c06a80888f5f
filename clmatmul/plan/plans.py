"""Turns a product into launches. A plan is plain data, made without touching the device."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

from clmatmul.core.description import Description
from clmatmul.core.dtypes import INT, LONG, DType, complex_of
from clmatmul.core.errors import Unsuitable
from clmatmul.core.precisions import Precision
from clmatmul.core.views import Axis, Product, View, dense_strides
from clmatmul.plan import launches
from clmatmul.plan.launches import Factors, Launch
from clmatmul.plan.pieces import MAX_ELEMENTS, Limits, cut, elementwise_pieces, halves
from clmatmul.strategies.base import Strategy, Traffic
from clmatmul.strategies.layouts import WORKSPACE, Layout, Scratch, share_a_launch

_FEW_BYTES = 2**16
_INT8_RUN = 2**17 - 256  # terms that cannot overflow an int32, in whole slabs


@dataclass
class Plan:
    launches: list[Launch] = field(default_factory=list)
    scratch: dict[str, Scratch] = field(default_factory=dict)  # by the name that views use

    @property
    def scratch_sizes(self) -> dict[str, int]:
        return {name: scratch.nbytes for name, scratch in self.scratch.items()}

    def reserve(self, memory: str, scratch: Scratch) -> None:
        self.scratch[memory] = scratch.joined(self.scratch.get(memory, scratch))

    def add(self, launch: Launch, given: Product) -> None:
        """Reserves whatever memory it uses beside that of the `given` product."""
        self.launches.append(launch)
        for view in launch.views.values():
            if view.memory not in (given.a.memory, given.b.memory, given.c.memory):
                elements, is_workspace = view.offset + view.elements, view.memory == WORKSPACE
                self.reserve(view.memory, Scratch(view.dtype, elements, zeroed=is_workspace))


@dataclass(frozen=True)
class Planner:
    """Says how one kernel does a product: where to cut it, and the launches for the pieces."""

    kernel: Strategy

    @property
    def precision(self) -> Precision:
        """Of the products that it takes, if they are real."""
        return self.kernel.precision

    def cut_along(self, limits: Limits, piece: Product) -> Axis | None:
        return limits(piece)

    def add(self, plan: Plan, limits: Limits, pieces: list[Product], factors: Factors) -> None:
        add_multiplies(plan, self.kernel, pieces, factors)

    def pieces(self, limits: Limits, product: Product) -> list[Product]:
        return list(cut(product, partial(self.cut_along, limits)))


def planner_of(method: Strategy | Planner) -> Planner:
    return method if isinstance(method, Planner) else Planner(method)


def check_room(device: Description, buffers: dict[str, int]) -> None:
    """Raises unless the device can hold all these buffers, given in bytes by what to call them."""
    for name, size in buffers.items():
        if size > device.max_buffer_bytes:
            raise Unsuitable(
                f"{name} needs {_in_units(size)}, and the device's largest buffer "
                f"(max_mem_alloc_size) is {_in_units(device.max_buffer_bytes)}"
            )
    if (total := sum(buffers.values())) > device.memory_bytes:
        raise Unsuitable(
            f"{', '.join(buffers)} need {_in_units(total)}, and the device's memory "
            f"(global_mem_size) is {_in_units(device.memory_bytes)}"
        )


def _in_units(size: int) -> str:
    return f"{size / 2**30:,.2f} GiB" if size >= 2**30 else f"{size:,} bytes"


def plan_product(method: Strategy | Planner, product: Product, *, overlaps: bool = False) -> Plan:
    """`overlaps` says that C shares memory with an operand."""
    plan, c, planner = Plan(), product.c, planner_of(method)
    strategy, precision = planner.kernel, planner.precision
    sum_type = complex_of(precision.sums) if product.is_complex else precision.sums
    limits = Limits(strategy, product)
    pieces = planner.pieces(limits, product)
    # Sums that a later piece continues must not be rounded to a narrower C in between.
    continued = any(piece.continues for piece in pieces)
    writable = (precision.sums,) if continued else precision.results
    if any(map(product.real.c.holds, writable)) and not (overlaps or product.complex_factors):
        planner.add(plan, limits, pieces, Factors())
        return plan

    # Sums four times as wide as C go a part at a time, to stay within twice C's bytes.
    parts = [product]
    if sum_type.size > 2 * c.dtype.size and c.nbytes > _FEW_BYTES:
        if overlaps:  # C must wait for all reads of A and B, so the parts go into a copy of it
            copy = _dense(plan, "result", c.dtype, c.shape)
            _add_scaling(plan, strategy.device, c, copy, Factors(1, 0))
            parts = halves(replace(product, c=copy))
        parts = [half for part in parts for half in halves(part)]
    for part in parts:
        sums = _dense(plan, "sums", sum_type, part.c.shape)
        limits = Limits(strategy, product, sums.nbytes + c.nbytes * ("result" in plan.scratch))
        if sum_type is INT and c.dtype is not INT and part.extent("k") > _INT8_RUN:
            sums = _add_long_sums(plan, limits, replace(part, c=sums))
        else:
            planner.add(plan, limits, planner.pieces(limits, replace(part, c=sums)), Factors(1, 0))
        _add_scaling(plan, strategy.device, sums, part.c, Factors())
    if "result" in plan.scratch:
        _add_scaling(plan, strategy.device, copy, c, Factors(1, 0))
    return plan


def _add_long_sums(plan: Plan, limits: Limits, product: Product) -> View:
    """Only an int32 result may wrap around, so for any other, runs of K are added up in int64."""
    totals, depth = _dense(plan, "totals", LONG, product.c.shape), product.extent("k")
    for start in range(0, depth, _INT8_RUN):
        run = replace(product.part("k", start, min(start + _INT8_RUN, depth)), continues=False)
        add_multiplies(plan, limits.strategy, list(cut(run, limits)), Factors(1, 0))
        _add_scaling(plan, limits.strategy.device, product.c, totals, Factors(1, int(start > 0)))
    return totals


def _dense(plan: Plan, memory: str, dtype: DType, shape: tuple[int, ...]) -> View:
    plan.reserve(memory, Scratch(dtype, math.prod(shape)))
    return View(memory, dtype, shape, dense_strides(shape))


def plan_scaling(device: Description, c: View) -> Plan:
    """C = beta * C: what is left of a product with no terms."""
    plan = Plan()
    _add_scaling(plan, device, c, c, Factors(alpha=0))
    return plan


def traffic(method: Strategy | Planner, plan: Plan) -> Traffic:
    kernel = planner_of(method).kernel
    parts = [kernel.traffic(launch.product) for launch in plan.launches if launch.product]
    return Traffic(*map(sum, zip(*parts, strict=True)))


def add_multiplies(plan: Plan, strategy: Strategy, pieces: list[Product], factors: Factors) -> None:
    last_packed: dict[str, View] = {}
    packs: list[tuple[Layout, View, View]] = []

    def readable(operand: str, view: View) -> View:
        layout = strategy.packing(operand, view)
        if layout is None:
            return view
        packed = layout.view(view, f"packed {operand}", strategy.dtype)
        if last_packed.get(operand) != view:
            last_packed[operand] = view
            plan.reserve(packed.memory, layout.scratch(packed))
            packs.append((layout, view, packed))
        return packed

    for piece in (each.real for each in pieces):
        ready = Product(readable("a", piece.a), readable("b", piece.b), piece.c, piece.continues)
        steps = [launches.pack(strategy.device, *each) for each in packs]
        is_shared = share_a_launch(strategy.device, [each[:2] for each in packs])
        is_shared &= sum(each.groups * each.work_items for each in steps) <= MAX_ELEMENTS
        plan.launches += [launches.pack_both(*steps)] if is_shared else steps
        packs.clear()
        its_factors = factors._replace(beta=1) if piece.continues else factors
        for launch in launches.multiply(strategy, ready, its_factors):
            plan.add(launch, ready)


def _add_scaling(plan: Plan, device: Description, sums: View, c: View, factors: Factors) -> None:
    for sums_piece, c_piece in elementwise_pieces(sums, c):
        plan.launches.append(launches.scale(device, sums_piece, c_piece, factors))
