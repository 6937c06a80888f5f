"""Uses each command and the library as a user of Windows would, and checks what comes out.

It runs in an empty folder, with clmatmul installed. .ci/wine runs it under Wine.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyopencl as cl
import pyopencl.array

import clmatmul
from clmatmul.store.cache import Entry

KERNEL = """\
// launch: sgemm(m, n, k, a, b, c) global=(n, m)
kernel void sgemm(int m, int n, int k, global const float *a, global const float *b,
                  global float *c) {
    const int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + col];
    c[row * n + col] = sum;
}
"""


def run(command, status=0):
    """Through cmd.exe. Returns all that it printed."""
    start = time.monotonic()
    with tempfile.TemporaryFile("w+", errors="replace") as log:  # Wine's desktop would hold a pipe
        done = subprocess.run(command, shell=True, stdout=log, stderr=log, check=False)
        log.seek(0)
        printed = log.read()
    print(f"{time.monotonic() - start:5.1f} s  {command}")
    assert done.returncode == status and "Traceback" not in printed, (done.returncode, printed)
    return printed


def saved(name):
    return json.loads(Path(name).read_bytes())


def devices():
    assert re.match(r"0: .+\n +cpu, Intel\(R\) OpenCL", run("clmatmul devices"))


def bench():
    flags = "--strategy all,auto --size 33x31x17,96 --peer numpy,clblast"
    printed = run(f'clmatmul bench {flags} -o "runs/{{device}}.json" -o first.json')
    assert "clblast.dll" in printed and "apt" not in printed, printed
    (path,) = Path("runs").iterdir()
    rows = saved(path)["rows"]
    outcomes = {(row["strategy"], row["status"]) for row in rows}
    passing = "naive", "register", "tiled", "local", "image", "auto", "numpy"
    assert outcomes == {("tensor", "skipped"), *((name, "ok") for name in passing)}, outcomes
    assert all(row["gflops"] > 0 for row in rows if row["status"] == "ok")
    assert not any("timer" in text for text in saved(path)["devices"][0].get("warnings", ()))


def limits():
    run("clmatmul limits -o limits.json")
    ceilings = saved("limits.json")["devices"][0]["ceilings"]
    assert {"fma", "local", "texture", "dram", "transfer", "launch"} <= {
        each["kind"] for each in ceilings if each["measured"]
    }


def tune():
    """A search goes on where it stopped, so a slow machine gets more time."""
    for budget in (20, 40, 80):
        printed = run(f"clmatmul tune --size 96 --budget {budget}")
        stored = [saved(path)["content"] for path in Path("cache/searches").rglob("*.json")]
        if outcomes := [each for search in stored for each in search.values()]:
            break
    # A candidate that failed has its reason in place of its seconds.
    assert any(isinstance(each, float) and each > 0 for each in outcomes), (printed, stored)


def own_kernels():
    """With the line ends of Notepad, and in the encoding of PowerShell's `>`."""
    wrong = KERNEL.replace("i < k", "i < k - 1")
    crashing = KERNEL.replace("c[row * n + col]", "c[(1L << 40) + col]")
    for name, text in dict(right=KERNEL, wrong=wrong, crashing=crashing).items():
        Path(f"{name}.cl").write_text(text, "utf-16" if name == "right" else "ascii")
    flags = "--kernel right.cl --kernel wrong.cl --kernel crashing.cl --strategy naive"
    run(f"clmatmul bench {flags} --size 96 --peer none -o own.json", status=1)
    rows = [row for row in saved("own.json")["rows"] if row["strategy"] == "kernel"]
    assert [row["status"] for row in rows] == ["ok", "wrong", "failed"], rows
    assert "crashed" in rows[2]["reason"], rows[2]


def own_template():
    run("clmatmul kernel naive --emit template > mine.cl.mako")
    flags = "--strategy naive --template mine.cl.mako --size 96 --peer none"
    run(f"clmatmul bench {flags} -o runs/second.json")
    assert [row["status"] for row in saved("runs/second.json")["rows"]] == ["ok", "ok"]


def compare_and_report():
    printed = run(r"clmatmul compare runs\*.json")
    assert "second.json" in printed and "naive" in printed, printed
    run("clmatmul report runs/*.json limits.json -o report.html")
    assert Path("report.html").read_text("utf-8").count("<svg") > 1
    assert "cannot read" in run("clmatmul compare absent*.json", status=2)


def library():
    random = np.random.default_rng(0)
    a, b = (random.integers(-3, 4, shape) for shape in ((2, 65, 33), (33, 70)))
    for dtype in (np.float16, np.float64):
        assert np.array_equal(clmatmul.matmul(a.astype(dtype), b.astype(dtype)), a @ b)
    context = cl.create_some_context(interactive=False)
    x = cl.array.to_device(cl.CommandQueue(context), b.astype(np.float32))
    assert np.array_equal(clmatmul.matmul(x.T, x).get(), b.T @ b)


def a_cache_entry_is_replaced_while_it_is_read():
    messages = []
    entry = Entry(Path("cache/entry.json"), 1, messages.append)
    entry.write("old")
    with ThreadPoolExecutor() as threads, entry.path.open():
        written = threads.submit(entry.write, "new")
        time.sleep(0.1)
    assert written.result() and entry.read(str) == "new", messages


if __name__ == "__main__":
    assert sys.platform == "win32" and "site-packages" in clmatmul.__file__
    os.environ["CLMATMUL_CACHE"] = str(Path("cache").absolute())
    checks = devices, bench, limits, tune, own_kernels, own_template, compare_and_report, library
    for check in (*checks, a_cache_entry_is_replaced_while_it_is_read):
        check()
    print("All passed.")
