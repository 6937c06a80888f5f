"""The program as a user starts it, on the default device."""

import json
import os
import subprocess
import sys

import pytest

from clmatmul.cli import main
from clmatmul.results import load, to_table


def python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=False)


def test_help_needs_no_opencl():
    done = python("-X", "importtime", "-m", "clmatmul", "bench", "--help")
    assert done.returncode == 0
    assert "--time-limit SECONDS" in done.stdout
    assert "pyopencl" not in done.stderr


@pytest.mark.parametrize("arguments", [[], ["bench", "--device", "no such card"]])
def test_a_mistake_is_exit_2_without_a_traceback(arguments):
    done = python("-m", "clmatmul", *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert "clmatmul: error:" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_bench_prints_the_table_of_the_file_that_it_saves(tmp_path):
    path = tmp_path / "run.json"
    flags = "--size 33x31x17 --strategy naive --peer numpy --trans TN --alpha -1.5 --beta 2"
    done = python("-m", "clmatmul.bench", *flags.split(), "-o", str(path))
    assert done.returncode == 0, done.stderr
    saved = load(path)
    assert {row.strategy: row.status for row in saved.rows} == {"naive": "ok", "numpy": "ok"}
    assert done.stdout.startswith(to_table(saved))
    assert str(tmp_path) not in path.read_text()


def test_what_a_kernel_or_a_template_prints_goes_to_stderr(tmp_path, capsys):
    flags = ["--size", "2", "--strategy", "naive"]
    assert main(["kernel", "naive", *flags[:2]]) == 0
    source = capsys.readouterr().out
    body = source.index("{", source.index("void gemm(")) + 1
    chatter = 'if (get_global_id(0) == 0) printf("from C");'
    template = tmp_path / "loud.cl"
    template.write_text(f'<%! print("from Mako") %>{source[:body]}{chatter}{source[body:]}')
    flags += ["--template", str(template), "--peer", "none", "--cache", "warm", "--format", "json"]
    done = python("-m", "clmatmul.bench", *flags)
    assert [row["status"] for row in json.loads(done.stdout)["rows"]] == ["ok", "ok"]
    assert "from C" in done.stderr and "from Mako" in done.stderr


CHATTER_BESIDE_A_FILE = """
import atexit, os, sys
from clmatmul.cli.commands import bench
from clmatmul.cli import main

def run(flags, run=bench.run):
    with open("other.txt", "w"):
        os.write(1, b"chatter"), os.write(2, b"chatter")
    atexit.register(os.write, 1, b"chatter")
    return run(flags)

bench.run = run
sys.exit(main())
"""


@pytest.mark.skipif(os.name != "posix", reason="needs a shell that closes descriptors")
@pytest.mark.parametrize("closed", ["<&- >&-", "2>&-"])
def test_closed_streams_lose_no_rows_and_spoil_no_file(tmp_path, closed):
    command = [sys.executable, "-c", CHATTER_BESIDE_A_FILE, "bench", "--dry-run", "-o", "run.json"]
    done = subprocess.run(
        ["sh", "-c", f'exec "$@" {closed}', "sh", *command],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0 and "Traceback" not in done.stderr
    saved = load(tmp_path / "run.json")
    assert saved.rows and not (tmp_path / "other.txt").read_text()
    assert done.stdout == (to_table(saved) if closed == "2>&-" else "")
