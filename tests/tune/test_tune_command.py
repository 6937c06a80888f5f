"""The command, on the tests' device."""

import subprocess
import sys
import time
from pathlib import Path

import pytest

from clmatmul.cli import main
from clmatmul.cli.commands import tune

TUNE = ["tune", "--device", "0"]
SIZE = ["--size", "96x256x64"]


@pytest.mark.slow
def test_a_killed_run_resumes_and_its_entry_is_listed_and_cleared(folder, capsys):
    command = [sys.executable, "-m", "clmatmul", *TUNE, *SIZE, "--budget", "600"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as tuner:
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and tuner.poll() is None:
            if list(folder.glob("searches/**/*.json")):
                break
            time.sleep(0.02)
        tuner.kill()

    assert main([*TUNE, *SIZE, "--budget", "0.001"]) == 0
    printed = capsys.readouterr()
    assert "resuming after" in printed.err
    (line,) = (line for line in printed.out.splitlines() if line.startswith("96x256x64 float32"))
    before, after = map(float, line.split()[4:6])
    assert after >= before > 0

    assert main([*TUNE, "--list"]) == 0 and "96x256x64 float32" in capsys.readouterr().out
    assert main([*TUNE, "--clear"]) == 0 and "removed 1 entry" in capsys.readouterr().err
    assert main([*TUNE, "--list"]) == 0 and "nothing is tuned" in capsys.readouterr().out
    assert not list(folder.glob("searches/**/*.json"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--budget 0", "not a time"),
        ("--budget -5", "not a time"),
        ("--budget nan", "not a finite"),
        ("--budget 1e30", "not a time"),
        ("--size 0", "--size"),
        ("--list --clear", "not allowed"),
        ("--clear --size=512", "takes no --size"),
        ("--device nowhere", "nowhere"),
    ],
)
def test_bad_input_is_refused_before_any_work(flags, cause, capsys, folder):
    assert main([*TUNE, *flags.split()]) == 2
    assert cause in capsys.readouterr().err and not folder.exists()


def test_a_cache_that_cannot_be_written_is_named_before_the_search(folder, capsys, monkeypatch):
    before_search = []
    monkeypatch.setattr(tune, "_tune", lambda *_: before_search.append(capsys.readouterr().err))
    folder.touch()  # permission bits would not stop root
    main([*TUNE, *SIZE])
    assert f"cannot write to {folder}" in before_search[0]
