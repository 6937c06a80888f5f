"""What `-o` must neither lose nor leak."""

import csv
import shutil
import warnings
from dataclasses import replace
from pathlib import Path

import pytest
from pretend_machine import GPU, PLAIN_GPU, ROW, bench, raising
from saved_runs import CEILINGS, FORMAT_1, results, save

from clmatmul.cli import main
from clmatmul.cli.saving import recording
from clmatmul.core.errors import Error
from clmatmul.limits import shares
from clmatmul.results import SUFFIXES, load

ROOT = Path(__file__).parents[2]
KERNEL = """// launch: f(a, b, c) global=(n, m)
kernel void f(global const float *a, global const float *b, global float *c) {}"""


@pytest.fixture(autouse=True)
def quick(machine, monkeypatch):
    monkeypatch.setattr(recording, "PAUSE_FACTOR", 0)
    monkeypatch.setattr(shares, "add_shares", lambda *_: None)


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir() if path.is_file()}


@pytest.mark.parametrize("link", [None, Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize(
    ("flags", "text"),
    [("--shapes", "8,8,8"), ("--kernel", KERNEL), ("--strategy naive --template", "text")],
    ids=["shapes", "kernel", "template"],
)
def test_an_input_is_refused_as_output(machine, capsys, flags, text, link):
    Path("mine.csv").write_text(text)
    if link:
        link(Path("link.csv"), "mine.csv")
    before = files()
    assert bench(f"{flags} mine.csv -o {'link' if link else './mine'}.csv") == 2
    assert "this command's input, mine.csv" in capsys.readouterr().err
    assert files() == before and not machine.requests


@pytest.mark.parametrize("output", ["roofline-float32.svg", "{plot}.svg"])
def test_a_report_is_not_saved_over_its_input(capsys, output):
    Path("runs").mkdir()
    Path("roofline-float32.svg").symlink_to(shutil.copy(FORMAT_1, "runs"))
    before = files()
    assert main(["report", "runs", "-o", output]) == 2
    assert "this command's input" in capsys.readouterr().err and files() == before


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("bench -o a.md", "a.md", "**My card, driver 550**\n\nNotes"),
        ("bench -o a.csv", "a.csv", "m,n,k\n1,2,3"),
        ("bench --dry-run -o a.json", "a.json", '{"format": 1}'),
        ("report runs -o a.html", "a.html", "<!DOCTYPE html><title>clmatmul report</title>"),
        ("report runs -o a.png", "a.png", "\x89PNG"),
        ("report runs -o {plot}.svg", "strategies-float32.svg", "<svg/>"),
    ],
)
def test_only_a_file_of_the_users_is_set_aside(capsys, command, name, text):
    Path("runs").mkdir()
    list(save(Path("runs"), [results(ROW)]))
    Path(name).write_bytes(text.encode("latin-1"))
    assert main(command.split()) == main(command.split()) == 0
    kept = name.replace(".", ".old.")
    assert files().keys() == {name, kept} and files()[kept] == text.encode("latin-1")
    assert f"now {kept}" in capsys.readouterr().err


def test_files_of_the_last_release_are_ours():
    shutil.copy(FORMAT_1, "a.json")
    shutil.copy(ROOT / "docs/strategies.svg", "a.svg")
    assert bench("-o a.json") == main(["report", "a.json", "-o", "a.svg"]) == 0
    assert files().keys() == {"a.json", "a.svg"}


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_dry_run_replaces_a_dry_run_but_no_measurement(capsys, suffix):
    for flags in "--dry-run", "--dry-run", "", "":
        assert bench(f"{flags} -o run{suffix}") == 0
    before = files()
    assert bench(f"--dry-run -o run{suffix}") == 2
    assert "holds measurements" in capsys.readouterr().err
    assert files() == before and len(before) == 1


