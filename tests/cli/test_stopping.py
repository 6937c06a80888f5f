"""A run that is cut short keeps its rows: signals, checkpoints and failures."""

import json
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from pretend_machine import GPU, PLAIN_GPU, ROW, bench, raising

from clmatmul.cli.saving import recording
from clmatmul.cli.shell import signals
from clmatmul.core.errors import Error
from clmatmul.limits import shares
from clmatmul.results import FORMATS, SUFFIXES, load
from clmatmul.store import files as storage


@pytest.mark.parametrize("error", [Error("device lost"), MemoryError()])
def test_one_device_failing_loses_no_rows(machine, capsys, error):
    machine.devices, machine.endings = [GPU, PLAIN_GPU], [raising(error)]
    assert bench("-o run.json") == 1
    assert [row.device for row in load("run.json").rows] == [0, 1]
    assert f"error: {GPU.name}: " in capsys.readouterr().err


def test_ctrl_c_prints_and_saves_the_rows_so_far(machine, capsys):
    machine.devices, machine.endings = [GPU, PLAIN_GPU], [raising(KeyboardInterrupt)]
    assert bench("-o run.json") == 130
    assert load("run.json").rows == [ROW]
    printed = capsys.readouterr().out
    assert "naive" in printed and printed.endswith("so rows are missing.\n")


@pytest.fixture
def default_signals():
    """The tests themselves may run under `nohup`."""
    earlier = {number: signal.signal(number, signal.SIG_DFL) for number in signals.STOP_SIGNALS}
    yield
    for number, handler in earlier.items():
        signal.signal(number, handler)


def send(number):
    assert signal.getsignal(number) != signal.SIG_DFL, "it would end the process"
    signal.raise_signal(number)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGBREAK" if os.name == "nt" else "SIGHUP"])
def test_a_signal_acts_as_ctrl_c(machine, default_signals, capsys, name):
    number = getattr(signal, name)
    machine.devices, machine.endings = [GPU, PLAIN_GPU], [lambda: send(number)]
    assert bench("-o run.json") == 128 + number
    assert load("run.json").rows == [ROW]
    assert "naive" in capsys.readouterr().out
    assert signal.getsignal(number) == signal.SIG_DFL


def test_an_ignored_signal_stays_ignored(machine, default_signals):
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    machine.endings = [lambda: send(signal.SIGTERM)]
    assert bench() == 0


@pytest.mark.parametrize("earlier", [[], [lambda: send(signal.SIGTERM)]], ids=["first", "second"])
def test_a_signal_cannot_cut_the_save_short(machine, default_signals, monkeypatch, capsys, earlier):
    def write(path, content, write=storage.write_atomically):
        send(signal.SIGTERM)
        write(path, content)

    monkeypatch.setattr(signals, "GRACE_SECONDS", 0)
    monkeypatch.setattr(recording.Recorder, "checkpoint", lambda *_, **__: None)
    monkeypatch.setattr(storage, "write_atomically", write)
    machine.endings = earlier
    assert bench("-o one.json -o two.json") == 143
    assert load("one.json").rows == load("two.json").rows == [ROW]
    assert "naive" in capsys.readouterr().out


@pytest.mark.parametrize(("grace", "cleans_up"), [(60, True), (0, False)])
def test_only_a_later_signal_ends_a_clean_up(
    machine, default_signals, monkeypatch, grace, cleans_up
):
    done = []

    def stop_twice():
        try:
            send(signal.SIGTERM)
        finally:
            send(signal.SIGINT)
            done.append(True)

    monkeypatch.setattr(signals, "GRACE_SECONDS", grace)
    machine.endings = [stop_twice]
    assert bench() == 143
    assert bool(done) == cleans_up


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_between_problems_the_file_already_has_the_rows(machine, monkeypatch, suffix):
    def go_on():
        for size in 9, 10:
            machine.bench.rows.append(replace(ROW, m=size, reason="[]"))
            machine.bench.progress("another problem")
        left_by_a_kill.append(Path(f"run{suffix}").read_text())

    left_by_a_kill = []
    monkeypatch.setattr(recording, "PAUSE_FACTOR", 0)
    monkeypatch.setattr(shares, "add_shares", lambda *_: None)
    machine.devices, machine.endings = [GPU, PLAIN_GPU], [go_on, go_on]
    assert bench(f"-o run{suffix} -o whole.json") == 0
    parse = json.loads if suffix == ".json" else str
    whole = load("whole.json").unfinished_but_for(())
    assert parse(left_by_a_kill[-1]) == parse(FORMATS[SUFFIXES[suffix]](whole))


def test_checkpoints_take_a_fixed_share_of_a_long_sweep(machine, monkeypatch):
    clock = SimpleNamespace(measuring=0, saving=0)

    def write(path, content):
        clock.saving += len(content) * 1e-6

    def sweep():
        for _ in range(2000):
            clock.measuring += 0.1
            machine.bench.rows.append(ROW)
            machine.bench.progress("another problem")

    now = SimpleNamespace(monotonic=lambda: clock.measuring + clock.saving)
    monkeypatch.setattr(recording, "time", now)
    monkeypatch.setattr(storage, "write_atomically", write)
    machine.endings = [sweep]
    assert bench("-o run.csv --format csv") == 0
    assert 0.05 < clock.saving / clock.measuring < 0.12


def test_a_run_without_rows_spares_an_earlier_file(machine):
    assert bench("-o run.json") == 0
    machine.row, machine.endings = None, [raising(KeyboardInterrupt)]
    assert bench("-o run.json") == 130
    assert load("run.json").rows == [ROW]


def test_rows_are_printed_when_saving_fails(machine, capsys):
    Path("gone").mkdir()
    machine.endings = [Path("gone").rmdir]
    assert bench("-o gone/run.json -o run.json") == 1
    printed = capsys.readouterr()
    assert "naive" in printed.out
    assert "cannot save to gone/run.json" in printed.err
    assert load("run.json").rows == [ROW]


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_closed_pipe_still_saves(machine, monkeypatch, stream):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w", buffering=1) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, stream, pipe)
        assert bench("-o run.json") == 0
    assert load("run.json").rows == [ROW]
