"""`bench --explain`: each row against every ceiling that applies to it."""

from clmatmul.core.ceilings import ceilings_of
from clmatmul.core.precisions import PRECISIONS
from clmatmul.core.records import Row
from clmatmul.results import figures, labels
from clmatmul.results.bounds import ARITHMETIC, ISSUE, NEAR, Load, loads
from clmatmul.results.labels import one_line
from clmatmul.results.runs import Results, grouped
from clmatmul.results.tables.blocks import Block, Part, columns_of

LEGEND = (
    "Rates are GFLOP/s for arithmetic and issue, and GB/s for memory, over the multiply alone; "
    "dram is the compulsory traffic over the whole time. Intensity is FLOP for each byte from that "
    "level, and balance is the intensity that it takes to feed the measured peak. "
    f"A row is bound by its nearest ceiling if it reaches {NEAR:.0%} of it."
)
_NAMES = "strategy", "part", "ceiling"
_FIGURES = "rate", "measured\nceiling", "share", "intensity\nFLOP/B", "balance\nFLOP/B"
_BOUND_WORDS = {None: "not known", "none": "no ceiling is near", "packing": "packing, by time"}


def explanation(results: Results) -> list[Part]:
    blocks, by_device = [], grouped(results.rows, lambda row: row.device)
    for index, device in enumerate(results.devices):
        ceilings = ceilings_of(device)
        rows = (row for row in by_device.get(index, []) if row.dtype in PRECISIONS)
        kind = device.get("kind", "")
        known = [(row, found) for row in rows if (found := loads(row, ceilings, kind))]
        for title, alike in grouped(known, lambda pair: labels.problem(pair[0])).items():
            blocks.append(_block(one_line(f"Why: {title}, on {device['name']}"), alike))
    return [*blocks, LEGEND] if blocks else ["No row has a ceiling to be set against."]


def _block(title: str, rows: list[tuple[Row, list[Load]]]) -> Block:
    block, lines = Block(title), []
    for row, found in rows:
        peak = found[0].ceiling.measured if found[0].demand.part == ARITHMETIC else None
        name = labels.name(row)
        bound = _BOUND_WORDS.get(row.bound, one_line(row.bound or ""))
        for load in found:
            lines.append((name, *_cells(load, peak, block), bound))
            name = bound = ""
    block.columns = columns_of([*_NAMES, *_FIGURES, "bound by"], lines, left=len(_NAMES))
    block.columns[-1].align = "left"
    block.fit(block.columns[0])
    return block


def _cells(load: Load, peak: float | None, block: Block) -> tuple[str, ...]:
    demand, ceiling = load.demand, load.ceiling
    is_memory = demand.part not in (ARITHMETIC, ISSUE)
    remark = _remark(load)
    return (
        demand.part,
        one_line(str(ceiling.key)),
        figures.rate(demand.rate),
        figures.rate(ceiling.measured),
        f"{block.cite(remark) if remark else ''} {figures.share(load.share)}".strip(),
        figures.rate(demand.gflops / demand.rate if is_memory else None),
        figures.rate(peak / ceiling.measured if is_memory and peak and ceiling.measured else None),
    )


def _remark(load: Load) -> str | None:
    if not load.is_beyond:
        return None
    if load.demand.part in (ARITHMETIC, ISSUE):
        return (
            "Faster than the probe: it ran on a busier device or at a lower clock, "
            "or this row uses other units. `clmatmul limits` measures again."
        )
    if load.demand.part == "dram":
        return "More than DRAM delivers: a cache held part of the data."
    return (
        "More is requested than the level moves: one read can serve several work-items "
        "(broadcast). The ceiling for such requests is not known."
    )
