"""A register tile fed from slabs in local memory: the fast path on a GPU."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.views import Product, View, ceil_div, round_up
from clmatmul.strategies.base import Constraints, Traffic, parameter, vendors_tiles
from clmatmul.strategies.blocked import TiledSide, Vectorised, shape
from clmatmul.strategies.costs import Costs
from clmatmul.strategies.layouts import Layout
from clmatmul.strategies.splitting import Split, split_of, suits_last_slice

_RUN = 64  # steps of K that are added up before their sums are set aside


@dataclass(frozen=True)
class Copy:
    """How a work-group shares out one operand's slab, in pieces of `width` elements.

    The copying work-items form a grid of `items_x` by `items_k` pieces, which is laid over the
    slab `pieces_x` by `pieces_k` times.
    """

    side: TiledSide
    along_k: bool  # whether a piece runs along K rather than along the slab's rows
    width: int
    run: int  # neighbouring work-items whose pieces follow each other along K
    items_x: int
    items_k: int
    pieces_x: int
    pieces_k: int
    pitch: int  # of the slab's rows
    alignment: int

    @property
    def items(self) -> int:
        return self.items_x * self.items_k


class LocalCosts(Costs["Local"]):
    cpu_feed = 0.25

    @property
    def reading(self) -> Hashable:
        kernel = self.kernel
        widths = tuple(copy.width for ways in kernel.ways.values() for copy in ways)
        return kernel if kernel.layout == "tiled" else (type(kernel), kernel.dtype, widths)

    def access_pattern(self, product: Product) -> str:
        return "unaligned" if any(copy.width == 1 for copy in self.kernel.copies(product)) else ""


@dataclass(frozen=True, kw_only=True)
class Local(Vectorised):
    name = "local"
    cost_model = LocalCosts

    block_k: int = parameter(range(1, 257))
    layout: str = parameter(("linear", "tiled"))
    fetch: str = parameter(("free", "pinned", "early"), default="free")

    @classmethod
    def candidates(cls, device: Description, precision: Precision) -> Iterator[Params]:
        rest: Params = dict(vector=precision.sums.texel, unroll=16, layout="linear")
        yield from (rest | params for params in vendors_tiles(cls.name, device, precision))
        yield shape(64, 64, 4, 4, block_k=8, **rest)
        yield shape(32, 32, 4, 4, block_k=8, **rest)
        yield shape(4, 4, 4, 4, block_k=4, **rest)

    @classmethod
    def schedules(cls, device: Description) -> list[Params]:
        on_gpu = (8, 4), (8, 8), (8, 2), (16, 2), (16, 4), (16, 16)
        pairs = on_gpu if device.kind == "gpu" else ((64, 1), (64, 4), (16, 1))
        return [dict(block_k=block_k, unroll=unroll) for block_k, unroll in pairs]

    def constraints(self) -> Constraints:
        yield from super().constraints()
        yield (
            self.fetch != "pinned" or self.vendor.takes_ptx,
            "fetch=pinned is only for NVIDIA's compiler",
        )
        yield self.fits_local("two slabs of block_k x (block_m + block_n) need", self._slab_bytes)

    @cached_property
    def _slab_bytes(self) -> int:
        pitches = sum(self._copy(side, self.layout == "linear").pitch for side in self.sides)
        return 2 * self.block_k * pitches * self.precision.sums.size

    def _patch_pitch(self, c: View) -> int:
        """Of the local memory through which an unaligned C is written, or 0 if there is none."""
        pitch = self.block_n + 2 * self.vector  # the padding spreads the rows over the banks
        is_unaligned = c.strides[-1] == 1 and not c.has_vector_rows(self.vector)
        needed = self._slab_bytes + self.block_m // self.tile_m * pitch * self.precision.sums.size
        has_room = self.vendor.has_spare_local_memory and needed < self.device.local_bytes
        return pitch if is_unaligned and c.cols >= self.device.wave and has_room else 0

    @property
    def slab_depth(self) -> int:
        return self.block_k

    def last_slice_gathers(self, split: Split) -> bool:
        has_room = self._slab_bytes < self.local_limit  # for one more word
        return self.vendor.takes_ptx and has_room and suits_last_slice(self, split)

    @property
    def values_in_flight(self) -> int:
        fetched = self.block_k * (self.block_m + self.block_n) // self.work_items
        return super().values_in_flight + fetched

    @property
    def pointers(self) -> int:
        """An unaligned A needs the most. Counting too few would plan work-groups that must wait."""
        return self.ways["a"][-1].pieces_x if self.layout == "linear" else 0

    def _copy(self, side: TiledSide, along_k: bool, *, aligned: bool = True) -> Copy:
        widest = self.dtype.texel if aligned else 1
        width = math.gcd(widest, self.block_k if along_k else side.block)
        width_x, width_k = (1, width) if along_k else (width, 1)
        count_x, count_k = side.block // width_x, self.block_k // width_k
        # A run of pieces along K makes a 32-byte sector, the least that a cache fetches.
        sector = max(2, 8 // width * 4 // self.precision.sums.size)
        run = math.gcd(sector, count_k, self.work_items) if along_k else 1
        items_x = math.gcd(count_x, self.work_items // run)
        items_k = run * math.gcd(count_k // run, self.work_items // (run * items_x))
        # Transposing a piece writes down a column; the padding spreads that over the banks.
        vector = max(side.vector, self.dtype.texel)
        banks = rules(self.device).banks if (rules := self.vendor.memory_rules) else 0
        return Copy(
            side, along_k, width, run, items_x, items_k,
            pieces_x=count_x // items_x,
            pieces_k=count_k // items_k,
            pitch=side.block + (max(vector, banks // 8) if along_k else 0),
            alignment=vector * self.precision.sums.size,
        )  # fmt: skip

    @cached_property
    def ways(self) -> dict[str, list[Copy]]:
        """To fetch each operand, the widest first."""
        return {
            side.operand: [
                self._copy(side, along_k, aligned=aligned)
                for aligned in (True, False)
                for along_k in (False, True)
            ]
            for side in self.sides
        }

    def _copy_of(self, side: TiledSide, view: View) -> Copy | None:
        """The widest way to fetch an operand where it lies, if it is contiguous either way."""
        if self.layout == "tiled":
            return self.ways[side.operand][0]
        for copy in self.ways[side.operand]:
            if (view.transposed() if copy.along_k else view).has_vector_rows(copy.width):
                return copy
        return None

    def packing(self, operand: str, view: View) -> Layout | None:
        side, width = self.side(operand), self.ways[operand][0].width
        if self.layout == "tiled":
            return Layout(side.block, width, tiled=True)
        in_place = view.holds(self.dtype) and self._copy_of(side, view)
        return None if in_place else Layout.rows_of(width)

    def copies(self, product: Product) -> tuple[Copy, ...]:
        return tuple(filter(None, map(self._copy_of, self.sides, (product.a, product.b))))

    def layouts(self, product: Product) -> tuple[Layout | None, ...]:
        if self.layout == "tiled":
            return super().layouts(product)
        return tuple(Layout.rows_of(copy.width, copy.along_k) for copy in self.copies(product))

    def source(self, product: Product, **values: object) -> Source:
        # For one row or column, vendors add K in short runs. A small tile has the room for it.
        has_runs = min(product.c.rows, product.c.cols) == 1 and self.tile_m * self.tile_n <= 16
        slabs = ceil_div(_RUN, self.block_k) if has_runs else 0
        if self.precision.has_halves:  # the small products must not meet a large sum
            slabs = ceil_div(3 * self.half_run, self.block_k)
        values["patch_pitch"] = self._patch_pitch(product.c)
        return super().source(product, copies=self.copies(product), slabs_in_run=slabs, **values)

    def traffic(self, product: Product) -> Traffic:
        groups, depth = self.blocks(product), product.extent("k")
        steps = round_up(depth, self.block_k)
        fragments = self.work_items * (self.tile_m + self.tile_n) * self.precision.sums.size
        slab_row = (self.block_m + self.block_n) * self.dtype.size
        local = groups * steps * fragments
        if self._patch_pitch(product.c):
            split = split_of(self, product)
            whole = groups - (split.blocks if split else 0)
            local += whole * self.block_m * self.block_n * self.precision.sums.size
        return Traffic(local=local, cached=groups * depth * slab_row)
