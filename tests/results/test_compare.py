import csv
import io
import re
from dataclasses import replace

import pytest
from saved_runs import CEILINGS, FORMAT_1, ROW, command, results, save

from clmatmul.cli.commands import compare as compare_command
from clmatmul.results import Results, to_table
from clmatmul.results.files import json_format


@pytest.fixture
def compare(tmp_path, capsys):
    """Takes a `Results` or a path for each file, then flags. Gives status, stdout and stderr."""

    def run(*files, flags=""):
        status = command(compare_command, *save(tmp_path, files), *flags.split())
        return status, *capsys.readouterr()

    return run


def line(text, start):
    found = next(line for line in text.splitlines() if line.lstrip().startswith(start))
    return " ".join(found.split())


def at(gflops, **changes):
    return replace(ROW, gflops=gflops, **changes)


def test_devices_get_a_column_each_with_share_of_peak_and_winner(compare):
    one = results(at(800, peak_share=0.8), at(500, strategy="image"), at(900, strategy="cublas"))
    two = results(at(30, peak_share=0.3), at(60, strategy="image", peak_share=0.6), name="Other")
    status, out, _ = compare(one, two)
    assert status == 0
    assert line(out, "strategy") == "strategy #1 Card #2 Other"
    assert line(out, "local") == "local 800 80% 30.0 30%"
    assert line(out, "cublas") == "cublas 900 -"
    assert line(out, "fastest") == "fastest local image"
    assert "verdict" not in out


def test_a_lone_auto_names_the_strategy_that_it_picked_on_each_device(compare):
    runs = (results(at(9, strategy="auto", picked=each), name=each) for each in ("local", "tiled"))
    assert line(compare(*runs)[1], "fastest") == "fastest auto: local auto: tiled"


@pytest.mark.parametrize(
    "change",
    [
        *({name: 2} for name in ("m", "n", "k", "batch", "alpha", "beta")),
        *({name: "x"} for name in ("strategy", "variant", "dtype", "trans", "order", "cache")),
    ],
    ids=str,
)
def test_rows_that_are_not_alike_are_listed_and_never_set_against_each_other(compare, change):
    _, out, _ = compare(results(at(100)), results(at(200, **change)))
    unmatched = out.split("Not matched")[1].split("\n\n")[0]
    assert re.findall("^#[12]", unmatched, re.MULTILINE) == ["#1", "#2"]
    assert "+100.0%" not in out


def test_what_differs_between_runs_is_said(compare):
    first = results(ROW)
    later = replace(
        results(ROW, driver="2.0"),
        versions={"clmatmul": "0.2.0"},
        arguments=["bench", "--matched"],
        build_options="-cl-mad-enable",
        method={"time": "by eye"},
    )
    _, out, _ = compare(first, first, first, later)
    for sentence in (
        "driver: 1.0 (#1 to #3); 2.0 (#4)",
        "clmatmul version: 0.1.0 (#1 to #3); 0.2.0 (#4)",
        "options: bench (#1 to #3); bench --matched (#4)",
        "build options: none (#1 to #3); -cl-mad-enable (#4)",
        "method, time: not recorded (#1 to #3); by eye (#4)",
    ):
        assert sentence in out
    assert "same driver" in compare(first, first)[1]


@pytest.mark.parametrize(
    ("gflops", "spread", "ending"),
    [
        (110, 0.03, "+10.0% 5.0% faster"),
        (90, 0.03, "-10.0% 5.0% slower"),
        (96, 0.03, "-4.0% 5.0% same"),
        (90, 0.2, "-10.0% 20.4% same"),
    ],
)
def test_a_change_counts_only_beyond_the_spread(compare, gflops, spread, ending):
    _, out, _ = compare(results(at(100, spread=0.04)), results(at(gflops, spread=spread)))
    assert line(out, "local").endswith(ending)


def test_a_changed_kernel_is_named(compare):
    _, out, _ = compare(results(ROW), results(replace(ROW, params={"tile_m": 4})))
    assert line(out, "local").endswith("tile_m 8 to 4")


def test_means_are_over_the_sizes_that_every_run_has(compare):
    full = results(at(1, k=1), at(100, k=2), at(400, k=3))
    gaps = results(at(None, k=1, status="skipped"), at(100, k=2), at(400, k=3), name="Other")
    wrong = results(at(None, k=1, status="wrong"), at(900, k=2), at(900, k=3), name="Third")
    _, out, _ = compare(full, gaps, wrong)
    assert line(out, "geometric") == "geometric mean of 2/3 local 200 200 -"


@pytest.mark.parametrize(
    ("later", "status", "message"),
    [
        ([at(200)], 0, "passed: rows checked 1"),
        ([at(95)], 0, "passed"),
        ([at(94.9)], 1, "5.1% slower"),
        ([at(90, spread=0.5)], 0, "within their spread: 1"),
        ([at(100), at(50)], 1, "50.0% slower"),
        ([at(100, k=2)], 1, "was ok, and is missing"),
        ([], 1, "was ok, and is missing"),
        *(([at(100, status=s)], 1, f"and is {s}") for s in ("wrong", "failed", "skipped")),
    ],
)
def test_the_gate(compare, later, status, message):
    broken = at(None, strategy="image", status="failed")
    outcome = compare(results(at(100), broken), results(*later, broken), flags="--fail-slower 5%")
    assert outcome[0] == status
    assert message in outcome[2]
    assert compare(results(at(100)), results(*later))[0] == 0


