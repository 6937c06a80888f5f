"""Compares a row with a device's ceilings, and names what bounds it. See docs/method.md."""

import math
from dataclasses import dataclass, replace

from clmatmul.core.ceilings import PEAK, Ceiling, Ceilings, Key
from clmatmul.core.dtypes import INT
from clmatmul.core.formats import WEIGHT_TYPES
from clmatmul.core.precisions import FLOAT32, PRECISIONS, precision_named
from clmatmul.core.problem import Problem
from clmatmul.core.records import MATRIX_CORES, PLAIN, Row
from clmatmul.core.vendor import vendor_peers
from clmatmul.plan.emulation.schemes import SCHEMES, SplitScheme
from clmatmul.strategies import NATIVE
from clmatmul.strategies.base import Strategy

ARITHMETIC, ISSUE = "arithmetic", "issue"
NEAR = 0.7  # of a ceiling, from which it counts as the bound
BUSY = 0.8  # of the time, under which the compute units lack work-groups
FEW_WAVES = 12  # on a compute unit: three for each scheduler seldom cover a wait for memory
SOME_WAVES = 24  # may be too few as well, if nothing else explains the time
MANY_SPILLED_BYTES = 128  # fewer often lie outside the main loop
BRIEF_KERNEL_SECONDS = 10e-6  # a GPU takes half of this to start and to drain
LONGEST_LOAD = 1e-6  # seconds: a trip to DRAM and back, on a busy GPU
NOISE = 1.03  # a rate beyond this many times its ceiling shows that the ceiling does not apply


@dataclass(frozen=True)
class Demand:
    """What a row asks of one part of the device, and the ceilings that may apply to it."""

    part: str  # ARITHMETIC, ISSUE, or a level of memory
    rate: float  # GFLOP/s or GB/s
    gflops: float  # over the same time as `rate`
    keys: tuple[Key, ...]


@dataclass(frozen=True)
class Load:
    demand: Demand
    ceiling: Ceiling
    share: float

    @property
    def is_beyond(self) -> bool:
        return self.share > NOISE


def peak_keys(dtype: str, strategy: str, device_kind: str) -> tuple[Key, ...]:
    """The units that do a row's arithmetic: the first of these that the device has."""
    if strategy == "numpy" and device_kind != "cpu":  # it runs on other hardware
        return ()
    if dtype in PRECISIONS:
        dtype = PRECISIONS[dtype].real.name
    sums = PRECISIONS.get(dtype, FLOAT32).sums.name
    if strategy == "numpy" and sums == INT.name:  # which it works out in float32
        sums = FLOAT32.name
    fma, matrix = Key("fma", sums), Key("matrix", dtype)
    if strategy in vendor_peers() and dtype != FLOAT32.name:
        return (matrix, fma) if dtype == sums else (matrix,)
    return (matrix,) if NATIVE.get(strategy, Strategy).uses_matrix_cores else (fma,)


def peak_among(ceilings: Ceilings, keys: tuple[Key, ...]) -> Ceiling | None:
    present = (ceilings[key] for key in keys if key in ceilings)
    first = next((ceiling for ceiling in present if ceiling.status != "skipped"), None)
    return first if first and first.measured else None


def scheme_of(row: Row) -> SplitScheme | None:
    precision = PRECISIONS.get(row.dtype) if row.is_emulated else None
    return SCHEMES.get(precision.real.multiply) if precision else None


def narrow_products(row: Row, scheme: SplitScheme) -> float:
    """A file that does not say is from a release that ran complex products as real ones."""
    return row.narrow_products or scheme.products


