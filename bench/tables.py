"""The docs' tables, from the files in bench/results."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from statistics import geometric_mean
from typing import Any

from tabulate import tabulate

from bench.record import EXTRAS, RESULTS
from clmatmul.core.ceilings import Key, ceilings_of
from clmatmul.core.records import Row
from clmatmul.core.vendor import peer_names
from clmatmul.own.samples import SAMPLES
from clmatmul.results import Results, figures, labels, load, to_table
from clmatmul.results.tables.blocks import escape

ALIGNED, UNALIGNED = (4096, 8192), (3125, 4882, 6102)
TENSOR_TYPES = ("float16", "bfloat16", "tf32", "float64")
SUITES = ("magma", "llm", "shapes", "other-shapes", "ragged-shapes")
IDEAS = {
    "naive": "one thread for each element of the result",
    "register": "each thread keeps many sums in registers",
    "local": "threads also share data in fast on-chip memory",
    "image": "like `register`, but reads through textures",
    "emulated": "uses the matrix cores, as explained below",
}


def runs(name: str) -> list[Results]:
    """One for each device that has such a file, GPUs first."""
    found = map(load, sorted(RESULTS.glob(f"*/{name}.json")))
    return sorted(found, key=lambda run: run.devices[0]["kind"] != "gpu")


def on_gpu(name: str) -> Results:
    return runs(name)[0]


def _title(run: Results) -> str:
    device = run.devices[0]
    is_cpu = device["kind"] == "cpu"
    return f"CPU, {device['compute_units']} cores" if is_cpu else escape(device["name"])


def grid(headers: Sequence[str], lines: Iterable[Sequence[object]], left: int = 1) -> str:
    align = ["left"] * left + ["right"] * (len(headers) - left)
    return str(tabulate(list(lines), headers, "pipe", colalign=align, disable_numparse=True))


def _pairs(run: Results, peer: str = "", **wanted: Any) -> list[tuple[Row, Row]]:
    """Our rows whose fields are among the `wanted`, each with its peer's."""
    name = peer or next(
        name for name in peer_names() if any(row.strategy == name for row in run.rows)
    )
    peers = {labels.problem(row): row for row in run.rows if row.strategy == name}
    ours = [row for row in run.rows if row.strategy not in peer_names()]
    chosen = [r for r in ours if all(getattr(r, key) in among for key, among in wanted.items())]
    return [(row, peers[labels.problem(row)]) for row in chosen]


def _speed(row: Row) -> float:
    if not (speed := figures.speed(row)):
        raise ValueError(f"{row.strategy} is {row.status} on {labels.problem(row)}")
    return speed


def _ratios(pairs: Iterable[tuple[Row, Row]]) -> list[float]:
    return [_speed(ours) / _speed(peer) for ours, peer in pairs]


def _mean(pairs: Iterable[tuple[Row, Row]]) -> str:
    return f"{geometric_mean(_ratios(pairs)):.2f}"


def _with_speed(pairs: list[tuple[Row, Row]]) -> str:
    speed = geometric_mean(_speed(row) for row, _ in pairs) / 1000
    return f"{speed:.{3 if speed < 999 else 4}g} ({_mean(pairs)})"


def summary() -> str:
    """The default run, for a reader who knows none of its words yet."""
    lines = (
        (f"`{row.strategy}`", IDEAS[row.strategy], f"{_speed(row):.0f}", _mean([(row, peer)]))
        for row, peer in _pairs(on_gpu("default"), strategy=IDEAS)
    )
    return grid(("strategy", "idea", "GFLOP/s", "speed / cuBLAS's"), lines, left=2)


def default() -> str:
    title, table, *_ = to_table(on_gpu("default")).split("\n\n")
    return f"```\n{title}\n\n{table}\n```"


def devices() -> str:
    def line(run: Results) -> Sequence[str]:
        device = run.devices[0]
        names = (row.strategy for row in run.rows if row.strategy in peer_names())
        peers = ", ".join(f"{name} ({run.versions[name]})" for name in names)
        return _title(run), escape(f"{device['name']}, driver {device['driver']}"), peers

    return grid(("device", "as it reports itself", "peer"), map(line, runs("default")), left=3)


