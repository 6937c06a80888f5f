"""What makes a kernel fast or slow, for `auto`'s model and for the length of a launch."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, ClassVar, Generic, TypeVar

from clmatmul.core.vendor import chip_of
from clmatmul.core.views import Product, View, ceil_div

if TYPE_CHECKING:
    from clmatmul.strategies.base import Strategy

UNSUITED = "unsuited"  # the access pattern of a product that `auto` must not give a strategy

Kernel = TypeVar("Kernel", bound="Strategy", covariant=True)


class Costs(Generic[Kernel]):
    """Of one configuration."""

    # Operand elements that one compute unit takes in a clock, at worst. It sizes launches.
    cpu_feed: ClassVar[float] = 0.05
    gpu_feed: ClassVar[float] = 8
    gpu_penalty: ClassVar[float] = 1  # how many times slower than the model expects
    has_plain_blocks: ClassVar[bool] = True  # false with a `blocks` or `busy_share` of its own

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    @property
    def reading(self) -> Hashable:
        """Configurations for which this is equal have the same `packing` and `access_pattern`.

        With plain blocks, those and `lines_copied` may depend on a view's `form` alone.
        """
        return self.kernel

    def access_pattern(self, product: Product) -> str:
        """Words for what, in how the packed operands lie, changes the kernel's speed."""
        return ""

    def slowdown(self, access_pattern: str) -> float:
        """A guess at how many times longer a step takes, where nobody has measured it."""
        if access_pattern == UNSUITED:
            return 1000
        return 1.2 if "unaligned" in access_pattern else 1

    def lines_copied(self, view: View) -> float:
        """The cache lines that an operand's element costs, where their number limits speed."""
        return 0

    def busy_share(self, product: Product) -> float:
        """The share of a block that takes time, on average."""
        return 1

    @property
    def flops_per_element(self) -> float:
        """For each operand element that reaches a work-item's registers."""
        rows, cols = self.kernel.tile
        return 2 * rows * cols / (rows + cols)

    def worst_seconds(self, product: Product) -> float:
        """A pessimistic guess at the multiply's time."""
        kernel, device, precision = self.kernel, self.kernel.device, self.kernel.precision
        if device.kind == "cpu":
            per_clock = self.cpu_feed * self.flops_per_element * min(1, 4 / kernel.dtype.size)
        else:
            per_clock = self.gpu_feed * self.flops_per_element * kernel.vendor.lanes(device) / 128
            if precision.is_double and not chip_of(device).has_fast_float64:
                per_clock = min(per_clock, 2)
        rounds = ceil_div(kernel.blocks(product), device.compute_units)
        block_flops = precision.operations * kernel.block_m * kernel.block_n * product.extent("k")
        return rounds * block_flops / (per_clock * max(device.clock_mhz, 500) * 1e6)
