import os

import pytest

from clmatmul.devices import advice, provision


@pytest.fixture
def apt_log(monkeypatch, tmp_path):
    """The calls to a stand-in for apt-get, which is all that PATH holds."""
    log = tmp_path / "log"
    log.touch()
    apt_get = tmp_path / "apt-get"
    apt_get.write_text(f'#!/bin/sh\necho "$@" >> "{log}"\nexit ${{APT_STATUS:-0}}\n')
    apt_get.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(os, "geteuid", lambda: 0)
    return log


def test_working_device_installs_nothing(machine, apt_log, capsys):
    machine.pocl_wheel()
    assert provision.main() == 0
    assert apt_log.read_text() == capsys.readouterr().err == ""


def test_root_says_why_and_installs_pocl(machine, apt_log, capsys):
    assert provision.main() == 0
    assert apt_log.read_text().splitlines() == ["update", "install -y pocl-opencl-icd"]
    assert "no OpenCL driver" in capsys.readouterr().err


def test_failed_install_fails_set_up(machine, apt_log, monkeypatch):
    monkeypatch.setenv("APT_STATUS", "100")
    assert provision.main() == 100


def test_other_users_get_the_command(machine, apt_log, monkeypatch, capsys):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    assert provision.main() == 2
    assert apt_log.read_text() == ""
    assert advice.for_a_device() in capsys.readouterr().err