def headline() -> str:
    def line(problem: str, name: str | Results, dtype: str, **wanted: Any) -> Sequence[str]:
        run = on_gpu(name) if isinstance(name, str) else name
        pairs, device = _pairs(run, dtype=[dtype], **wanted), labels.short_name(run.devices[0])
        return escape(device), problem, labels.library(pairs[0][1].strategy), _with_speed(pairs)

    lines = [
        line("float32, 4096", "large", "float32", m=[4096]),
        line("float32, 4096, emulated", "emulated", "float32", m=[4096]),
        line("float16, 4096", "tensor", "float16", m=[4096]),
        line("float64, 4096", "tensor", "float64", m=[4096]),
        line("float64, 4096, emulated", "emulated", "float64", m=[4096]),
        line("int8, 8192", "eight-bit", "int8", trans=["NT"]),
        *(line("float32, 512 to 2048", run, "float32") for run in runs("sweep")),
    ]
    return grid(("device", "problem", "peer", "TFLOP/s (ratio to peer)"), lines, left=3)


def large() -> str:
    run = on_gpu("large")
    lines = (
        (size, _with_speed(_pairs(run, m=[size])), _mean(_pairs(run, "clblast", m=[size])))
        for size in ALIGNED
    )
    return grid(("size", "TFLOP/s (ratio to cuBLAS)", "ratio to CLBlast"), lines)


def tensor() -> str:
    def line(dtype: str) -> Iterator[str]:
        run, scaled, turned = map(on_gpu, ("tensor", "beta", "transposes"))
        yield dtype
        for sizes in (*([size] for size in ALIGNED), UNALIGNED):
            yield _with_speed(_pairs(run, dtype=[dtype], m=sizes))
        yield _with_speed(_pairs(scaled, dtype=[dtype]))
        speeds = {row.trans: _speed(row) for row, _ in _pairs(turned, dtype=[dtype])}
        straight = speeds.pop("NN")
        yield f"{min(speeds.values()) / straight:.2f}"
        pairs = [pair for each in (run, scaled, turned) for pair in _pairs(each, dtype=[dtype])]
        yield f"{max((ours.error or 0) / (peer.error or 1) for ours, peer in pairs):.2f}"

    mma = [_with_speed(_pairs(on_gpu("mma"), m=[size])) for size in ALIGNED]
    lines = [*(list(line(dtype)) for dtype in TENSOR_TYPES), ["float16, `mma` alone", *mma]]
    sizes = *map(str, ALIGNED), ", ".join(map(str, UNALIGNED))
    headers = "dtype", *sizes, "with beta", "slowest transpose / NN", "error / cuBLAS's"
    return grid(headers, lines)


def complex_types() -> str:
    run = on_gpu("complex")
    sizes = list(dict.fromkeys(row.m for row in run.rows))
    lines = (
        (dtype, *(_with_speed(_pairs(run, dtype=[dtype], m=[size])) for size in sizes))
        for dtype in dict.fromkeys(row.dtype for row in run.rows)
    )
    return grid(("dtype", *map(str, sizes)), lines)


def eight_bit() -> str:
    run = on_gpu("eight-bit")

    def line(dtype: str) -> Iterator[str]:
        (ours, peer), (packed, _) = _pairs(run, dtype=[dtype])
        has_peer = peer.status == "ok"
        yield dtype
        yield f"{_speed(ours) / 1000:.0f}" + (f" ({_mean([(ours, peer)])})" if has_peer else "")
        yield f"{_speed(packed) / 1000:.0f}"
        yield f"{ours.error:.2g}"
        yield f"{peer.error:.2g}" if has_peer else "-"

    headers = "dtype", "NT", "NN", "error", "cuBLAS's error"
    return grid(headers, (list(line(each)) for each in dict.fromkeys(r.dtype for r in run.rows)))


def emulated() -> str:
    sizes = sorted({row.m for row in on_gpu("emulated").rows})

    def lines(name: str, suffix: str) -> Iterator[Sequence[str]]:
        run = on_gpu(name)
        for dtype in dict.fromkeys(row.dtype for row in run.rows):
            found = (_pairs(run, dtype=[dtype], m=[size]) for size in sizes)
            yield dtype + suffix, *(_with_speed(pairs) if pairs else "" for pairs in found)

    headers = _title(on_gpu("emulated")), *map(str, sizes)
    return grid(headers, [*lines("emulated", ""), *lines("emulated-mma", ", `mma`")])


