"""float32 and float64 on a kernel for a narrower type, with a native kernel to fall back on."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from clmatmul.core.description import Description
from clmatmul.core.dtypes import HALF
from clmatmul.core.errors import BrokenConstraint, Unsuitable
from clmatmul.core.precisions import Precision
from clmatmul.core.records import EMULATED, Params
from clmatmul.core.vendor import chip_of, opcode_of, vendor_of
from clmatmul.core.views import BATCH_AXES, Axis, Product
from clmatmul.plan.emulation import steps
from clmatmul.plan.emulation.schemes import SCHEMES, SplitScheme, scheme_for
from clmatmul.plan.emulation.verdicts import SQUARE, VERDICTS, Branch, Gate
from clmatmul.plan.launches import Factors, Launch
from clmatmul.plan.pieces import CUT_MULTIPLES, MAX_ELEMENTS, Limits, cut
from clmatmul.plan.plans import Plan, Planner, add_multiplies
from clmatmul.strategies.base import Allowed, Overrides, Strategy, check_values
from clmatmul.strategies.blocked import shape
from clmatmul.strategies.direct import Tiled
from clmatmul.strategies.local import Local
from clmatmul.strategies.tensor import Tensor

_MOST_PARTS_BYTES = 2**33  # so that a launch can count its work-items
# Small blocks, so that even the squares of one bad row keep the whole device busy.
_MENDER = shape(32, 32, 4, 4, unroll=4, layout="linear")
_LEAST_SQUARES = 4  # for each compute unit. With fewer, mending one takes as long as all of C.
_LEAST_CLOCKS = 500_000  # of a product in which an idle launch costs under 2%
_SLOW_RATE = 32  # FLOP a clock, for a compute unit of unknown speed


@dataclass(frozen=True)
class Emulated(Planner):
    """It is named and configured as a strategy is, with the parameters of its narrow `kernel`."""

    native: Strategy

    name = EMULATED

    @classmethod
    def allowed(cls) -> Allowed:
        known = Tensor.allowed() | Local.allowed()
        unused = "split_k", "gather", "align", "layout"
        return {name: known[name] for name in known if name not in unused}

    @classmethod
    def refusal(cls, device: Description, precision: Precision) -> str | None:
        if precision.real.multiply not in SCHEMES:
            return "only float32, float64 and their complex types are emulated"
        return Strategy.refusal(device, precision)

    @classmethod
    def has_matrix_cores(cls, device: Description, precision: Precision) -> bool:
        """Whether it would use them. Without them it is only a slow way to the same result."""
        if cls.refusal(device, precision):
            return False
        return not Tensor.refusal(device, SCHEMES[precision.real.multiply].narrow)

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        family = Tensor if cls.has_matrix_cores(device, precision) else Local
        for params in family.candidates(device, SCHEMES[precision.real.multiply].narrow):
            yield {name: value for name, value in params.items() if name in cls.allowed()}

    @classmethod
    def configure(
        cls, device: Description, precision: Precision, overrides: Overrides | None = None
    ) -> "Emulated":
        check_values(cls.name, cls.allowed(), overrides := overrides or {})
        if reason := cls.refusal(device, precision):
            raise Unsuitable(reason)
        on_cores = "instruction" in overrides or cls.has_matrix_cores(device, precision)
        family = Tensor if on_cores else Local
        if foreign := sorted(overrides.keys() - family.allowed()):
            raise BrokenConstraint(
                f"{cls.name}: here it runs on the {family.name} kernel, which has no {foreign[0]}"
            )
        try:
            narrow = family.configure(device, SCHEMES[precision.real.multiply].narrow, overrides)
        except BrokenConstraint as broken:
            raise BrokenConstraint(str(broken).replace(family.name, cls.name, 1)) from None
        return cls(narrow, (Tiled if device.kind == "cpu" else Local).configure(device, precision))

    @property
    def device(self) -> Description:
        return self.kernel.device

    @property
    def precision(self) -> Precision:
        return self.native.precision

    @cached_property
    def params(self) -> Params:
        return {name: value for name, value in self.kernel.params.items() if name in self.allowed()}

    def scheme_for(self, product: Product) -> SplitScheme:
        return scheme_for(self.precision.multiply, product.is_complex)

    @cached_property
    def mender(self) -> Strategy | None:
        """The native kernel for single squares."""
        with suppress(BrokenConstraint):
            vector = self.precision.sums.texel
            params = _MENDER | {"vector": vector, "block_k": 8 * vector}
            if self.device.kind == "cpu":
                params["tile_n"] = 16
            elif vendor_of(self.device).takes_ptx:  # AMD's compiler would spill
                params |= {"unroll": 16, "fetch": "early"}
            return Local.configure(self.device, self.precision, params)
        return None

    def most_marks(self, piece: Product) -> int:
        """The squares that can be mended before the native kernel would be faster for all."""
        scheme, chip = self.scheme_for(piece), chip_of(self.device)
        c, real, units = scheme.whole(piece).c, piece.real, self.device.compute_units
        flops = 2 * scheme.products * real.c.blocks(1, 1) * real.extent("k")
        rate = chip.matrix.get(scheme.narrow.multiply.name) or _SLOW_RATE
        squares = c.blocks(SQUARE, SQUARE)
        is_large = squares >= _LEAST_SQUARES * units and flops >= _LEAST_CLOCKS * rate * units
        if not (is_large and min(c.rows, c.cols) >= SQUARE and self.mender):
            return 0
        gains_little = self.precision.is_double and chip.has_fast_float64
        return squares // (16 if gains_little else 4)

    def halves(self, operand: str) -> tuple[str, ...]:
        """Of a float32, in the order that they follow each other along K.

        A matrix-core kernel pairs them up itself. For any other, they are laid out in pairs.
        """
        if self.kernel.uses_matrix_cores:
            return "high", "low"
        return ("low", "high", "high") if operand == "a" else ("high", "low", "high")

    @property
    def keeps_subnormals(self) -> bool:
        """Whether it counts on float16 numbers that some matrix cores take for zero."""
        opcode = opcode_of(self.device, HALF)
        return self.kernel.precision.has_halves and not (opcode and opcode.flushes_subnormals)

    @property
    def cut_off(self) -> float:
        """The most that a scaled element loses for being small."""
        if self.precision.is_double:
            return 0.5  # it becomes a whole number
        return 2.0**-25 if self.keeps_subnormals else 2.0**-14

    def narrowed(self, product: Product) -> Product:
        scheme = self.scheme_for(product)
        return scheme.narrowed(scheme.whole(product), 1 if scheme.planes else len(self.halves("a")))

    def cut_along(self, limits: Limits, piece: Product) -> Axis | None:
        """Splitting reads any layout, so nothing is packed."""
        if piece.has_blocks:
            raise Unsuitable("emulation takes no quantised weights")
        axis = self._too_large(limits, piece)
        return limits.too_slow(piece, self.narrowed(piece)) if axis is None else axis

    def add(self, plan: Plan, limits: Limits, pieces: list[Product], factors: Factors) -> None:
        for piece in pieces:
            c = self.scheme_for(piece).whole(piece).c
            gate = Gate.of(plan.scratch.get(VERDICTS), c, self.most_marks(piece))
            its_factors = factors._replace(beta=1) if piece.continues else factors
            for launch in steps.emulate(self, piece, its_factors, gate):
                plan.add(launch, piece)
            if gate.marked:
                plan.launches += self._mending(plan, limits.whole, piece, factors, gate)
            parts = list(cut(piece, Limits(self.native, limits.whole)))
            for launch in _launches(plan, self.native, parts, factors):
                plan.launches.append(gate.on(Branch.FALL_BACK, launch))

    def _mending(
        self, plan: Plan, whole: Product, piece: Product, factors: Factors, gate: Gate
    ) -> Iterator[Launch]:
        kernel, cols = self.mender, self.scheme_for(piece).square_cols
        assert kernel and gate.marked
        limits = Limits(kernel, whole)
        # Any other cut would move C against the marks.
        parts = list(cut(piece, lambda part: None if limits(part) is None else "k"))
        groups = gate.marked.cols * (SQUARE // kernel.block_m) * (cols // kernel.block_n)
        for each in _launches(plan, kernel, parts, factors):
            if each.product:
                yield gate.on(Branch.MEND, replace(each, groups=groups), cols)
            else:
                yield gate.on(Branch.MEND, each)

    def _too_large(self, limits: Limits, piece: Product) -> Axis | None:
        scheme, narrow = self.scheme_for(piece), self.narrowed(piece)
        if len(narrow.c.batch) > BATCH_AXES:
            return 0
        if piece.real.extent("k") > scheme.piece_depth(limits.whole.real):
            return "k"
        # Each cut along K costs another pass over C, so it comes last.
        cuts: dict[str, Axis] = {
            "a": "m" if piece.c.rows > CUT_MULTIPLES[0] else "k",
            "b": "n" if piece.c.cols > CUT_MULTIPLES[0] else "k",
            "c": "m" if piece.c.rows > piece.c.cols else "n",
        }
        for name, axis in cuts.items():
            view = getattr(piece, name).once()
            size = scheme.scratch_bytes(name, narrow)
            if size > min(limits.scratch_bytes[name], _MOST_PARTS_BYTES):
                return next((axis for axis, count in enumerate(view.batch) if count > 1), axis)
        if steps.most_work_items(piece.real) > MAX_ELEMENTS:
            return 0 if piece.c.batch else cuts["c"]
        return None


def _launches(plan: Plan, kernel: Strategy, parts: list[Product], factors: Factors) -> list[Launch]:
    """Their scratch memory is reserved in `plan`."""
    own = Plan(scratch=plan.scratch)
    add_multiplies(own, kernel, parts, factors)
    return own.launches
