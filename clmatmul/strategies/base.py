"""What a strategy is: an instance is one kernel configuration for one device and real precision."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import MISSING, dataclass, field, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.core.dtypes import FLOAT, Conversion, DType
from clmatmul.core.errors import BrokenConstraint, Unsuitable
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.vendor import Vendor, vendor_of
from clmatmul.core.views import Product, View
from clmatmul.strategies.arguments import Pointer, Struct
from clmatmul.strategies.costs import Costs
from clmatmul.strategies.layouts import WORKSPACE, Layout
from clmatmul.strategies.splitting import Split, split_of

# Each is whether it holds, and the rule in words.
Constraints = Iterator[tuple[bool, str]]
Allowed = dict[str, range | tuple[int | str, ...]]  # the values of each parameter
Overrides = Mapping[str, int | str]  # the user's values for some of them


def parameter(allowed: range | tuple[int | str, ...], default: Any = MISSING) -> Any:
    return field(default=default, metadata={"allowed": allowed})


def check_values(owner: str, known: Allowed, params: Overrides) -> None:
    for name, value in params.items():
        if name not in known:
            raise ValueError(f"{owner} has no parameter {name!r}; it has {', '.join(known)}")
        allowed = known[name]
        if type(value) is not type(allowed[0]) or value not in allowed:
            if isinstance(allowed, range):
                wanted = f"a whole number from {allowed[0]} to {allowed[-1]}"
            else:
                wanted = f"one of {', '.join(map(str, allowed))}"
            raise BrokenConstraint(f"{owner}: {name} must be {wanted}, not {value!r}")


def vendors_tiles(name: str, device: Description, precision: Precision) -> Iterable[Params]:
    tiles = vendor_of(device).tiles.get(name)
    return tiles(device, precision) if tiles else ()


class Traffic(NamedTuple):
    """The bytes that the multiply's work-items load from each level, apart from the old C."""

    local: int = 0
    texture: int = 0
    cached: int = 0


@dataclass(frozen=True)
class Side:
    """A block along M, which operand a supplies, or along N, which b does."""

    operand: str
    block: int

    @property
    def axis(self) -> str:
        return "m" if self.operand == "a" else "n"

    @property
    def edge(self) -> str:
        """The coordinate of C that runs this way."""
        return "row" if self.operand == "a" else "col"

    @property
    def letters(self) -> tuple[str, str, str]:
        """For a template that is written for `a`, `A` and `M`, and repeated for the other side."""
        return self.operand, self.operand.upper(), self.axis.upper()


def split_k_parameter() -> Any:
    """For a kernel that can share a block's K among work-groups: templates/lib/jobs.cl.mako."""
    return parameter(range(1, 1025), default=1)


