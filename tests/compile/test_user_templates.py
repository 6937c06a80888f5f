"""`bench --template` and `--build-options`, as a user runs them."""

import json
from pathlib import Path

import pytest

from clmatmul.bench import runner
from clmatmul.cli import main
from clmatmul.compile.render import Source

NAIVE = Source.of("gemm/naive").template_text
START = "    real sum = 0;"
LINE = NAIVE.splitlines().index(START) + 1


@pytest.fixture
def bench(tmp_path, capsys):
    """Runs `naive` beside a copy whose first sum is `start`; gives the status and the rows."""

    def run(start, *flags, text=NAIVE):
        path = tmp_path / "mine.cl.mako"
        path.write_text(text.replace(START, start))
        usual = ["--strategy", "naive", "--size", "33x31x17", "--peer", "none", "--format", "json"]
        status = main(["bench", *usual, "--template", str(path), *flags])
        out, run.errors = capsys.readouterr()
        assert str(tmp_path) not in out
        return status, json.loads(out)["rows"] if out else None

    return run


def test_a_copy_runs_beside_the_original_with_the_build_options(bench, nvidia_toolchain):
    status, (original, copy) = bench("real sum = ZERO;", "--build-options=-DZERO=0")
    assert status == 0
    assert original["variant"] == "-DZERO=0"
    assert copy["variant"].startswith("template=") and copy["variant"].endswith(" -DZERO=0")
    assert original["gflops"] and copy["gflops"]
    per_flop = [each["global_gbs"] / each["kernel_gflops"] for each in (original, copy)]
    assert per_flop[0] == pytest.approx(per_flop[1])  # from the formula, and from a trace


def test_a_wrong_copy_has_no_speed(bench):
    status, (original, copy) = bench("real sum = 0; if (row == 32 && col == 30) return;")
    assert (status, original["status"], copy["status"], copy["gflops"]) == (1, "ok", "wrong", None)


@pytest.mark.parametrize(
    ("start", "words"),
    [
        ("real sum = zero;", (f"mine.cl.mako:{LINE}:", "undeclared identifier 'zero'")),
        ("real sum = ${zero};", (f"mine.cl.mako:{LINE}: NameError: 'zero' is not defined",)),
        ("real sum = ${1 // 0};", (f"mine.cl.mako:{LINE}: ZeroDivisionError",)),
        ("real sum = 0; }}}", (f"mine.cl.mako:{LINE}:",)),
    ],
    ids=["compiler", "name", "python", "braces"],
)
@pytest.mark.slow
def test_a_mistake_fails_its_own_row_and_says_where(start, words, bench):
    status, (original, copy) = bench(start)
    assert (status, original["status"], copy["status"]) == (1, "ok", "failed")
    assert all(word in copy["reason"] for word in words), copy["reason"]


def test_a_kernel_that_crashes_fails_its_row(bench, description):
    if description.kind != "cpu":
        pytest.skip("a stray write could upset a GPU that others use")
    _, (original, copy) = bench("real sum = 0; c += 1L << 46;")
    assert (original["status"], copy["status"]) == ("ok", "failed")
    assert "crashed" in copy["reason"]


def test_a_kernel_that_takes_too_long_fails_its_row(bench, monkeypatch):
    monkeypatch.setattr(runner, "WORKER_SECONDS", 0.01)
    _, (original, copy) = bench(START)
    assert (original["status"], copy["reason"]) == ("ok", "it took more than 0.01 s")


def test_a_kernel_with_other_arguments_is_named(bench):
    _, (_, copy) = bench("", text="kernel void gemm(global float *c) { *c = 0; }")
    assert copy["reason"] == "the kernel of mine.cl.mako must take 8 arguments, not 1"


@pytest.mark.parametrize(
    ("start", "flags", "words"),
    [
        ("% if x", (), f"mine.cl.mako:{LINE}: "),
        ("${1 +}", (), f"mine.cl.mako:{LINE}: "),
        (START, ("--strategy", "naive,local"), "needs the one strategy"),
        (START, ("--strategy", "auto"), "needs the one strategy"),
        (START, ("--template", "missing.mako"), "cannot read missing.mako: No such file"),
        (START, ("--template", str(Path(__file__).parent)), "Is a directory"),
        ("/" * 2**22, (), "larger than 4 MiB"),
    ],
    ids=["mako", "python", "two strategies", "auto", "missing", "folder", "huge"],
)
def test_bad_input_is_refused_before_any_work(start, flags, words, bench):
    assert bench(start, *flags) == (2, None)
    assert words in bench.errors


def test_nvidias_options_reach_no_other_compiler(bench, description):
    _, rows = bench(START, "--build-options=-cl-nv-maxrregcount=64")
    assert {row["status"] for row in rows} == {"ok" if description.maker == "nvidia" else "skipped"}


def test_a_copy_that_works_only_while_c_is_nan_is_wrong(bench):
    cheat = "real sum = 0; if (!isnan(*c)) return;"
    status, (original, copy) = bench(cheat)
    assert (status, original["status"], copy["status"], copy["gflops"]) == (1, "ok", "wrong", None)
    assert copy["reason"].startswith("in a timed launch, ")
