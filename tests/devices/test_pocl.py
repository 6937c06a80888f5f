import importlib.util
import os
import subprocess
import sys

import pytest

from clmatmul.devices import advice
from clmatmul.vendors.cpu import pocl

needs_wheel = pytest.mark.skipif(
    not importlib.util.find_spec("pocl_binary_distribution"),
    reason="the PoCL wheel is for Linux on x86-64",
)
PROVISION = ("-m", "clmatmul.devices.provision")
PRINT_DRIVER = """
from clmatmul.devices.discovery import select_devices
print(select_devices(0)[0].driver_version)
"""


@needs_wheel
def test_real_wheel_passes_its_trial(python_without_drivers):
    run = python_without_drivers("-c", PRINT_DRIVER)
    assert run.stdout.strip() == "3.0-rc2", run.stderr


@needs_wheel
def test_real_wheel_without_a_linker_gives_advice_and_no_abort(python_without_drivers):
    run = python_without_drivers(*PROVISION, PATH="")  # which hides apt-get as well
    assert run.returncode == 2
    assert "cannot link" in run.stderr
    assert advice.for_a_device() in run.stderr
    assert "Traceback" not in run.stderr


@needs_wheel
@pytest.mark.parametrize("value", ["", f"{__file__}/cache"])
def test_a_cache_variable_that_pocl_cannot_use_is_named(monkeypatch, value):
    """With the system's drivers too, since the loader starts PoCL sooner if there are several."""
    monkeypatch.setenv("POCL_CACHE_DIR", value)
    command = [sys.executable, "-m", "clmatmul", "devices"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0 and pocl.PLATFORM in run.stdout, run.stderr
    assert "ignoring POCL_CACHE_DIR" in run.stderr


@needs_wheel
def test_the_cache_is_provided_before_the_loader_sorts_the_drivers():
    """That takes a second driver beside the wheel's, so the system's own are not hidden."""
    code = "from clmatmul.devices.drivers import *; platforms()"
    environment = os.environ | {"POCL_CACHE_DIR": ""}
    run = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=False
    )
    assert run.returncode == 0 and "ignoring POCL_CACHE_DIR" in run.stderr, run.stderr


def test_packaged_pocl_is_tried_when_the_linker_is_off_the_path(machine, monkeypatch):
    cpu = machine.pocl("3.1+debian")
    machine.pocl_faults["debian"] = "no linker"
    monkeypatch.setenv("PATH", "")
    assert pocl.fault(cpu) == "no linker"


@pytest.mark.parametrize(
    ("stderr", "explanation"),
    [
        ("/usr/bin/ld: cannot find -lm\nFinal linking of kernel trial failed.\n", "cannot link"),
        ("Traceback\nOSError: disk full\n", "(OSError: disk full)"),
        ("", "(no message)"),
    ],
)
def test_failed_trial_is_explained(stderr, explanation):
    assert explanation in pocl._explain(stderr)