def test_the_gate_pairs_devices_by_name_and_misses_none(compare):
    def machine(*cards):
        devices = [{"name": name, "driver": "1"} for name, _ in cards]
        return Results(devices=devices, rows=[at(g, device=i) for i, (_, g) in enumerate(cards)])

    def gate(*later):
        before = machine(("GPU", 900), ("GPU", 500), ("CPU", 9))
        return compare(before, *later, flags="--fail-slower 5")[::2]

    assert gate(machine(("CPU", 9), ("GPU", 900), ("GPU", 500)))[0] == 0
    assert gate(machine(("CPU", 9)), machine(("GPU", 900), ("GPU", 500)))[0] == 0
    assert gate(machine(("CPU", 9), ("GPU", 500), ("GPU", 500)))[0] == 1
    status, err = gate(machine(("CPU", 9), ("GPU", 900)))
    assert (status, "#2 GPU: its rows are missing" in err) == (1, True)


def test_the_gate_pairs_a_card_under_mesa_across_an_update_of_linux(compare):
    name = "AMD Radeon RX 7900 XTX (radeonsi, navi31, LLVM 19.1.7, DRM 3.59, {})".format
    before, after = results(at(900), name=name("6.11.0")), results(at(500), name=name("6.14.2"))
    assert compare(before, after, flags="--fail-slower 5")[0] == 1


def test_the_gate_pairs_the_suites_of_one_device(compare):
    small, large, slow = results(at(100)), results(at(900, k=99)), results(at(800, k=99))
    assert compare(small, large, small, large, flags="--fail-slower 5")[0] == 0
    assert compare(small, large, small, slow, flags="--fail-slower 5")[0] == 1
    assert compare(small, large, flags="--fail-slower 5")[0] == 1
    assert "checked against: #2" in compare(small, large, small, flags="--fail-slower 5")[2]


def test_the_gate_fails_a_card_that_gave_no_rows(compare):
    node = Results(devices=results().devices * 2, rows=[at(100, device=1)])
    status, _, err = compare(results(at(100)), node, flags="--fail-slower 5")
    assert (status, "was ok, and is missing" in err) == (1, True)


@pytest.mark.parametrize(
    ("after", "status", "message"),
    [
        ([100, 120, 90], 0, "rows checked 3"),
        ([100, 100, 90], 1, "after/1.json: local"),
        ([100, 120], 1, "#3 Card: its rows are missing"),
        ([100, 120, 90, 50], 1, "after/3.json: local"),
    ],
)
def test_the_gate_pairs_two_folders_file_by_file(compare, tmp_path, after, status, message):
    files = []
    for name, speeds in ("before", [100, 120, 90]), ("after", after):
        (tmp_path / name).mkdir()
        files += save(tmp_path / name, [results(at(gflops)) for gflops in speeds])
    outcome = compare(*files, flags="--fail-slower 5")
    assert outcome[0] == status
    assert message in outcome[2]


@pytest.mark.parametrize(
    "files",
    [
        [results(ROW)],
        [results(ROW), results(ROW, name="Other")],
        [results(at(None, status="skipped"))] * 2,
    ],
)
def test_a_gate_with_nothing_to_check_does_not_pass(compare, files):
    status, _, err = compare(*files, flags="--fail-slower 5")
    assert (status, "error: --fail-slower" in err) == (2, True)


def test_a_file_of_ceilings_gives_shares_to_runs_of_its_device_and_driver(compare):
    limits = results(ceilings=CEILINGS)
    _, out, _ = compare(results(at(250)), results(at(250), driver="2.0"), limits)
    assert line(out, "local").startswith("local 250 25% 250 +0.0%")
    assert line(compare(limits, limits)[1], "dram") == "dram, GB/s 50.0 50.0"


def test_a_lone_file_is_shown_in_full(compare):
    run = results(at(800), at(20, strategy="naive"))
    assert compare(run)[:2] == (0, to_table(run))
    assert line(compare(results(ceilings=CEILINGS))[1], "global 16384") == "global 16384 400"


def test_files_of_ceilings_give_their_ceilings_as_csv(compare):
    files = (results(name=name, ceilings=CEILINGS) for name in ("One", "Two"))
    lines = csv.DictReader(io.StringIO(compare(*files, flags="--format csv")[1]))
    found = [(each["device_name"], each["measured"]) for each in lines if each["kind"] == "dram"]
    assert found == [("One", "50"), ("Two", "50")]


