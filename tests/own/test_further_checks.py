"""Kernels that are right on the timed problem, and what the small problems after it find."""

import math

import pytest

from clmatmul.cli import main
from clmatmul.own.checks import further
from clmatmul.own.samples import SAMPLES
from clmatmul.results import load

RIGHT = """// launch: mm(m, n, k, alpha, a, b, beta, c) global=(n, m) local=(16, 4)
kernel void mm(int m, int n, int k, float alpha, global float *a, global float *b, float beta,
               global float *c) {
    const int col = get_global_id(0), row = get_global_id(1);
    if (row >= m || col >= n) return;
    float sum = 0;
    for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + col];
    c[row * n + col] = alpha * sum + beta * c[row * n + col];
}"""
CHECK = "if (row >= m || col >= n) return;"
MIXED_UP = RIGHT.replace("row * k + i", "row * n + i")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


def needing(condition, text):
    return text.replace("local=(16, 4)", f"local=(16, 4) needs=({condition})")


@pytest.fixture
def rows_of(bench, monkeypatch):
    monkeypatch.setattr(further, "_SEARCH_SECONDS", math.inf)  # a busy machine changes no advice

    def run(*flags, **files):
        return bench("--size", "128", *flags, **files).rows

    return run


def test_a_right_kernel_fails_on_nothing_and_without_a_compiler_races_are_mentioned(bench, no_ptx):
    run = bench("--size", "64", right=RIGHT)
    assert [(row.status, row.fails_on) for row in run.rows] == [("ok", [])]
    assert "Races and stray reads were not looked for" in run.notes and "--inspect" in run.notes


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (RIGHT.replace(" + beta * c[row * n + col]", ""), "It seems to ignore beta"),
        (MIXED_UP, "64x128x256"),
        slow(RIGHT.replace("alpha * sum", "sum"), "It seems to ignore alpha"),
        slow(needing("k % 128 == 0", MIXED_UP), "128x256x512"),
        slow(RIGHT.replace("row >= m", "row >= n"), "256x128x64"),
    ],
    ids=["beta", "stride", "alpha", "stride with needs", "bound"],
)
def test_what_a_cube_with_plain_factors_forgives_is_wrong(rows_of, text, words):
    (row,) = rows_of(mine=text)
    assert (row.status, row.gflops) == ("wrong", None)
    assert words in row.reason and row.fails_on[0] in row.reason


def test_no_problem_that_the_line_excludes_is_held_against_it(rows_of):
    careless = MIXED_UP.replace(CHECK, "").replace(" + beta * c[row * n + col]", "")
    excluded = needing("m == n && n == k && n % 16 == 0 && beta == 0", careless)
    only_n = needing("n % 16 == 0", MIXED_UP.replace("(m, n, k,", "(n, n, n,"))
    said, implied = rows_of(said=excluded, implied=only_n.replace("(n, m)", "(n, n)"))
    assert (said.status, said.fails_on) == ("ok", [])
    assert implied.status == "ok"
    assert implied.fails_on[-1].endswith("needs=((n % 16 == 0) && m == n && n == k)")


@pytest.mark.parametrize(
    ("text", "needs"),
    [
        (RIGHT.replace("col >= n", "col > n"), "n % 16 == 0"),
        slow(RIGHT.replace(CHECK, ""), "m % 4 == 0 && n % 16 == 0"),
        slow(RIGHT.replace("i < k", "i < k / 128 * 128"), "k % 128 == 0"),
        slow(RIGHT.replace("i < k", "i < 128"), "m == 128 && n == 128 && k == 128"),
    ],
    ids=["one too far", "no checks", "a large block", "one size"],
)
def test_a_kernel_for_round_sizes_is_told_the_needs_that_it_lacks(rows_of, text, needs):
    row, mended = rows_of(mine=text, mended=needing(needs, text))
    (failure,) = row.fails_on
    assert row.status == "ok" and failure.endswith(f"write needs=({needs})")
    assert (mended.status, mended.fails_on) == ("ok", [])


@pytest.mark.slow
def test_int8_added_in_float_is_wrong_where_k_allows_a_sum_past_its_digits(rows_of):
    whole = RIGHT.replace("float *a, global float *b", "char *a, global char *b")
    whole = whole.replace("float", "int")
    floats = whole.replace("int sum", "float sum").replace("alpha * sum", "alpha * (int)sum")
    flags = "--dtype", "int8", "--size", "16x16x1024,16x16x1025"
    rows = rows_of(*flags, whole=whole, floats=floats)
    found = [(row.status, len(row.fails_on)) for row in rows]
    assert found == [("ok", 0), ("ok", 1), ("ok", 0), ("wrong", 1)]
    assert "add in int" in rows[-1].reason


@pytest.mark.slow
def test_the_samples_fail_on_nothing(rows_of):
    files = {f"copy{each.name[0]}": each.path.read_text() for each in SAMPLES[:7]}
    assert all(not row.fails_on and row.status != "wrong" for row in rows_of(**files))


@pytest.mark.slow
def test_a_template_is_checked_too_and_failures_are_shown_and_saved(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flags = ["--size", "128", "--strategy", "naive", "--peer", "none"]
    main(["kernel", "naive", "--size", "128"])
    source = capsys.readouterr().out
    (tmp_path / "mine.mako").write_text(source.replace("sum, alpha, beta);", "sum, alpha, 0);"))
    (tmp_path / "edge.cl").write_text(RIGHT.replace(CHECK, ""))
    assert main(["bench", *flags, "--template=mine.mako", "--kernel=edge.cl", "-o", "x.json"]) == 1
    edge, _, template = load("x.json").rows
    assert edge.fails_on and "kernel edge.cl is wrong on 69x67x71" in capsys.readouterr().out
    assert "It seems to ignore beta" in template.reason
