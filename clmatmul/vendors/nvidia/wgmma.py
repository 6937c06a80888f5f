"""Matrix cores through wgmma, fed by the copy engine: NVIDIA's Hopper."""

from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import ClassVar

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.core.dtypes import FLOAT, DType
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, View, ceil_div
from clmatmul.strategies.arguments import Pointer, Struct
from clmatmul.strategies.base import Constraints, Traffic
from clmatmul.strategies.layouts import WORKSPACE, Layout
from clmatmul.strategies.splitting import Split, split_of
from clmatmul.strategies.tensor import PIECE_BYTES, TensorCosts
from clmatmul.vendors.nvidia.instructions import WAVE, WGMMA
from clmatmul.vendors.nvidia.schedule import schedule
from clmatmul.vendors.nvidia.tensor import LINE_BYTES, TRANSPOSABLE, NvidiaKernel
from clmatmul.vendors.nvidia.tensor_maps import REACH, tensor_map

_BOX_ROWS = 16  # of C
_BOX_BYTES = _BOX_ROWS * LINE_BYTES
_SMALL_ARRAYS = 2048  # the barriers, and room to align the slabs
_LOW_BAND = 4
_STARTS = 16  # slabs at which the blocks of a narrow operand start
_HELD = 16  # registers for a wave's part of a slab
WARPGROUP = 4 * WAVE
EQUAL_SHARE, BORROWED_SHARE = 168, 232  # registers, where there are three warpgroups


class WgmmaCosts(TensorCosts["Wgmma"]):
    @property
    def reading(self) -> Hashable:
        return super().reading, self.kernel.is_turned, self.kernel.needs_a_along_k

    def access_pattern(self, product: Product) -> str:
        return "" if self.kernel.result_layout(product.c) else "unaligned"

    def lines_copied(self, view: View) -> float:
        """Measured against a line that straddles, but starts on a sector."""
        kernel = self.kernel
        if kernel.is_narrow(view):  # every block asks for the same few lines
            return 3 / view.cols
        if kernel.line_alignment(view) < kernel.sector_bytes:
            return 1.85 / kernel.slab_depth
        return (1 if kernel.straddles(view) else 0.85) / kernel.slab_depth


