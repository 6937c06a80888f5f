"""For a device with no shipped configurations: a few that suit its kind, with guessed speeds."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from clmatmul.auto.costs import Machine, Speed
from clmatmul.core.description import Description
from clmatmul.core.errors import BrokenConstraint, Unsuitable
from clmatmul.core.precisions import Precision
from clmatmul.core.records import Params
from clmatmul.core.vendor import chip_of, opcode_of
from clmatmul.strategies import NATIVE
from clmatmul.strategies.base import Strategy
from clmatmul.strategies.blocked import shape
from clmatmul.strategies.dot import Dot
from clmatmul.strategies.skinny import Skinny
from clmatmul.strategies.tensor import Tensor
from clmatmul.strategies.tiny import Tiny

_GPU = Machine(launch=10_000, relaunch=8_000, memory=8, packing=6, gathering=10, slice=100)
_CPU = Machine(launch=60_000, relaunch=40_000, memory=4, packing=2, gathering=2, slice=100)

# Beside the built-in block, for products that it would leave idle or full of padding.
_SMALLER_BLOCKS = (
    shape(64, 128, 4, 8, block_k=8),
    shape(64, 64, 4, 4, block_k=16),
    shape(32, 32, 4, 4, block_k=16),
    shape(16, 128, 4, 4, block_k=16),
    shape(128, 16, 4, 4, block_k=16),
)
_SKINNY_BLOCKS = (dict(block_m=1, block_n=32), dict(block_m=8, block_n=1, unroll=4))


def usual_family(device: Description) -> type[Strategy]:
    return NATIVE["tiled" if device.kind == "cpu" else "local"]


def machine(device: Description) -> Machine:
    return _CPU if device.kind == "cpu" else _GPU


def may_use_matrix_cores(device: Description, precision: Precision) -> bool:
    """Unasked. Some would turn small float16 values into zeros."""
    opcode = opcode_of(device, precision.multiply)
    return bool(opcode and not opcode.flushes_subnormals)


def configurations(device: Description, precision: Precision) -> Iterator[Strategy]:
    family = usual_family(device)
    wanted: list[tuple[type[Strategy], Params]] = [(family, {})]
    if device.kind == "gpu":
        family = family if device.has_fast_local_memory else NATIVE["register"]
        wanted = [
            (family, {name: params[name] for name in params if name in family.allowed()})
            for params in ({}, *_SMALLER_BLOCKS)
        ]
        wanted += [(Skinny, dict(params)) for params in _SKINNY_BLOCKS]
    elif device.kind == "cpu":
        wanted = [(family, {"widening": "packing"} if precision.inputs.size == 2 else {})]
        wanted += [(Dot, params) for params in Dot.candidates(device, precision)]
    wanted += [(Tiny, params) for params in islice(Tiny.candidates(device, precision), 3)]
    if may_use_matrix_cores(device, precision):
        wanted += [(Tensor, params) for params in Tensor.candidates(device, precision)]
    for each, params in wanted:
        with suppress(Unsuitable, BrokenConstraint):
            yield each.configure(device, precision, params)


def guessed_speed(strategy: Strategy, access_pattern: str) -> Speed:
    m, n, size = strategy.block_m, strategy.block_n, strategy.dtype.size
    reuse = strategy.costs.flops_per_element
    arithmetic = 2 * m * n / _flops_per_clock(strategy) * (1 + 3 / reuse)
    step = max(arithmetic, (m + n) * size / 32) * strategy.costs.slowdown(access_pattern)
    if strategy.device.kind == "cpu":
        return Speed(step, step / 2, 16 * step, 1000, sliced=1.1)
    return Speed(step, max(step, 600 / strategy.slab_depth), m * n * size / 32, 3000, sliced=1.03)


def _flops_per_clock(strategy: Strategy) -> float:
    """Of a typical compute unit. Only how it compares with memory and launches matters."""
    device, precision = strategy.device, strategy.precision
    if device.kind == "cpu":
        return 4 * device.vector_bytes / precision.sums.size
    fma = 2 * strategy.vendor.lanes(device)
    if strategy.uses_matrix_cores:
        chip, usual = chip_of(device), 256 if precision.is_double else 4096 / precision.inputs.size
        rate = chip.matrix.get(precision.multiply.name)
        return min(usual, fma * rate / chip.float32) if rate and chip.float32 else usual
    slower = 1 if not precision.is_double else 2 if chip_of(device).has_fast_float64 else 32
    return fma / slower