@pytest.mark.parametrize("ending", [KeyboardInterrupt, Error("device lost")])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_run_replaces_nothing_and_is_kept(machine, suffix, ending):
    def cut():
        machine.bench.progress("another problem")
        left_by_a_kill.append(files())
        raise ending

    left_by_a_kill = []
    assert bench(f"-o run{suffix}") == 0
    finished = files()
    machine.row, machine.endings = replace(ROW, strategy="second"), [cut, cut]
    assert bench(f"-o run{suffix}") and bench(f"-o run{suffix}")
    for left in left_by_a_kill[-1], files():
        for name in f"run.unfinished{suffix}", f"run.unfinished2{suffix}":
            text = left.pop(name).decode()
            assert "second" in text and (",True\n" if suffix == ".csv" else "unfinished") in text
        assert left == finished
    assert bench(f"-o run{suffix}") == 0
    assert len(files()) == 3 and b"second" in files()[f"run{suffix}"]


def test_each_device_says_whether_it_finished(machine):
    machine.devices, machine.endings = [GPU, PLAIN_GPU], [raising(Error("device lost"))]
    assert bench("-o run.json -o run.csv") == 1
    assert [device.get("unfinished") for device in load("run.json").devices] == [True, None]
    lines = csv.DictReader(Path("run.csv").read_text().splitlines())
    assert [line["unfinished"] for line in lines] == ["True", "False"]


@pytest.mark.parametrize("others", [[], ["--by-device"], [str(FORMAT_1)]])
def test_compare_calls_a_cut_run_unfinished(machine, capsys, others):
    machine.endings = [raising(KeyboardInterrupt)]
    bench("-o run.json")
    capsys.readouterr()
    assert main(["compare", "run.json", *others]) == 0
    assert "unfinished" in capsys.readouterr().out


def test_a_report_calls_a_cut_run_unfinished():
    (path,) = save(Path(), [results(ROW).unfinished_but_for(())])
    assert main(["report", str(path), "-o", "a.html", "-o", "a.svg"]) == 0
    assert b"run is unfinished" in files()["a.html"] and b"unfinished" in files()["a.svg"]


def test_ceilings_from_a_cut_run_are_called_unfinished(capsys):
    paths = save(Path(), [results(ROW), results(ceilings=CEILINGS).unfinished_but_for(())])
    assert main(["compare", *map(str, paths)]) == 0
    assert "unfinished" in capsys.readouterr().out


@pytest.mark.filterwarnings("default")
def test_no_folder_is_saved_during_or_after_a_run(machine, monkeypatch, capsys):
    def warn():
        warnings.warn(r"cannot read C:\Users\secret\a.txt", RuntimeWarning, stacklevel=1)
        machine.bench.progress("another problem")
        texts.extend(files().values())

    texts, options = [], "-I /home/secret"
    monkeypatch.setenv("PYOPENCL_BUILD_OPTIONS", "-Isecret")
    reason = "/home/secret/.cache/a.cl:3: error"
    machine.row = replace(ROW, status="failed", reason=reason, variant=options)
    machine.endings = [warn]
    outputs = (f"-orun{suffix}" for suffix in SUFFIXES)
    assert main(["bench", "--build-options", options, *outputs, "--format", "json"]) == 1
    texts += *files().values(), capsys.readouterr().out.encode()
    assert len(texts) == 7
    assert all(b"a.cl:3: error" in text and b"secret" not in text for text in texts)


def test_a_report_has_no_folder_and_still_pairs_files_by_theirs(capsys):
    for folder in map(Path, ("secret-before", "secret-after")):
        folder.mkdir()
        rows = (replace(ROW, variant=f"-I /home/{folder}", gflops=each) for each in (1, 2))
        list(save(folder, map(results, rows)))
    folders = "secret-before", "secret-after"
    assert main(["report", *folders, "-o", "a.html", "-o", "a.svg"]) == 0
    assert main(["compare", *folders, "--format", "markdown"]) == 0
    assert main(["compare", *folders, "--format", "csv"]) == 0
    texts = [*files().values(), capsys.readouterr().out.encode()]
    assert all(b"1.json" in text and b"secret" not in text for text in texts)
    assert b"#2 to #4" in files()["a.html"]