def test_the_bench_puts_its_devices_side_by_side():
    devices = [{"name": name, "driver": "1"} for name in ("GPU", "CPU")]
    alike = to_table(Results(devices=devices, rows=[at(900), at(9, device=1)]))
    assert line(alike.split("Side by side")[1], "local") == "local 900 9.00"
    unlike = to_table(Results(devices=devices, rows=[at(900), at(9, device=1, k=2)]))
    assert "No two runs share a problem" in unlike
    assert line(unlike.split("No two runs")[1], "size") == "size 64x64x64 64x64x2"


def test_many_runs_keep_within_the_width_and_all_appear(compare):
    files = [results(at(1000 + i), name=f"A card with a long name, number {i}") for i in range(40)]
    _, out, _ = compare(*files)
    assert max(map(len, out.splitlines())) <= 120
    assert re.findall(r"\b10[0-9][0-9]\b", out) == [str(1000 + i) for i in range(40)]


def test_names_stay_text_in_markdown_and_csv(compare):
    files = results(at(100), name="=<b>|x"), results(at(50), name="=<b>|x")
    assert "<b>" not in compare(*files, flags="--format markdown")[1]
    first, second = csv.DictReader(io.StringIO(compare(*files, flags="--format csv")[1]))
    assert (first["device_name"], first["file"], first["verdict"]) == ("'=<b>|x", "0.json", "")
    assert (second["runs_alike"], second["ratio"], second["verdict"]) == ("2", "0.5", "slower")


def test_a_name_that_stdout_cannot_encode_is_no_crash(compare, monkeypatch):
    stdout = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", stdout)
    assert compare(results(ROW, name="Caf\u00e9"))[0] == 0
    assert stdout.buffer.getvalue().startswith(b"Caf?, driver")


def test_a_format_1_file_still_compares(compare):
    status, out, _ = compare(FORMAT_1, FORMAT_1, flags="--fail-slower 0")
    assert status == 0
    assert line(out, "tiled").startswith("tiled 78.2 36% 78.2 36% +0.0%")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        (FORMAT_1.read_text()[:3000], "truncated"),
        ("format,device_name\n", "not JSON"),
        ("[" * 100_000, "nested"),
        ('{"name": "a package"}', "lacks format"),
        ('{"format": 2}', "needs a newer clmatmul"),
        ('{"format": 1, "devices": [], "rows": []}', "no devices"),
        (re.sub('"gflops": [0-9.]+', '"gflops": NaN', FORMAT_1.read_text()), "nan as its gflops"),
        (re.sub('"gflops": [0-9.]+', '"gflops": null', FORMAT_1.read_text()), "has no gflops"),
        (None, "cannot read"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_file_is_refused_with_the_cause(compare, tmp_path, content, cause):
    path = tmp_path / "bad.json"
    if content is not None:
        path.write_text(content)
    status, out, err = compare(FORMAT_1, path)
    assert (status, out) == (2, "")
    assert "bad.json" in err and cause in err


def test_an_oversized_file_is_refused_unread(compare, tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(json_format.MAX_BYTES + 1)
    assert "larger than 256 MiB" in compare(tmp_path / "big.json")[2]


@pytest.mark.parametrize(("sizes", "files"), [([64], 1), ([64, 128], 1), ([64], 2), ([64], 3)])
def test_a_samples_name_never_becomes_a_note(compare, sizes, files):
    tile = dict(block_m=128, block_n=128, block_k=8, tile_m=16, tile_n=8, split_k=2)
    wide = dict(local_gbs=22047, texture_gbs=10717, error=2.9e-6, seconds=3.15e-3)
    rows = [
        at(gflops, m=m, **wide, **names)
        for m in sizes
        for gflops, names in (
            (9, dict(strategy="kernel", variant="6_local_register.cl")),
            (8, dict(strategy="auto", picked="local", params=tile)),
            (7, dict(strategy="cublas")),
        )
    ]
    out = compare(*[results(*rows)] * files)[1]
    assert "6_local_register.cl" in out and not re.search(r"(?m)^\(\d\) .*6_local", out)
    assert max(map(len, out.splitlines())) <= 120


def test_rows_that_differ_in_the_type_of_c_are_different_problems(compare):
    usual, wide = at(500, dtype="float16"), at(900, dtype="float16", result="float32")
    status, out, _ = compare(results(usual, wide), results(wide), flags="--fail-slower 1")
    assert status == 1 and "64x64x64 float16 to float32, NN" in out
    assert "64x64x64 float16, NN" in out.partition("Not matched")[2]
    cells = csv.DictReader(io.StringIO(compare(results(usual, wide), flags="--format csv")[1]))
    assert [each["result"] for each in cells] == ["", "float32"]
    assert (
        line(compare(results(usual, wide), flags="--by-device")[1], "float16") == "float16 500 - -"
    )
    assert "result float32" in compare(results(wide), flags="--by-device")[1]


def test_a_type_of_c_from_a_later_version_is_shown(compare):
    row = at(500, dtype="float16", result="float128", cache="warm")
    status, out, _ = compare(results(row, ceilings=CEILINGS), flags="--explain")
    assert status == 0 and "Why: 64x64x64 float16 to float128" in out
