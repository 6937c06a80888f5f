"""`limits`, and the ceilings in `bench`."""

import csv
import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from descriptions import AVX2
from saved_runs import FORMAT_1_STORED_CEILINGS

from clmatmul.bench import runner
from clmatmul.cli import main
from clmatmul.core.ceilings import Ceiling, Key, ceilings_of
from clmatmul.core.errors import Error
from clmatmul.core.records import Row
from clmatmul.core.vendor import chip_of
from clmatmul.limits.measure import EFFORTS, Effort, Microbenchmarks, ProbeRunner
from clmatmul.limits.shares import _beaten
from clmatmul.limits.stored import CeilingStore
from clmatmul.results import load
from clmatmul.store.cache import Entry

FMA = Key("fma", "float32")
ROW = Row(
    strategy="naive",
    dtype="float32",
    m=8,
    n=8,
    k=8,
    status="ok",
    seconds=1,
    gflops=80,
    kernel_gflops=80,
    global_gbs=10,
    min_dram_gbs=1,
)


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLMATMUL_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def probes(monkeypatch):
    """Every probe measures 100, unless it is given an exception. Lists the ceilings probed."""

    class Probes(list):
        errors = {}  # noqa: RUF012 (a new class for each test)

    probed = Probes()

    def measure(self, key):
        probed.append(key)
        if key in probed.errors:
            raise probed.errors[key]
        return Ceiling.of(key, measured=100)

    monkeypatch.setattr(Microbenchmarks, "build", lambda self, keys: None)
    monkeypatch.setattr(Microbenchmarks, "_measure", measure)
    return probed


@pytest.fixture
def bench(monkeypatch):
    monkeypatch.setattr(runner.Bench, "run", lambda self: self.rows.append(ROW))
    return lambda *flags: main(["bench", "-o", "run.json", *flags])


def saved_ceilings(path="run.json"):
    return ceilings_of(load(path).devices[0])


def test_every_ceiling_is_measured_saved_and_remembered(description, monkeypatch, capsys):
    monkeypatch.setitem(EFFORTS, "cpu", Effort(0.001, 2, 0, 0))
    assert main(["limits", "-o", "run.json", "-o", "run.csv", "-o", "run.md"]) == 0
    measured = {key: each for key, each in saved_ceilings().items() if each.measured}
    kinds = {"fma", "local", "l1", "dram", "global", "transfer", "launch"}
    assert {key.kind for key in measured} >= kinds
    assert measured[Key("l1")].measured > measured[Key("dram")].measured
    assert CeilingStore(description).ceilings.keys() == measured.keys()
    first = next(csv.DictReader(Path("run.csv").read_text().splitlines()))
    assert (first["kind"], float(first["measured"])) == ("fma", measured[FMA].measured)
    assert "| fma float32" in Path("run.md").read_text()
    assert max(map(len, capsys.readouterr().out.splitlines())) <= 120


def test_every_probe_passes_in_the_simulator(require):
    require(shutil.which("oclgrind"), "oclgrind")
    command = ["oclgrind", sys.executable, "-m", "clmatmul", "limits", "--device", "oclgrind"]
    assert "fma float32" in subprocess.check_output(
        command, cwd=Path(__file__).parents[2], text=True
    )


def test_a_real_bench_gets_its_shares(monkeypatch, capsys):
    monkeypatch.setitem(EFFORTS, "cpu", Effort(0.001, 2, 0, 0))
    flags = "--strategy naive --size 64 --peer none --explain --format json"
    assert main(["bench", *flags.split()]) == 0
    out, err = capsys.readouterr()
    document = json.loads(out)
    (row,), peak = document["rows"], ceilings_of(document["devices"][0])[FMA]
    assert row["peak_share"] == pytest.approx(row["gflops"] / peak.measured)
    assert "intensity" in err


def test_the_clock_sets_the_per_clock_figures(probes, capsys):
    assert main(["limits", "--clock", "500", "--format", "json"]) == 0
    fma = ceilings_of(json.loads(capsys.readouterr().out)["devices"][0])[FMA]
    assert fma.measured_per_clock == pytest.approx(100 / fma.compute_units / 0.5)


@pytest.mark.parametrize(
    "flags", ["--clock 1.98", "--clock nan", "--clock fast", "--device no-such", "-o x.txt"]
)
def test_bad_input_is_refused_before_any_probe(flags, probes, capsys):
    assert main(["limits", *flags.split()]) == 2
    assert flags.split()[1] in capsys.readouterr().err
    assert not probes


