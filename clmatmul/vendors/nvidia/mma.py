"""Matrix cores through mma.sync: NVIDIA's Turing and later."""

from collections.abc import Hashable, Iterator
from functools import cached_property

from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, View
from clmatmul.strategies.base import Constraints, Traffic
from clmatmul.strategies.layouts import Layout
from clmatmul.strategies.splitting import Split, suits_last_slice
from clmatmul.strategies.tensor import PIECE_BYTES, TensorCosts
from clmatmul.vendors.nvidia.chips import capability
from clmatmul.vendors.nvidia.instructions import MMA, WAVE
from clmatmul.vendors.nvidia.tensor import TRANSPOSABLE, NvidiaKernel


class MmaCosts(TensorCosts["Mma"]):
    @property
    def reading(self) -> Hashable:
        return super().reading, self.kernel.copy_sizes

    def access_pattern(self, product: Product) -> str:
        kernel = self.kernel
        layouts = kernel.layouts(product)
        if any(layout.vector * kernel.dtype.size == 2 for layout in layouts):
            return "odd unaligned"
        return "unaligned" if kernel.copies_narrowly(layouts) else super().access_pattern(product)


class Mma(NvidiaKernel):
    cost_model = MmaCosts
    family, opcodes = "mma", MMA
    needs = "needs NVIDIA's matrix cores of compute capability 7.5 or later"

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        if precision.is_double:
            return cls._shapes((128, 128, 8, 8, 4), (64, 64, 4, 8, 3))
        if precision.run_roundoff:  # a larger tile leaves no registers for the sums of a run
            return cls._shapes((128, 128, 8, 8, 3), (64, 64, 4, 8, 3))
        return cls._shapes((128, 256, 8, 16, 3), (128, 128, 8, 16, 3), (64, 64, 4, 8, 3))

    def constraints(self) -> Constraints:
        for name in ("block_m", "block_n", "tile_m", "tile_n"):
            value = getattr(self, name)
            yield value.bit_count() == 1, f"with mma, {name} ({value}) must be a power of two"
        yield self.tile_m >= 2 and self.tile_n >= 8, "with mma, the tile must be at least 2x8"
        pieces = self.line_bytes // PIECE_BYTES
        for axis, block, wave in (
            ("m", self.block_m, 8 * self.tile_m),
            ("n", self.block_n, 4 * self.tile_n),
        ):
            least = max(wave, self.slab_depth * self.reads_across, self.work_items // pieces)
            yield (
                block >= least,
                f"with mma and this tile, block_{axis} ({block}) must be at least {least}",
            )
        yield self.work_items >= 64, "with mma, a block must hold at least two waves' tiles"
        yield self.copies_async or self.stages == 3, f"on Turing, stages ({self.stages}) must be 3"
        yield from super().constraints()

    def last_slice_gathers(self, split: Split) -> bool:
        return self.gather == "inside" and suits_last_slice(self, split)

    @property
    def copies_async(self) -> bool:
        """Turing has no cp.async, so there the first stage is in the registers."""
        return capability(self.device) >= 80

    @property
    def local_stages(self) -> int:
        return self.stages - (not self.copies_async)

    @property
    def local_bytes(self) -> int:
        patches = self.work_items // WAVE * 16 * self.patch_pitch * self.precision.sums.size
        return max(self.slab_bytes, patches) + PIECE_BYTES * (self.gather == "inside")

    @property
    def resident(self) -> int:
        registers = min(256, 2 * self.tile_m * self.tile_n * self.precision.sums.size // 4 + 32)
        by_registers = 2**16 // (registers * self.work_items)
        return max(1, min(by_registers, self.local_limit // (self.local_bytes + 1024)))

    @property
    def words(self) -> int:
        """The registers in which a lane holds its share of 8 rows of an operand, for one step."""
        return 1 if self.precision.is_double and self.opcode.m == 8 else 2

    @property
    def step_depth(self) -> int:
        """Four lanes share a step's K. On Turing, it takes several instructions."""
        return 4 * self.words * max(1, 4 // self.dtype.size)

    @property
    def other_registers(self) -> int:
        """Two steps of both halves are in flight, and on Turing a slab."""
        fragments = 4 * self.words * (self.tile_m + self.tile_n // 2)
        held = (self.block_m + self.block_n) * self.line_bytes // 4 // self.work_items
        extra = fragments * self.precision.has_halves + held * (not self.copies_async)
        return super().other_registers + extra

    @cached_property
    def copy_sizes(self) -> tuple[int, ...]:
        """A small block is for products too small to repay packing, so it takes narrow copies."""
        area = self.block_m * self.block_n
        if not self.copies_async:
            return (PIECE_BYTES,)
        if self.dtype.size == 2 and area <= 64 * 128:
            return (PIECE_BYTES, 8, 4, 2) if area <= 64 * 64 else (PIECE_BYTES, 8, 4)
        return (PIECE_BYTES, 8, 4) if area <= 64 * 64 else (PIECE_BYTES,)

    def copy_width(self, view: View) -> int:
        for size in self.copy_sizes:
            if (width := size // view.dtype.size) and view.has_vector_rows(width):
                return width
        return 0

    def copies_narrowly(self, layouts: tuple[Layout, ...]) -> bool:
        return any(layout.vector < self.piece for layout in layouts)

    def result_layout(self, c: View) -> Layout | None:
        """Written one by one, 16-bit elements would take most of a shallow product's time."""
        widths = filter(c.has_vector_rows, (4, 2) if c.dtype.size == 2 else ())
        return next(map(Layout.rows_of, widths), None)

    def uses_ldmatrix(self, layout: Layout) -> bool:
        """It fills 32-bit registers. Without it, fragments are read a word at a time."""
        along_k = layout.along_k and not self.precision.is_double
        return along_k or self.precision.multiply in TRANSPOSABLE

    def traffic(self, product: Product) -> Traffic:
        waves = self.work_items // WAVE
        return Traffic(
            local=self.slab_traffic(product, waves * (8 * self.tile_m + 4 * self.tile_n)),
            cached=self.copied_bytes(product),
        )
