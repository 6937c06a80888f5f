"""A kernel launch as data, and the launch of each kind of kernel."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from clmatmul.compile.render import Source
from clmatmul.core.description import Description
from clmatmul.core.dtypes import DType, HostArray, promote
from clmatmul.core.formats import abreast
from clmatmul.core.views import Product, View, ceil_div
from clmatmul.strategies.arguments import Pointer, Struct
from clmatmul.strategies.base import Strategy
from clmatmul.strategies.layouts import Layout
from clmatmul.strategies.splitting import parts_of, split_of


class Factor(Enum):
    """A scale factor, or a part of one, whose value arrives with each call. Values are Python."""

    ALPHA = "alpha.real"
    BETA = "beta.real"
    ALPHA_IMAG = "alpha.imag"
    BETA_IMAG = "beta.imag"

    @staticmethod
    def values(alpha: complex, beta: complex) -> dict[str, float]:
        return {
            "alpha.real": alpha.real, "alpha.imag": alpha.imag,
            "beta.real": beta.real, "beta.imag": beta.imag,
        }  # fmt: skip


class Scalar(NamedTuple):
    value: Factor | float
    type: np.dtype[Any]


class Factors(NamedTuple):
    alpha: Factor | float = Factor.ALPHA
    beta: Factor | float = Factor.BETA

    def arguments(self, dtype: DType) -> dict[str, Scalar]:
        values = self._asdict()
        if dtype.is_complex:
            values["alpha_imag"] = Factor.ALPHA_IMAG if self.alpha is Factor.ALPHA else 0
            values["beta_imag"] = Factor.BETA_IMAG if self.beta is Factor.BETA else 0
        return {name: Scalar(value, dtype.real.numpy) for name, value in values.items()}


class LocalMemory(NamedTuple):
    nbytes: int


class Constants(NamedTuple):
    """In a buffer that is filled once."""

    values: HostArray


Argument = View | Scalar | Struct | Pointer | LocalMemory | Constants


class Grid(NamedTuple):
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None  # None leaves it to the driver


@dataclass(frozen=True, eq=False)
class Launch:
    source: Source
    groups: int
    work_items: int
    # By the kernel's own names, and in its order. A view is two: its memory, and NAME_view.
    arguments: Mapping[str, Argument]
    product: Product | None = None  # what it multiplies, if it is a multiply
    own_grid: Grid | None = None  # where the work-groups are not simply in one row

    @property
    def grid(self) -> Grid:
        return self.own_grid or Grid((self.groups * self.work_items,), (self.work_items,))

    @property
    def views(self) -> dict[str, View]:
        return {name: each for name, each in self.arguments.items() if isinstance(each, View)}

    @property
    def packs(self) -> bool:
        return self.source.template in ("pack/pack", "pack/unpack")

    @property
    def multiplies(self) -> bool:
        """Whether it is the multiply or finishes its sums, rather than working on a layout."""
        return not (self.packs or self.source.template.startswith("emulate/"))


@dataclass(frozen=True)
class Patch:
    """The rows and columns that one work-item packs, and the work-group's shape."""

    rows: int
    cols: int
    vector: int  # of the writes
    items_down: int
    items_across: int


