"""A user's kernel with half inputs and a float C."""

import shutil
import subprocess
import sys

import pytest

from clmatmul.cli import main

WIDE = "--dtype", "float16", "--result", "float32"
KERNEL = """
// launch: hgemm(m, n, k, a, b, c) global=(n, m) local=(4, 4)
kernel void hgemm(int m, int n, int k, global const half *a, global const half *b,
                  global float *c) {
    int j = get_global_id(0), i = get_global_id(1);
    if (i >= m || j >= n) return;
    float sum = 0;
    for (int x = 0; x < k; x++) sum += vload_half(i * k + x, a) * vload_half(x * n + j, b);
    c[i * n + j] = sum;
}
"""


@pytest.mark.parametrize(
    ("types", "flags", "advice"),
    [
        ("half float", "", "--dtype float16 --result float32"),
        ("half float", "--dtype float16", "--dtype float16 --result float32"),
        ("ushort float", "--dtype bfloat16", "--dtype bfloat16 --result float32"),
        ("half half", "--dtype float16 --result float32", "--dtype float16 --result float16"),
        ("half double", "--dtype float16", ""),
    ],
)
def test_it_is_told_the_flags_that_suit_all_three(types, flags, advice, tmp_path, capsys):
    inputs, result = types.split()
    text = KERNEL.replace("half *", f"{inputs} *").replace("float *c", f"{result} *c")
    (path := tmp_path / "mine.cl").write_text(text)
    command = ["kernel", "--kernel", str(path), "--target", "sm_90", "--emit", "host"]
    assert main([*command, *flags.split()]) == 1
    assert capsys.readouterr().err.strip().partition(", or give ")[2] == advice
    assert not advice or main([*command, *advice.split()]) == 0


def test_it_is_verified_and_checked_further(bench):
    unguarded = KERNEL.replace("i >= m || j >= n", "i >= m")
    right, ragged = bench(*WIDE, right=KERNEL, ragged=unguarded).rows
    assert (right.status, right.result, right.fails_on) == ("ok", "float32", [])
    assert ragged.fails_on


def test_a_sample_for_a_half_c_says_so(bench):
    rows = bench(*WIDE, "--samples").rows
    assert rows[0].reason.endswith("give --dtype float32 --result float32")


@pytest.mark.slow
def test_it_is_inspected(bench, require):
    require(shutil.which("oclgrind"), "oclgrind")
    (row,) = bench(*WIDE, "--inspect", mine=KERNEL).rows
    assert 2 * row.global_gbs / row.kernel_gflops == pytest.approx(4)  # two halves a term


@pytest.mark.parametrize("what", ["--kernel=mine.cl", "naive"])
def test_its_script_runs(what, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.cl").write_text(KERNEL)
    assert main(["kernel", what, *WIDE, "--size", "24x20x12", "--emit", "host"]) == 0
    script = capsys.readouterr().out
    assert "np.nan, np.float32)" in script
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout.startswith(b"Right on ")