def test_a_failed_probe_is_shown_and_forgotten_and_the_rest_go_on(probes, description, capsys):
    assert main(["limits"]) == 0
    probes.errors[FMA] = Error("the reason")
    assert main(["limits", "-o", "run.json"]) == 1
    assert "(1) the reason" in capsys.readouterr().out
    assert saved_ceilings()[Key("dram")].measured == 100
    assert FMA not in CeilingStore(description).ceilings


def test_a_device_that_cannot_be_probed_gets_failed_ceilings(monkeypatch):
    def refuse(device):
        raise Error("no timer")

    monkeypatch.setattr("clmatmul.limits.measure.timer_of", refuse)
    assert main(["limits", "-o", "run.json"]) == 1
    assert saved_ceilings()[FMA].reason == "no timer"


def test_ctrl_c_keeps_the_ceilings_so_far(probes):
    probes.errors[Key("dram")] = KeyboardInterrupt()
    assert main(["limits", "-o", "run.json"]) == 130
    assert list(saved_ceilings()) == probes[:-1]
    assert load("run.json").devices[0]["unfinished"]


@pytest.mark.parametrize("name", ["run.json", "run.csv", "run.md"])
def test_only_a_finished_run_replaces_earlier_ceilings(probes, name):
    assert main(["limits", "-o", name]) == main(["limits", "-o", name]) == 0
    finished = Path(name).read_text()
    probes.errors[Key("dram")] = KeyboardInterrupt()
    assert main(["limits", "-o", name]) == 130
    assert Path(name).read_text() == finished
    assert {path.stem for path in Path().glob("run.*")} == {"run", "run.unfinished"}


def test_a_killed_run_would_leave_the_ceilings_so_far(probes, monkeypatch):
    monkeypatch.setattr("clmatmul.cli.saving.recording.PAUSE_FACTOR", 0)
    monkeypatch.setattr("clmatmul.cli.saving.output.save", lambda *_: False)
    main(["limits", "-o", "run.json"])
    assert list(saved_ceilings()) == probes


def test_the_bench_measures_only_what_it_needs_and_only_once(probes, bench):
    assert bench() == bench() == 0
    assert probes == [FMA, Key("l1"), Key("dram")]
    (row,) = load("run.json").rows
    assert (row.peak_share, row.level, row.level_share, row.bound) == (0.8, "l1", 0.1, "arithmetic")


def test_a_remembered_peak_that_a_row_beats_is_measured_again(probes, bench, description):
    CeilingStore(description).update([Ceiling.of(FMA, measured=40)])
    assert bench() == 0
    assert load("run.json").rows[0].peak_share == 0.8


@pytest.mark.parametrize("strategy", ["numpy", "clblast", "tiled"])
@pytest.mark.parametrize(("gflops", "peak"), [(102, 102), (700, None)])
def test_a_peak_that_anything_beats_is_not_shown(
    probes, description, monkeypatch, capsys, strategy, gflops, peak
):
    if strategy == "numpy" and description.kind != "cpu":
        pytest.skip("NumPy runs on other hardware")
    rows = [ROW, replace(ROW, strategy=strategy, gflops=gflops, kernel_gflops=None)]
    monkeypatch.setattr(runner.Bench, "run", lambda self: self.rows.extend(rows))
    assert main(["bench", "-o", "run.json"]) == 0
    assert saved_ceilings()[FMA].measured == peak and probes.count(FMA) > 1
    found = [(row.peak_share, row.bound) for row in load("run.json").rows]
    assert found == ([(80 / 102, "arithmetic"), (1, "arithmetic")] if peak else [(None, None)] * 2)
    assert ("7.00 times as fast" in capsys.readouterr().err) == (peak is None)


def test_a_row_on_the_matrix_cores_does_not_beat_the_fma_peak():
    ceilings = {key: Ceiling.of(key, measured=100) for key in (FMA, Key("matrix", "float16"))}
    tensor = replace(ROW, strategy="tensor", dtype="float16", kernel_gflops=200)
    emulated = replace(ROW, strategy="emulated", params={"instruction": "mma"}, kernel_gflops=200)
    for row in tensor, emulated:
        assert list(_beaten([row], ceilings, "gpu")) == [Key("matrix", "float16")]


