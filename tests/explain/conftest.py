import json
import shutil

import pytest
from model.launch import CLANG

from clmatmul.cli import main

HEAD = """// launch: mm(m, n, k, a, b, c) global=({grid}) local=({local})
kernel void mm(int m, int n, int k, global float *a, global float *b, global float *c) {{
int x = get_local_id(0), y = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
"""


@pytest.fixture
def clang(require):
    require(shutil.which(CLANG), CLANG)


@pytest.fixture
def file_with(tmp_path, clang):
    """A kernel whose body starts on line 4."""

    def write(body, local="32, 4", grid="n, m"):
        (path := tmp_path / "mine.cl").write_text(
            f"{HEAD.format(grid=grid, local=local)}{body}\n}}\n"
        )
        return str(path)

    return write


@pytest.fixture
def explain(capsys, clang):
    """The JSON's kernels."""

    def run(*flags, target="sm_90", status=0):
        assert main(["explain", *flags, "--target", target, "--format", "json"]) == status
        found = json.loads(capsys.readouterr().out)
        assert found["format"] == 1
        return found["kernels"]

    return run