def demands(row: Row, device_kind: str) -> list[Demand]:
    """Arithmetic first. None for a row that has no speed, or that ran on other hardware."""
    strategy = row.picked or row.strategy
    units = "tensor" if strategy == PLAIN and row.params.get(MATRIX_CORES) else strategy
    dtype, work = row.dtype, 1.0
    if scheme := scheme_of(row):  # it counts the narrow products, against the units that do them
        units = "tensor" if "instruction" in row.params else "local"
        strategy, dtype, work = units, scheme.narrow.multiply.name, narrow_products(row, scheme)
    peaks = peak_keys(dtype, units, device_kind)
    if not (peaks and row.gflops and row.min_dram_gbs) or row.fell_back:
        return []
    overall, multiply = work * row.gflops, work * (row.kernel_gflops or row.gflops)
    local, l1 = _read_ceilings(strategy, device_kind)
    levels: tuple[tuple[str, float | None, tuple[Key, ...]], ...] = (
        ("local", row.local_gbs, (local,)),
        ("texture", row.texture_gbs, (Key("texture", str(row.params.get("image", "2d"))),)),
        ("l1", row.global_gbs, (l1,)),
    )
    if row.pipe_gbs and row.pipe_level:  # a trace knows which requests are served together
        passes = row.pipe_level, row.pipe_gbs, (Key("local", "width 4 distinct"),)
        levels = (
            passes,
            levels[1],
            *levels[:1] * (peaks[0].kind == "matrix" and strategy != PLAIN),
        )
    return [
        Demand(ARITHMETIC, multiply, multiply, peaks),
        *([Demand(ISSUE, row.issue_gflops, multiply, (PEAK,))] if row.issue_gflops else []),
        *(Demand(part, rate, multiply, keys) for part, rate, keys in levels if rate),
        # Over the whole time: packing brings the operands in, and may leave them in a cache.
        Demand("dram", row.min_dram_gbs * overall / multiply, overall, (Key("dram"),)),
    ]


def loads(row: Row, ceilings: Ceilings, device_kind: str) -> list[Load]:
    """Each demand whose ceiling is known, against it."""
    found = []
    for demand in demands(row, device_kind):
        ceiling = peak_among(ceilings, demand.keys)
        if ceiling and ceiling.measured and not _may_stay_cached(row, ceiling):
            # Instructions and passes are counted exactly, and a kernel may beat the probe in them.
            is_exact = demand.part == ISSUE or demand.rate == row.pipe_gbs
            most = max(ceiling.measured, (is_exact and ceiling.theory) or 0)
            found.append(Load(demand, ceiling, demand.rate / most))
    return found


def with_bounds(row: Row, ceilings: Ceilings, device_kind: str) -> Row:
    """A share that would be well over 1 is left out, since its ceiling does not apply."""
    found = loads(row, ceilings, device_kind)
    if not found or not row.gflops:
        return row
    levels = [load for load in found if load.demand.part not in (ARITHMETIC, ISSUE)]
    level = max(levels, key=lambda load: load.share, default=None)
    is_certain = _knows_its_loads(row)
    overall_gflops = row.gflops
    if level and (is_certain or level.share >= NEAR):
        share = None if level.is_beyond else level.share
        row = replace(row, level=level.demand.part, level_share=share)
    dram = next((x for x in levels if x.demand.part == "dram" and not x.is_beyond), None)
    if dram and row.weights_gbs:
        row = replace(row, weights_share=dram.share * row.weights_gbs / dram.demand.rate)
    peak = found[0]
    if peak.demand.part != ARITHMETIC or peak.is_beyond:
        return row  # without a valid peak, nothing can be said to be the nearest ceiling
    overall = peak.share * overall_gflops / (row.kernel_gflops or overall_gflops)
    return replace(
        row, peak_share=overall, bound=_bound(row, found, overall / peak.share, device_kind)
    )


def _knows_its_loads(row: Row) -> bool:
    """If not, a ceiling that seems near is near, but one that seems far may be near too.

    Without a trace, nothing tells which reads of a user's kernel are broadcast, or in conflict.
    """
    is_ours = row.strategy != PLAIN and "template=" not in row.variant
    return is_ours or row.load_rounds is not None