def suites() -> str:
    def lines() -> Iterator[Sequence[object]]:
        for name in SUITES:
            run = on_gpu(name)
            for dtype in dict.fromkeys(row.dtype for row in run.rows):
                pairs = _pairs(run, dtype=[dtype])
                yield name, dtype, len(pairs), _mean(pairs), f"{min(_ratios(pairs)):.2f}"

    return grid(("suite", "dtype", "shapes", "mean", "lowest"), lines(), left=2)


def weights() -> str:
    """Ratios to cuBLAS, with a column for each M."""
    cells: dict[tuple[str, str], dict[int, str]] = {}
    for name in "weights", "formats", "portable":
        for row, peer in _pairs(on_gpu(name)):
            what = f"`{row.weights}`" + ", `decode`" * (name == "portable")
            line = cells.setdefault((what, f"{row.n} x {row.k}"), {})
            line.setdefault(0, f"{row.weights_gbs:.0f}")
            line[row.m] = _mean([(row, peer)])
    columns = sorted({m for line in cells.values() for m in line})
    lines = ((*key, *(line.get(m, "") for m in columns)) for key, line in cells.items())
    headers = "weights", "N x K", "GB/s at M = 1", *(f"M = {m}" for m in columns[1:])
    return grid(headers, lines, left=2)


def cpu_weights() -> str:
    run = load(min(EXTRAS.glob("*/weights.json")))
    names, ratios = zip(*((f"`{x[0].weights}`", _mean([x])) for x in _pairs(run)), strict=True)
    return grid((escape(labels.short_name(run.devices[0])), *names), [("ratio to NumPy", *ratios)])


def cpu() -> str:
    def lines() -> Iterator[Sequence[str]]:
        for run, dtype in product(runs("sweep"), ("float32", "float64")):
            pairs, name = _pairs(run, dtype=[dtype]), escape(labels.short_name(run.devices[0]))
            yield name, dtype, _mean(pairs), f"{min(_ratios(pairs)):.2f}"

    return grid(("CPU", "dtype", "mean ratio to NumPy", "lowest"), lines(), left=2)


def side_by_side(*names: str) -> str:
    """GFLOP/s of each native row of these files, on each device."""
    cells: dict[str, dict[str, str]] = {}
    for run in (run for name in names for run in runs(name)):
        for row in run.rows:
            if row.strategy not in peer_names() and row.status != "skipped" and not row.is_emulated:
                cells.setdefault(labels.name(row), {})[_title(run)] = figures.rate(_speed(row))
    titles = [_title(run) for run in runs(names[0])]
    lines = ((f"`{name}`", *(at.get(title, "-") for title in titles)) for name, at in cells.items())
    return grid(("GFLOP/s", *titles), lines)


def ladder() -> str:
    run = on_gpu("samples")
    lines = (
        (f"`{each.name}`", each.precision, figures.rate(_speed(row)), _mean([(row, peer)]))
        for each in SAMPLES
        for row, peer in _pairs(
            run, variant=[each.path.name], dtype=[each.precision.name], status=["ok"]
        )
    )
    return grid((_title(run), "dtype", "GFLOP/s", "ratio to cuBLAS"), lines, left=2)


def occupancy() -> str:
    run = on_gpu("occupancy")
    lines = (
        (f"`{labels.name(row)}`", row.registers, row.waves, figures.rate(_speed(row)), row.bound)
        for row, _ in _pairs(run)
    )
    return grid((_title(run), "registers", "waves", "GFLOP/s", "bound by"), lines)


def again() -> str:
    def line(first: Results, second: Results) -> Sequence[str]:
        pairs = [pair for pair in zip(second.rows, first.rows, strict=True) if pair[1].gflops]
        return _title(first), f"{min(_ratios(pairs)):.3f}", f"{max(_ratios(pairs)):.3f}"

    headers = "second run / first", "lowest row", "highest row"
    firsts = {_title(run): run for run in runs("default")}
    return grid(headers, (line(firsts[_title(run)], run) for run in runs("again")))


def ceilings(*keys: Key) -> str:
    run = on_gpu("limits")

    def line(key: Key) -> Sequence[str]:
        found = ceilings_of(run.devices[0])[key]
        assert found.measured
        share = f"{found.measured / found.theory:.1%}" if found.theory else "-"
        return str(key), f"{figures.rate(found.measured)} {found.unit}", share

    return grid(("ceiling", _title(run), "of theory"), map(line, keys))
