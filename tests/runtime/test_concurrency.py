"""Threads, contexts, devices, and processes that share a cache."""

import os
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pyopencl as cl
import pyopencl.characterize
import pytest
from platformdirs import user_cache_path
from pyopencl.array import to_device
from runtime.arrays import assert_same, exact, whole_numbers

import clmatmul
from clmatmul import matmul
from clmatmul.devices import queues

PRODUCT = """
import numpy as np, clmatmul
a = np.arange(25, dtype="f4").reshape(5, 5)
assert (clmatmul.matmul(a, a, strategy="naive", device=0) == a @ a).all()
"""
TWO_DEVICES = """
import numpy as np, pyopencl as cl, pytest, clmatmul
from clmatmul.devices.discovery import list_devices
devices = list_devices()[0].platform.get_devices()
assert len(devices) == 2
context, a = cl.Context(devices), np.arange(25, dtype="f4").reshape(5, 5)
for device in 2 * devices:
    queue = cl.CommandQueue(context, device)
    assert (clmatmul.matmul(a, a, strategy="naive", queue=queue) == a @ a).all()
    assert (clmatmul.matmul(a, a, strategy="naive", device=device) == a @ a).all()
with pytest.raises(ValueError, match="not the queue's"):
    clmatmul.matmul(a, a, queue=queue, device=devices[0])
"""
FORKS = """
import os, signal, numpy as np, pytest
from clmatmul import Error, matmul
a = np.ones((5, 5), "f4")

def in_child(work):
    if not (child := os.fork()):
        signal.alarm(60)
        work()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0

def multiply():
    assert (matmul(a, a, strategy="naive", device=0) == 5).all()

in_child(multiply)
multiply()
in_child(lambda: pytest.raises(Error, multiply).match("spawn"))
multiply()
"""
FORKS_AFTER_PYOPENCL = """
import os, signal, numpy as np, pyopencl as cl, pytest
a = np.ones((5, 5), "f4")
if child := os.fork():  # so that the other, which may use OpenCL, is itself a forked process
    os._exit(bool(os.waitpid(child, 0)[1]))
contexts = [cl.Context(each.get_devices()[:1]) for each in cl.get_platforms() if each.get_devices()]
queues = [cl.CommandQueue(context) for context in contexts]
if not (child := os.fork()):
    signal.alarm(60)
    from clmatmul import Error, matmul
    from clmatmul.api import forks
    forks.ANSWER_SECONDS = 0.2
    for _ in range(2):
        pytest.raises(Error, matmul, a, a, strategy="naive", device=0).match("spawn")
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
from clmatmul import matmul
assert (matmul(a, a, strategy="naive", device=0) == 5).all()
"""


def run_python(code, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "PYOPENCL_NO_CACHE"}
    child = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(clmatmul.__file__).parent.parent,
        env=inherited | {name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )
    assert child.returncode == 0, child.stderr
    return child


@pytest.mark.parametrize("sharing", ["one queue", "a queue each", "numpy"])
def test_eight_threads_with_nothing_built(device, builds, sharing):
    context = cl.Context([device])
    queues = [cl.CommandQueue(context) for _ in range(8)]
    start = threading.Barrier(8)

    def work(thread, a, b):
        queue = queues[thread if sharing == "a queue each" else 0]
        inputs = (a, b) if sharing == "numpy" else (to_device(queue, a), to_device(queue, b))
        start.wait(60)
        results = [matmul(*inputs, alpha=thread + 1, queue=queue) for _ in range(25)]
        for result in results:
            assert_same(result if sharing == "numpy" else result.get(), (thread + 1) * exact(a, b))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(work, range(8), *whole_numbers(2, 8, 65, 65)))
    finally:
        sys.setswitchinterval(interval)
    assert len(builds) == len(set(builds)) > 0


def test_two_contexts_in_turn(queue, device):
    for each in 3 * [queue, queues.new_queue(device)]:
        values = whole_numbers(33, 33)
        a = to_device(each, values)
        result = matmul(a, a)
        assert result.context == each.context
        assert_same(result.get(), exact(values, values))


def test_a_device_by_object_index_or_name(device, description):
    a = whole_numbers(5, 5)
    for choice in (device, 0, "0", f"{description.platform}:0"):
        assert_same(matmul(a, a, strategy="naive", device=choice), exact(a, a))


def test_two_devices_apart_and_in_one_context(description):
    if description.kind != "cpu" or description.platform != "Portable Computing Language":
        pytest.skip("only PoCL can list its device twice")
    run_python(TWO_DEVICES, POCL_DEVICES="pthread pthread")


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_forked_child_works_or_is_told_why_not():
    run_python(FORKS)


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_child_is_told_too_if_its_parent_used_only_pyopencl():
    run_python(FORKS_AFTER_PYOPENCL)


def test_a_queue_may_be_all_that_holds_its_context(device):
    a, queue = whole_numbers(5, 5), cl.CommandQueue(cl.Context([device]))
    assert_same(matmul(a, a, strategy="naive", queue=queue), exact(a, a))


@pytest.mark.slow
def test_several_processes_on_cold_caches(tmp_path):
    caches = dict.fromkeys(("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"), tmp_path)
    count = min(8, os.cpu_count() + 1)
    with ThreadPoolExecutor(count) as pool:
        list(pool.map(lambda _: run_python(PRODUCT, **caches), range(count)))
    assert any(tmp_path.rglob("*.sqlite"))


@pytest.mark.parametrize("damage", ["truncated", "read-only"])
@pytest.mark.slow
def test_a_damaged_pyopencl_cache(tmp_path, damage):
    run_python("import pyopencl.invoker", XDG_CACHE_HOME=tmp_path)
    (database,) = tmp_path.rglob("*.sqlite")
    content = database.read_bytes()
    # Root ignores permissions, but SQLite will not write a file of a later format (byte 18).
    read_only = content[:18] + b"\x03" + content[19:]
    database.write_bytes(content[:200] if damage == "truncated" else read_only)
    run_python(PRODUCT, XDG_CACHE_HOME=tmp_path)


def test_a_pyopencl_cache_that_another_process_has_locked(tmp_path):
    warm = os.environ.get("POCL_CACHE_DIR") or user_cache_path("pocl")
    run_python("import pyopencl.invoker", XDG_CACHE_HOME=tmp_path)
    (path,) = tmp_path.rglob("*.sqlite")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("BEGIN EXCLUSIVE")
        assert run_python(PRODUCT, XDG_CACHE_HOME=tmp_path, POCL_CACHE_DIR=warm).stderr == ""


@pytest.mark.parametrize("whose", ["pyopencl's", "the driver's too"])
@pytest.mark.slow
def test_a_cache_folder_that_cannot_be_made(tmp_path, monkeypatch, whose):
    (tmp_path / "file").touch()
    monkeypatch.delenv("POCL_CACHE_DIR", raising=False)
    apart = dict(POCL_CACHE_DIR=tmp_path) if whose == "pyopencl's" else {}
    assert run_python(PRODUCT, XDG_CACHE_HOME=tmp_path / "file" / "cache", **apart).stderr == ""


def test_a_driver_for_which_pyopencl_would_cache_binaries(device, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file" / "cache"))
    monkeypatch.setattr(pyopencl.characterize, "has_src_build_cache", lambda device: False)
    a, queue = whole_numbers(5, 5), queues.new_queue(device)
    assert_same(matmul(a, a, strategy="naive", queue=queue), exact(a, a))