def _read_ceilings(strategy: str, device_kind: str) -> tuple[Key, Key]:
    """Of local memory and of L1.

    Where neighbouring work-items read the same address, one read serves several requests. Against
    the ceiling for distinct addresses, such a kernel would seem to fill a level that is half idle.
    """
    if device_kind == "cpu":  # whose local memory is ordinary memory
        return Key("l1"), Key("l1")
    if strategy == PLAIN:  # the highest, so that no share is overstated
        return Key("local", "width 4 broadcast"), Key("l1", "broadcast")
    family = NATIVE.get(strategy, Strategy)
    local = Key("local", "width 4 broadcast" if family.broadcasts_local else "width 4 distinct")
    return local, Key("l1", "broadcast" if family.broadcasts_global else "")


def nearest(found: list[Load]) -> Load:
    """Multiplies are instructions too, so issue counts only if much else is issued."""
    return max(found, key=lambda load: load.share * (0.85 if load.demand.part == ISSUE else 1))


def _bound(
    row: Row, found: list[Load], multiply_share_of_time: float, device_kind: str
) -> str | None:
    valid = [load for load in found if not load.is_beyond]
    is_near = any(load.share >= NEAR for load in valid)
    part = nearest(valid).demand.part if is_near else None
    if part != "dram" and multiply_share_of_time < 0.5:
        return "packing"
    if part or device_kind != "gpu":
        return part or ("none" if _knows_its_loads(row) else None)
    if (row.seconds or 1) * multiply_share_of_time < BRIEF_KERNEL_SECONDS:
        return "launch"
    if row.groups_per_unit and busy_share(row.groups_per_unit) < BUSY:
        return "work-groups"
    if not _knows_its_loads(row):
        return None
    if (row.spilled_bytes or 0) >= MANY_SPILLED_BYTES:
        return "spills"
    # Our matrix-core kernels hide their waits with asynchronous copies, and need few waves.
    waves = running_waves(row) if found[0].ceiling.kind == "fma" or row.strategy == PLAIN else 0
    is_traced = row.load_rounds is not None  # then no hidden load can be the cause
    if 0 < seconds_for_a_round(row) <= LONGEST_LOAD and not 0 < waves <= FEW_WAVES:
        return "latency"
    if 0 < waves <= (SOME_WAVES if is_traced else FEW_WAVES):
        return "occupancy" if waves == row.waves else "work-groups"
    return "spills" if is_traced and row.spilled_bytes else None


def busy_share(groups_per_unit: float) -> float:
    """Of the compute units, on average, if each group takes as long as the others."""
    return groups_per_unit / math.ceil(groups_per_unit)


def running_waves(row: Row) -> float:
    """On a compute unit at one time, or 0 if that is not known."""
    launched = (row.groups_per_unit or math.inf) * (row.group_waves or 1)
    return min(row.waves or 0, launched)


def seconds_for_a_round(row: Row) -> float:
    """From one of a wave's loads from global memory to its next, or 0 if that is not known."""
    if not (row.load_rounds and row.groups_per_unit and row.group_waves and row.seconds):
        return 0
    multiply = row.seconds * (row.gflops or 1) / (row.kernel_gflops or row.gflops or 1)
    return multiply * running_waves(row) / (row.groups_per_unit * row.group_waves * row.load_rounds)


def _may_stay_cached(row: Row, ceiling: Ceiling) -> bool:
    """Whether repeats may find the operands in a cache, and never reach DRAM."""
    if ceiling.kind != "dram" or row.cache != "warm":
        return False
    precision = precision_named(row.dtype, row.result) or PRECISIONS[row.dtype]
    precision = precision.storing(weights=WEIGHT_TYPES.get(row.weights or ""))
    problem = Problem(row.m, row.n, row.k, precision, row.batch, beta=row.factors[1])
    return problem.compulsory_bytes < (ceiling.working_set or 0) / 4
