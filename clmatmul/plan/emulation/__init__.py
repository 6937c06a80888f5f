"""float32 and float64 on a kernel for a narrower type, with a native kernel to fall back on."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from clmatmul.core.description import Description
from clmatmul.core.errors import BrokenConstraint, Unsuitable
from clmatmul.core.precisions import Precision
from clmatmul.core.records import EMULATED, Params
from clmatmul.core.views import Product, View
from clmatmul.plan.emulation.schemes import SCHEMES, SplitScheme
from clmatmul.strategies.base import Strategy, Traffic
from clmatmul.strategies.local import Local
from clmatmul.strategies.tensor import Tensor
from clmatmul.strategies.tiled import Tiled


@dataclass(frozen=True, kw_only=True)
class Emulated(Strategy):
    """Its parameters are those of the narrow kernel. runtime/emulation.py has its launches."""

    name = EMULATED
    broadcasts_local = False

    narrow: Strategy
    native: Strategy

    @classmethod
    def allowed(cls) -> dict[str, range | tuple[int | str, ...]]:
        known = Tensor.allowed() | Local.allowed()
        unused = "split_k", "gather", "align", "layout"
        return {name: known[name] for name in known if name not in unused}

    @classmethod
    def refusal(cls, device: Description, precision: Precision) -> str | None:
        if precision.real.multiply not in SCHEMES:
            return "only float32, float64 and their complex types are emulated"
        return super().refusal(device, precision)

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
        cls,
        device: Description,
        precision: Precision,
        overrides: Mapping[str, int | str] | None = None,
    ) -> "Emulated":
        overrides = overrides or {}
        cls.check_values(overrides)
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
        native = (Tiled if device.kind == "cpu" else Local).configure(device, precision)
        return cls(
            device=device, precision=precision.real, block_m=narrow.block_m, block_n=narrow.block_n,
            narrow=narrow, native=native,
        )  # fmt: skip

    @property
    def kernel(self) -> Strategy:
        return self.narrow

    def with_kernel(self, kernel: Strategy) -> "Emulated":
        return replace(self, narrow=kernel, block_m=kernel.block_m, block_n=kernel.block_n)

    @cached_property
    def all_params(self) -> Params:
        return {name: value for name, value in self.narrow.params.items() if name in self.allowed()}

    @property
    def scheme(self) -> SplitScheme:
        return SCHEMES[self.precision.multiply]

    def halves(self, operand: str) -> tuple[str, ...]:
        """Of a float32, in the order that they follow each other along K.

        A matrix-core kernel pairs them up itself. For any other, they are laid out in pairs.
        """
        if self.narrow.uses_matrix_cores:
            return "high", "low"
        return ("low", "high", "high") if operand == "a" else ("high", "low", "high")

    @property
    def keeps_subnormals(self) -> bool:
        """Whether it counts on float16 numbers that CDNA 2's matrix cores take for zero."""
        return self.narrow.precision.has_halves and self.device.architecture != "gfx90a"

    @property
    def cut_off(self) -> float:
        """The most that a scaled element loses for being small."""
        if self.scheme.planes:
            return 0.5  # it becomes a whole number
        return 2.0**-25 if self.keeps_subnormals else 2.0**-14

    def narrowed(self, product: Product) -> Product:
        return self.scheme.narrowed(product, 1 if self.scheme.planes else len(self.halves("a")))

    @property
    def work_items(self) -> int:
        return self.narrow.work_items

    def packing(self, operand: str, view: View) -> None:
        """Splitting reads any layout."""

    def groups(self, product: Product) -> int:
        return self.narrow.groups(self.narrowed(product))

    def worst_seconds(self, product: Product) -> float:
        return self.narrow.worst_seconds(self.narrowed(product))

    def traffic(self, product: Product) -> Traffic:
        """Of a product that is narrow already, as a launch has it."""
        return self.narrow.traffic(product)