@pytest.mark.parametrize("change", [{"driver": "3.0-rc2"}, {"architecture": "gfx950"}])
def test_rates_that_the_release_stored_from_slower_code_are_not_used(change):
    device = replace(AVX2, **change)
    Entry.of("ceilings", device, 1).write([vars(Ceiling.of(FMA, measured=20))])
    assert not CeilingStore(device).ceilings


def test_a_busy_device_does_not_lower_the_remembered_peak(probes, bench, description, capsys):
    CeilingStore(description).update([Ceiling.of(FMA, measured=200)])
    assert main(["limits", "-o", "run.json"]) == 0
    assert saved_ceilings()[FMA].measured == 100
    assert "fma float32 at 50%" in capsys.readouterr().err
    assert bench() == 0
    assert load("run.json").rows[0].peak_share == 0.4


@pytest.mark.parametrize(("theory", "is_slow"), [(250, True), (125, False), (None, False)])
def test_a_peak_far_below_theory_is_shown_with_the_rows(
    probes, bench, monkeypatch, capsys, theory, is_slow
):
    monkeypatch.setattr(
        "clmatmul.limits.shares.with_theory", lambda ceiling, _: replace(ceiling, theory=theory)
    )
    assert bench() == 0
    assert ("peak is only 40% of theory" in " ".join(capsys.readouterr().out.split())) == is_slow
    assert len(load("run.json").devices[0].get("warnings", ())) == is_slow


def test_ceilings_under_extra_build_options_are_not_remembered(probes, description, monkeypatch):
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-cl-fast-relaxed-math")
    assert main(["limits"]) == 0
    assert not CeilingStore(description).ceilings


def test_ceilings_that_the_release_stored_are_read_whole(description):
    CeilingStore(description).update([Ceiling.of(FMA, measured=1)])
    (path,) = Path("cache/ceilings").rglob("*.json")
    shutil.copy(FORMAT_1_STORED_CEILINGS, path)
    found = map(vars, CeilingStore(description).ceilings.values())
    assert list(found) == json.loads(path.read_text())["content"]


@pytest.mark.parametrize(
    ("key", "measured", "is_named"), [(FMA, 94, True), (FMA, 96, False), (Key("dram"), 50, False)]
)
def test_only_an_fma_peak_that_falls_far_names_its_file(description, key, measured, is_named):
    warnings = []
    for rate in 100, measured:
        CeilingStore(description, warnings.append).update([Ceiling.of(key, measured=rate)])
    (path,) = Path("cache/ceilings").rglob("*.json")
    assert [str(path) in text for text in warnings] == [True] * is_named
    assert CeilingStore(description).ceilings[key].measured == 100


def test_a_damaged_store_is_measured_again(probes, bench, capsys):
    bench()
    (path,) = Path("cache/ceilings").rglob("*.json")
    path.write_text(path.read_text().replace("100", "null"))
    assert bench() == 0
    assert "damaged" in capsys.readouterr().err
    assert probes.count(FMA) == 2


@pytest.mark.parametrize(("error", "status"), [(Error("broken"), 0), (KeyboardInterrupt(), 130)])
def test_no_probe_loses_the_rows(error, status, bench, monkeypatch):
    def fail(self, probe):
        raise error

    monkeypatch.setattr(Microbenchmarks, "build", lambda self, keys: None)
    monkeypatch.setattr(ProbeRunner, "rate", fail)
    assert bench() == status
    assert load("run.json").rows == [ROW]


def test_the_rows_are_saved_before_a_probe_can_take_the_process_down(probes, bench, monkeypatch):
    on_disk = []
    monkeypatch.setattr(
        Microbenchmarks, "build", lambda self, keys: on_disk.extend(load("run.json").rows)
    )
    assert bench() == 0
    assert on_disk == [ROW]


def test_no_ceiling_of_a_hopper_card_is_above_theory(gpu, description):
    if chip_of(description).family != "Hopper":
        pytest.skip("needs an H100 or H200, whose theory is known")
    assert main(["limits", "-o", "run.json"]) == 0
    ceilings = saved_ceilings()
    widths = (Key("local", f"width {width} distinct") for width in (1, 2, 4))
    for key in FMA, Key("l1"), Key("dram"), *widths:
        assert 0 < ceilings[key].measured <= ceilings[key].theory, key
