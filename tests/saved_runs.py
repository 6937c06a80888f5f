"""Made-up results for the tests of `compare` and `report`."""

from pathlib import Path

from clmatmul.cli import main
from clmatmul.core.records import Row
from clmatmul.results import Results, to_json

# Saved by version 0.1.0. Never regenerate them: such files must stay readable.
FORMAT_1 = Path(__file__).parent / "results" / "format1.json"
FORMAT_1_LIMITS = FORMAT_1.with_name("format1-limits.json")
FORMAT_1_STORED_CEILINGS = Path(__file__).parent / "limits" / "format1-stored.json"

ROW = Row(
    strategy="local",
    params={"tile_m": 8},
    dtype="float32",
    m=64,
    n=64,
    k=64,
    status="ok",
    seconds=1e-6,
    spread=0.001,
    gflops=500.0,
    local_gbs=125.0,
    min_dram_gbs=2.0,
)
CEILINGS = [
    {"kind": "fma", "variant": "float32", "unit": "GFLOP/s", "measured": 1000},
    {"kind": "local", "variant": "width 4 broadcast", "unit": "GB/s", "measured": 400},
    {"kind": "dram", "unit": "GB/s", "measured": 50},
    *(
        {
            "kind": "global",
            "variant": str(size),
            "unit": "GB/s",
            "measured": gbs,
            "working_set": size,
        }
        for size, gbs in ((2**14, 400), (2**20, 150), (2**28, 50))
    ),
]


def results(*rows, name="Card", driver="1.0", **device):
    return Results(
        versions={"clmatmul": "0.1.0"},
        arguments=["bench"],
        devices=[{"name": name, "driver": driver, **device}],
        rows=list(rows),
    )


def save(folder, files):
    """The path of each; one that is a path already stays as it is."""
    for index, each in enumerate(files):
        if isinstance(each, Results):
            (folder / f"{index}.json").write_text(to_json(each))
        yield folder / f"{index}.json" if isinstance(each, Results) else each


def command(module, *arguments):
    return main([module.__name__.rpartition(".")[2], *map(str, arguments)])
