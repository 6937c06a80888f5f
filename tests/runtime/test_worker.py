import os
import select
import subprocess
import sys
from pathlib import Path

import pytest
from runtime import jobs

from clmatmul.core.errors import Unsuitable
from clmatmul.runtime.worker import NoWorker, Worker, WorkerLost

SECONDS = 60


def test_it_answers_and_outlives_a_refusal(device, tmp_path, monkeypatch):
    (tmp_path / "pickle.py").write_text("raise SystemExit('the working directory was searched')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    with Worker(device) as worker:
        with pytest.raises(Unsuitable, match="not here"):
            worker.call(SECONDS, jobs.refuse)
        assert worker.call(SECONDS, jobs.device_name) == device.name
        assert worker.call(SECONDS, jobs.process_group) != os.getpgrp()  # so Ctrl-C misses it
        assert worker.call(SECONDS, jobs.stdin_is_nothing)  # or Windows may hang as it loads a DLL
    assert not worker.is_alive


@pytest.mark.parametrize(
    ("job", "seconds", "cause"),
    [
        (jobs.crash, SECONDS, "crashed: signal 9"),
        (jobs.break_down, SECONDS, "crashed: KeyError: 'a bug'"),
        (jobs.linger, 0.5, "took more than 0.5 s"),
    ],
)
def test_a_loss_names_its_cause(job, seconds, cause, device):
    with Worker(device) as worker:
        with pytest.raises(WorkerLost, match=cause):
            worker.call(seconds, job)
        assert not worker.is_alive
        assert worker.call(SECONDS, jobs.device_name) == device.name


def test_only_an_error_that_may_have_done_harm_costs_the_process(device):
    with Worker(device) as worker:
        for harmless, is_replaced in ([Unsuitable], False), ([], True):
            with pytest.raises(Unsuitable), worker.replaced_on_error(*harmless):
                worker.call(SECONDS, jobs.refuse)
            assert worker.start() == is_replaced


def test_a_killed_worker_does_not_come_back(device):
    with Worker(device) as worker:
        worker.kill()
        with pytest.raises(NoWorker, match="cannot start a worker"):
            worker.call(SECONDS, jobs.device_name)


def test_a_busy_worker_ends_with_its_parent(tmp_path):
    script = """
import sys
sys.path.insert(0, "tests")
from runtime import jobs
from clmatmul.devices.discovery import select_devices
from clmatmul.runtime.worker import Worker
Worker(select_devices(0)[0]).call(120, jobs.linger, sys.argv[1])
"""
    os.mkfifo(path := tmp_path / "pipe")
    command = [sys.executable, "-c", script, path]
    with (
        subprocess.Popen(command, cwd=Path(__file__).parents[2]) as parent,
        os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe,
    ):
        try:
            assert select.select([pipe], [], [], SECONDS)[0] and pipe.read() == b"busy"
        finally:
            parent.kill()
        assert select.select([pipe], [], [], 20)[0] and pipe.read() == b""
