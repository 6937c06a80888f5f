import csv
import io
import json
import math
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import reduce
from operator import getitem

import pytest
from saved_runs import FORMAT_1, FORMAT_1_LIMITS

from clmatmul.cli.flags.result_files import read_runs
from clmatmul.core.records import Row
from clmatmul.results import Results, load, to_csv, to_json
from clmatmul.results.files.csv_format import as_csv

ROW = Row(
    strategy="local",
    params={"tile_m": 16, "layout": "tiled"},
    dtype="float32",
    m=3,
    n=5,
    k=7,
    alpha=-1.5,
    status="ok",
    seconds=0.0028,
    gflops=1 / 3,
)
RESULTS = Results(
    date="2025-01-02T03:04:05+00:00",
    versions={"clmatmul": "0.1.0"},
    arguments=["bench"],
    devices=[{"name": "First", "driver": "1.0"}, {"name": "Second™", "driver": "2.0"}],
    rows=[ROW, replace(ROW, device=1, strategy="image")],
)


def csv_rows(results):
    return list(csv.DictReader(io.StringIO(to_csv(results))))


def test_json_survives_a_round_trip(tmp_path):
    path = tmp_path / "run.json"
    path.write_text(to_json(RESULTS))
    assert json.loads(path.read_text())["format"] == 1
    assert load(path) == RESULTS


@pytest.mark.parametrize("path", [FORMAT_1, FORMAT_1_LIMITS], ids=lambda path: path.name)
def test_a_released_file_is_read_whole(path):
    saved, again = json.loads(path.read_text()), json.loads(to_json(load(path)))
    for old, new in zip(saved.pop("rows"), again.pop("rows"), strict=True):
        assert repr({name: new[name] for name in old}) == repr(old)
    assert repr(again) == repr(saved)


def test_whole_numbers_stay_as_they_were_written(tmp_path):
    written = replace(RESULTS, rows=[replace(ROW, alpha=1, beta=2.0, gflops=3, repeats=4)])
    (tmp_path / "run.json").write_text(to_json(written))
    assert to_csv(load(tmp_path / "run.json")) == to_csv(written)


@pytest.mark.parametrize("error", [math.nan, math.inf])
def test_an_error_that_is_not_finite_is_saved_as_absent(error):
    results = replace(RESULTS, rows=[replace(ROW, status="wrong", error=error)])
    assert json.loads(to_json(results))["rows"][0]["error"] is None
    assert csv_rows(results)[0]["error"] == ""


def test_unknown_fields_are_passed_over(tmp_path):
    document = json.loads(to_json(RESULTS))
    document["later"] = document["rows"][0]["later"] = 1
    (tmp_path / "run.json").write_text(json.dumps(document))
    assert load(tmp_path / "run.json") == RESULTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (to_json(RESULTS)[:100], "line"),
        ("[]", "lacks"),
        ('{"devices": [], "rows": []}', "lacks format"),
        ('{"format": 2, "devices": [], "rows": []}', "format is 2"),
        ('{"format": 1, "devices": [], "rows": [{}]}', "strategy"),
        (to_json(replace(RESULTS, devices=[])), "not listed"),
    ],
    ids=["truncated", "foreign", "no format", "newer", "empty row", "no device"],
)
def test_other_files_are_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(ValueError, match=f"run.json is not .*{cause}"):
        load(tmp_path / "run.json")


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (("format",), True, "it has True as its format"),
        (("arguments", 0), 1, "as its arguments"),
        (("rows", 1), 7, "rows[1] lacks strategy, dtype, m, n, k, status"),
        (("rows", 1, "m"), 0, "rows[1] has 0 as its m"),
        (("rows", 1, "gflops"), "fast", "rows[1] has 'fast' as its gflops"),
        (("rows", 1, "seconds"), 1e-40, "rows[1] has 1e-40 as its seconds"),
        (("rows", 1, "status"), "\ud800", "rows[1] has '\\ud800' as its status"),
        (("devices", 0, "driver"), None, "devices[0]: has None as its driver"),
        (("devices", 0, "ceilings", 2, "measured"), 0, "ceilings[2] has 0 as its measured"),
    ],
)
def test_a_damaged_field_is_named_with_its_place(tmp_path, place, value, cause):
    document = json.loads(FORMAT_1.read_text())
    reduce(getitem, place[:-1], document)[place[-1]] = value
    (tmp_path / "run.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=f"run.json is not .*{re.escape(cause)}$"):
        load(tmp_path / "run.json")


def test_part_of_a_run_numbers_its_devices_afresh():
    part = RESULTS.of_devices([1])
    assert part.devices == RESULTS.devices[1:]
    assert part.rows == [replace(ROW, strategy="image")]


def test_a_csv_row_is_flat_and_names_its_device():
    second = csv_rows(RESULTS)[1]
    assert (second["format"], second["device_name"], second["driver"]) == ("1", "Second™", "2.0")
    assert second["params"] == "tile_m=16 layout=tiled"
    assert float(second["gflops"]) == ROW.gflops
    assert second["reason"] == ""


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1"])
def test_csv_defuses_formulas_but_not_negative_numbers(name):
    results = Results(devices=[{"name": name, "driver": "1"}], rows=[ROW])
    (row,) = csv_rows(results)
    assert row["device_name"] == "'" + name.strip()
    assert row["alpha"] == "-1.5"


def test_csv_keeps_a_row_on_one_line():
    results = replace(RESULTS, rows=[replace(ROW, reason='a, "b"\r\nc')])
    assert len(to_csv(results).splitlines()) == 2
    assert csv_rows(results)[0]["reason"] == 'a, "b" c'


def test_csv_puts_a_list_in_one_cell():
    lines = [{"a": ["1x2x3", "beta 1"]}, {"a": []}]
    assert list(csv.reader(io.StringIO(as_csv(["a"], lines)))) == [["a"], ["1x2x3; beta 1"], [""]]


def test_results_need_no_opencl():
    script = "import sys, clmatmul.results; sys.exit('pyopencl' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_wildcards_are_expanded_where_the_shell_does_not(tmp_path, monkeypatch):
    folder = tmp_path / "[runs]"
    folder.mkdir()
    for name in "ba":
        shutil.copy(FORMAT_1, folder / f"{name}.json")
    wanted = read_runs([str(folder / f"{name}.json") for name in "ab"])
    with pytest.raises(ValueError, match="cannot read"):
        read_runs([str(folder / "*.json")])
    monkeypatch.setattr("sys.platform", "win32")
    assert [run.file for run in read_runs([str(folder / "*.json")])] == [run.file for run in wanted]
