import subprocess
import sys

import pytest

from clmatmul.cli import main

# An entry of None makes an import fail.
ALONE = """
import runpy, sys
sys.modules.update(clmatmul=None, ml_dtypes=None, mako=None)
runpy.run_path(sys.argv[1], run_name="__main__")
"""


@pytest.fixture
def host(capsys):
    """Prints a script."""

    def emit(*arguments):
        status = main(["kernel", *map(str, arguments), "--emit", "host"])
        script, errors = capsys.readouterr()
        assert status == 0, errors
        return script

    return emit


@pytest.fixture
def run(tmp_path):
    """Runs a script, given as text or as a path, where clmatmul cannot be imported."""

    def start(script):
        if isinstance(script, str):
            (tmp_path / "script.py").write_text(script, encoding="ascii")
            script = tmp_path / "script.py"
        return subprocess.run(
            [sys.executable, "-c", ALONE, script], stdin=subprocess.DEVNULL, cwd=tmp_path,
            capture_output=True, text=True, check=False, timeout=600,
        )  # fmt: skip

    return start


@pytest.fixture
def passes(run):
    def check(script):
        done = run(script)
        assert (done.returncode, done.stderr) == (0, "")
        assert done.stdout.startswith("Right on ") and "GFLOP/s" in done.stdout
        return done.stdout

    return check