def _group_shape(device: Description, down: int, across: int) -> tuple[int, int]:
    across = min(across, device.max_work_group)
    return min(down, device.max_work_group // across), across


def pack(device: Description, layout: Layout, source: View, packed: View) -> Launch:
    panel = source.strides[-2]
    panels = (panel, abreast(device, panel), not layout.along_k) if source.dtype.block > 1 else None
    if layout.along_k:
        layout = replace(layout, along_k=False)
        source, packed = source.transposed(), packed.transposed()
    if device.kind == "cpu":
        cols = layout.panel if layout.panel <= 32 else math.gcd(layout.panel, 32)
        # Work-items run one after another, so each should take up where the last one's read ended.
        goes_down = abs(source.strides[-2]) < abs(source.strides[-1])
        shorter, longer = sorted(source.shape[-2:])
        if shorter <= 32 and longer >= 4096:  # across it, most of them would have nothing to do
            goes_down = source.rows > source.cols
        group = (32, 1) if goes_down else (1, 32)
        patch = Patch(8, cols, layout.vector, *_group_shape(device, *group))
    else:
        cols = max(layout.vector, math.gcd(layout.panel, 4))
        rows = max(4, 8 // packed.dtype.size)  # so that a transposing wave reads whole sectors
        patch = Patch(rows, cols, layout.vector, *_group_shape(device, 16, 8))
    source, packed = source.once(), packed.once()
    return Launch(
        Source.of(
            "pack/pack",
            on_cpu=device.kind == "cpu",
            source_dtype=source.dtype,
            expansion=source.expansion,
            dtype=packed.dtype,
            layout=layout,
            patch=patch,
            panels=panels,
        ),
        packed.blocks(patch.items_down * patch.rows, patch.items_across * patch.cols),
        patch.items_down * patch.items_across,
        {"from": source, "to": packed},
    )


def pack_both(first: Launch, second: Launch) -> Launch:
    """Of two packs with the same source."""
    arguments = {
        f"{which}_{name}": view
        for which, launch in (("first", first), ("second", second))
        for name, view in launch.arguments.items()
    }
    source = first.source.with_values(packs_two=True)
    return Launch(source, first.groups + second.groups, first.work_items, arguments)


def scaling_type(sums: DType, c: DType) -> DType:
    """In which alpha and beta are applied: the wider of the two, or C's if the sums are whole."""
    return (c if sums.is_integer else promote(sums, c)).widened


def scale(device: Description, sums: View, c: View, factors: Factors) -> Launch:
    """c = alpha * sums + beta * c."""
    dtype = scaling_type(sums.dtype, c.dtype)
    rows, cols = _group_shape(device, 4, 32)
    source = Source.of(
        "pack/scale", sums_dtype=sums.dtype, c_dtype=c.dtype, real=dtype.real, rows=rows, cols=cols
    )
    arguments = {"sums": sums, "c": c} | factors.arguments(dtype)
    return Launch(source, c.blocks(rows, cols), rows * cols, arguments)


def multiply(strategy: Strategy, product: Product, factors: Factors) -> list[Launch]:
    """The strategy's kernel and, if it splits K, the launch that adds up the slices."""
    views = {"a": product.a, "b": product.b, "c": product.c}
    others: dict[str, Argument] = {**factors.arguments(strategy.precision.sums)}
    after = []
    if split := split_of(strategy, product):
        views["parts"] = parts_of(strategy, split)
        others["slice_depth"] = Scalar(split.depth, np.dtype(np.int32))
        if not (strategy.gathers_itself or strategy.last_slice_gathers(split)):
            after.append(_gather(strategy, views["parts"], product.c, factors))
    for name, value in strategy.own_arguments(product).items():
        others[name] = Scalar(value, np.dtype(np.int32)) if isinstance(value, int) else value
    if workspace := strategy.workspace(split):
        views["workspace"] = workspace
    source, groups = strategy.source(product), strategy.groups(product)
    return [Launch(source, groups, strategy.work_items, views | others, product), *after]


def _gather(strategy: Strategy, parts: View, c: View, factors: Factors) -> Launch:
    width, work_items = math.gcd(strategy.block_n, 4), min(128, strategy.device.max_work_group)
    source = Source.of(
        "pack/gather", real=parts.dtype, c_dtype=c.dtype, block_m=parts.rows, block_n=parts.cols,
        band=strategy.band, width=width, work_items=work_items,
    )  # fmt: skip
    groups = ceil_div(parts.batch[0] * parts.rows * parts.cols // width, work_items)
    arguments = {"parts": parts, "c": c} | factors.arguments(parts.dtype)
    return Launch(source, groups, work_items, arguments)