class Wgmma(NvidiaKernel):
    cost_model = WgmmaCosts
    family, opcodes = "wgmma", WGMMA
    needs = "wgmma needs compute capability 9.0"
    fills_gaps = False
    sector_bytes: ClassVar[int] = 32

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        least = (64, 128, 2, 32, 6) if precision.result.size == 1 else (64, 64, 2, 16, 8)
        # While one warpgroup adds up a run of halves, another must keep the matrix cores busy.
        more = [(128, 64, 2, 16, 8)] * precision.has_halves
        return cls._shapes((128, 256, 2, 64, 4), (128, 128, 2, 32, 6), *more, least)

    @classmethod
    def to_spare_packing(cls, precision: Precision, product: Product) -> Params:
        piece = PIECE_BYTES // precision.inputs.size
        is_aligned = product.b.has_vector_rows(piece) and product.c.has_vector_rows(piece)
        if not (precision.rounds_inputs and is_aligned):
            return {}
        return next(cls._shapes((256, 128, 64, 2, 4))) | {"gather": "inside"}

    def constraints(self) -> Constraints:
        if self.is_turned:
            yield self.multiple_of("tile_m", 4, "the rows that a work-item writes at once")
            yield (
                self.precision.result.size == 2 or self.precision.rounds_inputs,
                f"with wgmma and {self.precision}, tile_m ({self.tile_m}) must be 2",
            )
            yield self.gathers_itself, "with wgmma and a tile_n of 2, gather must be inside"
        else:
            yield self.tile_m == 2, f"with wgmma and this tile_n, tile_m ({self.tile_m}) must be 2"
            yield (
                self.tile_n in (16, 32, 48, 64),
                f"with wgmma, tile_n ({self.tile_n}) must be 16, 32, 48 or 64",
            )
        for axis, block, tile in zip("mn", (self.block_m, self.block_n), self.tile, strict=True):
            size = 64 if tile == 2 else 4 * tile
            yield (
                block % size == 0 and block <= 256,
                f"with wgmma and this tile, block_{axis} ({block}) must be a multiple of {size}, "
                "and at most 256",
            )
        yield (
            self.precision.result.size > 1 or self.tile_n % 32 == 0,
            f"with wgmma and remainders, tile_n ({self.tile_n}) must be 32 or 64",
        )
        yield from super().constraints()
        yield (
            self.tiles // WAVE * _BOX_BYTES <= self.slab_bytes // self.stages,
            f"with wgmma, a stage must hold {_BOX_BYTES} bytes of C for each of the "
            f"{self.tiles // WAVE} waves; a larger tile_n makes fewer waves",
        )

    @property
    def is_turned(self) -> bool:
        """An instruction has 64 rows but almost any width, which then goes to block_m."""
        return self.tile_n == 2

    @property
    def work_items(self) -> int:
        """With a wave that orders the copies. To lend registers, it needs a whole warpgroup."""
        return self.tiles + (WARPGROUP if self.lends_registers else WAVE)

    @property
    def run_sums(self) -> int:
        """Of a work-item's sums, those that one instruction adds to."""
        count = self.tile_m * self.tile_n
        return count // 2 if self.sums_in_runs and count > 64 else count

    @property
    def other_registers(self) -> int:
        if self.sums_in_runs:
            return self.run_sums + 24
        return super().other_registers + _HELD * (self.is_turned and not self.can_transpose)

    @property
    def lends_registers(self) -> bool:
        """Whether the copying waves give most of theirs to two warpgroups that need them."""
        needed = self.sum_registers + self.other_registers
        return self.tiles == 2 * WARPGROUP and needed > EQUAL_SHARE

    @property
    def register_limit(self) -> int:
        return BORROWED_SHARE if self.lends_registers else super().register_limit

    @property
    def patch_bytes(self) -> int:
        """For each wave's results on their way out: what the slabs leave, as far as it helps."""
        spare = self.local_limit - _SMALL_ARRAYS - self.slab_bytes
        return _BOX_BYTES * (4 if spare >= 4 * _BOX_BYTES * self.tiles // WAVE else 2)

    def boxes_in_strip(self, c_dtype: DType) -> int:
        return ceil_div(2 * self.tile_m * self.tile_n * c_dtype.size, self.line_bytes)

    def boxes_kept(self, c_dtype: DType) -> int:
        """A divisor of the boxes in a strip, so that every block starts on the same one."""
        boxes = self.boxes_in_strip(c_dtype)
        return max(n for n in range(1, self.patch_bytes // _BOX_BYTES + 1) if boxes % n == 0)

    @property
    def local_bytes(self) -> int:
        return self.slab_bytes + self.patch_bytes * self.tiles // WAVE + _SMALL_ARRAYS

    @property
    def reads_across(self) -> bool:
        return self.can_transpose or self.is_turned

    @property
    def can_transpose(self) -> bool:
        """Whether the instruction can. Otherwise a turned kernel transposes b through registers."""
        return self.precision.multiply in TRANSPOSABLE

    def from_registers(self, b: Layout) -> bool:
        """Whether the waves load b themselves, to transpose it."""
        return self.is_turned and not (self.can_transpose or b.along_k)

    def copy_width(self, view: View) -> int:
        if not (width := super().copy_width(view)):
            return 0
        forwards = min(view.strides) >= 0 and (view.rows == 1 or view.strides[-2] >= view.cols)
        return width if forwards and (view.offset + view.reach) * view.dtype.size < REACH else 0

    @cached_property
    def needs_a_along_k(self) -> bool:
        """Along M, a slab holds only whole lines."""
        return self.is_turned and not (
            self.can_transpose and 4 * self.tile_m % self.slab_depth == 0
        )

    def packing(self, operand: str, view: View) -> Layout | None:
        layout = super().packing(operand, view)
        is_strict = operand == "a" and self.needs_a_along_k
        if is_strict and (layout or not self.copy_width(view.transposed())):
            return Layout(self.slab_depth, self.piece, along_k=True)
        return layout

    def is_narrow(self, view: View) -> bool:
        """Whether its rows are contiguous, and each only a part of a line."""
        return view.cols < self.slab_depth and not self.copy_width(view.transposed())

    def band_for(self, product: Product) -> int:
        """If b straddles, a low band is up to a tenth faster: more neighbours then share a.

        Otherwise the blocks that run together should cover about a square.
        """
        is_free = self.gathers_itself or not split_of(self, product)  # a gather launch has `band`
        if is_free and self.straddles(product.b):
            return _LOW_BAND
        return self.band // 2 if is_free and self.block_m == 2 * self.block_n == 256 else self.band

    def result_layout(self, c: View) -> Layout | None:
        """Where C allows it, the copy engine writes it."""
        if self.is_turned and c.dtype.size not in (2, 4):
            return None
        return Layout.rows_of(width) if (width := self.copy_width(c)) else None

    def source(self, product: Product, **values: object) -> Source:
        if self.gathers_itself and (split := split_of(self, product)):
            values["slices_at_once"] = 4 if split.slices <= 4 else 16
        # In a short product, the divisions that find a matrix in a stack would show.
        values["is_single"] = not product.c.batch
        values["from_registers"] = self.from_registers(self.layouts(product)[1])
        return super().source(product, can_transpose=self.can_transpose, **values)

    def own_arguments(self, product: Product) -> dict[str, Pointer | Struct]:
        maps: dict[str, Pointer | Struct] = {}

        def add_map(name: str, view: View, dtype: DType, box_rows: int) -> None:
            maps[f"{name}_buffer"] = Pointer(view.memory)
            maps[f"{name}_fields"] = tensor_map(view, dtype, box_rows)

        lines, views = 0, (product.a, product.b)
        for side, view, layout in zip(self.sides, views, self.layouts(product), strict=True):
            if layout.along_k:
                columns = min(side.block, view.cols)
                add_map(side.operand, view.transposed(), self.precision.multiply, columns)
                lines += columns
            else:
                add_map(side.operand, view, self.precision.multiply, self.slab_depth)
                lines += side.block
        if self.result_layout(product.c):
            add_map("c", product.c, product.c.dtype, _BOX_ROWS)
        starts = _STARTS if any(map(self.is_narrow, views)) else 1
        jobs = schedule(self, product, self.band_for(product), lines * self.line_bytes, starts)
        return {"schedule": jobs, **maps}

    def groups(self, product: Product) -> int:
        return min(super().groups(product), self.device.compute_units)

    @property
    def gathers_itself(self) -> bool:
        return self.gather == "inside"

    def workspace(self, split: Split | None) -> View | None:
        """With a counter for each strip of a split block."""
        if not (split and self.gathers_itself):
            return None
        counters = self.device.compute_units * self.device.max_work_group // WAVE
        words = counters * self.sector_bytes // FLOAT.size
        return View(WORKSPACE, FLOAT, (1, words), (0, 1))

    def traffic(self, product: Product) -> Traffic:
        warpgroups = self.tiles // WARPGROUP
        width = 2 * self.tile_m * self.tile_n
        reads_of_a = self.tile_m * self.tile_n // self.run_sums
        return Traffic(
            local=self.slab_traffic(product, warpgroups * (64 * reads_of_a + width)),
            cached=self.copied_bytes(product),
        )