@dataclass(frozen=True, kw_only=True)
class Strategy(ABC):
    name: ClassVar[str]
    cost_model: ClassVar[type[Costs]] = Costs
    band: ClassVar[int] = 1  # see block_at in templates/lib/view.cl.mako
    # Whether each job goes to the first compute unit with room, rather than to a fixed one.
    fills_gaps: ClassVar[bool] = True
    # Such a kernel has its own ceiling, may round its inputs, and must pass a self-check.
    uses_matrix_cores: ClassVar[bool] = False
    decodes: ClassVar[bool] = False  # whether it is built for one format of quantised weights
    converts: ClassVar[bool] = False  # whether it can read an operand of another ordinary type
    # Whether neighbouring work-items read the same address, of local and of global memory.
    broadcasts_local: ClassVar[bool] = True
    broadcasts_global: ClassVar[bool] = False

    # Unless they are parameters.
    tile_m = 1
    tile_n = 1

    device: Description
    precision: Precision
    block_m: int = parameter(range(1, 1025))
    block_n: int = parameter(range(1, 1025))
    split_k: int = 1

    @classmethod
    def allowed(cls) -> Allowed:
        return {each.name: each.metadata["allowed"] for each in fields(cls) if each.metadata}

    @classmethod
    def refusal(cls, device: Description, precision: Precision) -> str | None:
        """Why the device cannot run this strategy with any parameters."""
        if precision.rounds_inputs:
            return f"only matrix cores have {precision}"
        return "the device has no float64" if precision.is_double and not device.float64 else None

    @classmethod
    @abstractmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        """Built-in parameters, the best first, ending with some that any device can run."""

    @classmethod
    def configure(
        cls, device: Description, precision: Precision, overrides: Overrides | None = None
    ) -> "Strategy":
        """The best built-in parameters that the device can run, with `overrides` on top."""
        overrides, precision = (
            overrides or {},
            precision.real_with_weights if cls.decodes else precision.real,
        )
        check_values(cls.name, cls.allowed(), overrides)
        if reason := cls.refusal(device, precision):
            raise Unsuitable(reason)

        def make(params: Mapping[str, Any]) -> "Strategy":
            return cls(device=device, precision=precision, **params)

        for params in cls.candidates(device, precision):
            if not (broken := make(params).broken_constraint()):
                break
        else:
            raise Unsuitable(f"no built-in parameters fit the device: {broken}")
        strategy = make({**params, **overrides})
        if broken := strategy.broken_constraint():
            raise BrokenConstraint(f"{cls.name}: {broken}")
        return strategy

    def broken_constraint(self) -> str | None:
        return next((rule for holds, rule in self.constraints() if not holds), None)

    def constraints(self) -> Constraints:
        """In an order in which each may take those before it for granted."""
        limit = self.device.max_work_group
        yield (
            self.work_items <= limit,
            f"a block of {self.block_m}x{self.block_n} needs {self.work_items} work-items, "
            f"and the device allows {limit} in a work-group",
        )

    def multiple_of(self, name: str, size: int, meaning: str) -> tuple[bool, str]:
        """The constraint that a parameter is a multiple of `size`."""
        value = getattr(self, name)
        return value % size == 0, f"{name} ({value}) must be a multiple of {meaning} ({size})"

    def fits_local(self, what_needs: str, needed: int) -> tuple[bool, str]:
        """The constraint that so many bytes fit in local memory."""
        rule = f"{what_needs} {needed} bytes of local memory, and the device has {self.local_limit}"
        return needed <= self.local_limit, rule

    @property
    def local_limit(self) -> int:
        return self.device.local_bytes

    @cached_property
    def params(self) -> Params:
        return {name: getattr(self, name) for name in self.allowed()}

    @property
    def vendor(self) -> Vendor:
        return vendor_of(self.device)

    @cached_property
    def costs(self) -> Costs:
        return self.cost_model(self)

    def with_split(self, split_k: int) -> "Strategy":
        """The same object every time, with all that it has worked out so far."""
        if split_k not in self._by_split:
            other = self._by_split[split_k] = replace(self, split_k=split_k)
            vars(other)["_by_split"] = self._by_split
        return self._by_split[split_k]

    @cached_property
    def _by_split(self) -> dict[int, "Strategy"]:
        return {self.split_k: self}

    @cached_property
    def dtype(self) -> DType:
        """Of the operands, as the kernel loads them."""
        return self.precision.inputs

    def can_load(self, view: View) -> bool:
        """Whether the view's type lets the kernel read it as it lies."""
        dtype, sums = view.dtype, self.precision.sums
        is_ordinary = dtype.block == 1 and not dtype.is_complex and dtype.size <= sums.size
        converts = self.converts and is_ordinary and not sums.is_integer
        return view.holds(dtype if converts else self.dtype)

    @property
    def half_run(self) -> int:
        """With `precision.has_halves`: the high halves along K before their low ones follow."""
        return 16

    @property
    def sums_in_runs(self) -> bool:
        """Whether the kernels that `auto` picks set partial sums aside. A GPU lacks the room."""
        return self.device.kind == "cpu"

    @property
    def tile(self) -> tuple[int, int]:
        """The rows and columns of sums that a work-item holds."""
        return self.tile_m, self.tile_n

    @property
    def sides(self) -> tuple[Side, Side]:
        return Side("a", self.block_m), Side("b", self.block_n)

    @cached_property
    def tiles(self) -> int:
        """In a block."""
        rows, cols = self.tile
        return (self.block_m // rows) * (self.block_n // cols)

    @property
    def work_items(self) -> int:
        return self.tiles

    @property
    def widest(self) -> int:
        """Of the vectors in which it computes."""
        return 1

    @abstractmethod
    def packing(self, operand: str, view: View) -> Layout | None:
        """The layout to pack operand "a" or "b" into, or None if it can be read as it is."""

    @abstractmethod
    def traffic(self, product: Product) -> Traffic: ...

    def layouts(self, product: Product) -> tuple[Layout | None, ...]:
        """What the kernel for this product assumes of a and of b. None allows any strides."""
        return self.packing("a", product.a), self.packing("b", product.b)

    def result_layout(self, c: View) -> Layout | None:
        return None

    def own_arguments(self, product: Product) -> Mapping[str, int | Pointer | Struct]:
        """Those of its kernel that come after alpha and beta."""
        return {}

    def workspace(self, split: Split | None) -> View | None:
        """Memory that the multiply kernel takes after C, for its own use. It starts as zeros."""
        if not (split and self.last_slice_gathers(split)):
            return None
        return View(WORKSPACE, FLOAT, (1, self.slots), (0, 1))  # a counter for each split block

    @property
    def template(self) -> str:
        return f"gemm/{self.name}"

    def source(self, product: Product, **values: object) -> Source:
        """The multiply kernel for operands that are packed as `packing` asked."""
        # The kernel learns the number of slices at run time, so one build serves them all.
        unsplit, is_mixed = self.with_split(1), self.converts or self.decodes
        split = split_of(self, product)
        return Source.of(
            self.template,
            strategy=unsplit,
            precision=self.precision,
            dtype=self.dtype,
            dtypes=(product.a.dtype, product.b.dtype) if is_mixed else (self.dtype,) * 2,
            c_dtype=product.c.dtype,
            widen=Conversion(self.dtype, self.precision.sums),
            layouts=self.layouts(product),
            c_layout=self.result_layout(product.c),
            splits=split is not None,
            last_gathers=bool(split and self.last_slice_gathers(split)),
            workspace=self.workspace(split),
            **unsplit.params,
            **values,
        )

    def blocks(self, product: Product) -> int:
        return product.c.blocks(self.block_m, self.block_n)

    def groups(self, product: Product) -> int:
        split = split_of(self, product)
        return self.blocks(product) + (split.blocks * (split.slices - 1) if split else 0)

    @property
    def slab_depth(self) -> int:
        """Slices of K start at multiples of this."""
        return 1

    @property
    def gathers_itself(self) -> bool:
        """Whether the slices of any split K meet and add up their sums, with no further launch."""
        return False

    def last_slice_gathers(self, split: Split) -> bool:
        """Whether the last to finish adds them up: templates/nvidia/lib/last_slice.cl.mako."""
        return False

    @property
    def resident(self) -> int:
        """About how many work-groups a compute unit runs at once."""
        return 1

    @property
    def slots(self) -> int:
        return self.device.compute_units * self.resident
