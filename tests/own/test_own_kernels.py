"""`bench --kernel`, on the device. Rows share a run, which also shows that each fails alone."""

import shutil

import numpy as np
import pyopencl as cl
import pytest

from clmatmul.bench import runner
from clmatmul.core.problem import Problem
from clmatmul.core.verify import Inputs
from clmatmul.measure.gemm import Timing
from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.own.checks import isolated, isolated_jobs
from clmatmul.own.checks.isolated_jobs import GuardedBuffers, guard_bytes

FILE = """// launch: mm(m, n, k, a, b, c) global=(n, m) local=(4, 4)
kernel void mm(int m, int n, int k, global float *a, global float *b, global float *c) {
    const int col = get_global_id(0), row = get_global_id(1);
    float sum = 0;
    for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + col];
    c[row * n + col] = sum;
}"""
STORE = "c[row * n + col] = sum;"

# Column-major, with alpha and beta, typedefs, a neighbour, and a macro of each kind.
LIBRARY = """/* launch: gemm(c, beta, a, b, alpha, k, m, n, local(sizeof(real) * ROWS))
 *         global=(m, n, 1) local=(ROWS, COLS, DEEP) needs=(k > 1) */
#include "parts/real.h"
#include "parts/real.h"
#define ROWS 1000000
#ifndef COLS
#define COLS 1000000
#endif
kernel void other(global real *x) { *x = 0; }
kernel void gemm(global real *C, real beta, global const real *A, global const real *B, real alpha,
                 count K, long M, uint N, local real *spare) {
    const int i = get_global_id(0), j = get_global_id(1);
    if (i >= M || j >= N) return;
    if (i + j == 0) printf("K is %d\\n", (int)K);  //@ is no marker here
    real sum = 0;
    for (int p = 0; p < K; p++) sum += product(A[p * M + i], B[p * N + j]);
    C[j * M + i] = alpha * sum + beta * C[j * M + i];
}"""
HEADER = """#pragma once
typedef float real;
typedef ulong count;
real product(real x, real y) { return x * y; }"""

TILES = """// launch: mm(n, k, a, b, c) global=(n, m) local=(T, T) needs=(k % T == 0)
#define T 4
kernel void mm(int n, int k, global float *a, global float *b, global float *c) {
    local float x[T][T], y[T][T];
    const int i = get_local_id(1), j = get_local_id(0);
    const int row = get_global_id(1), col = get_global_id(0);
    float sum = 0;
    for (int first = 0; first < k; first += T) {
        x[i][j] = a[row * k + first + j];
        y[i][j] = b[(first + i) * n + col];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int p = 0; p < T; p++) sum += x[i][p] * y[p][j];
        barrier(CLK_LOCAL_MEM_FENCE);  // second
    }
    c[row * n + col] = sum;
}"""


def outcomes(run):
    assert all((row.gflops is None) == (row.status != "ok") for row in run.rows)
    return {row.variant.removesuffix(".cl"): f"{row.status}: {row.reason}" for row in run.rows}


def test_a_library_style_kernel_runs_unedited(bench, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/real.h").write_text(HEADER)
    flags = "--size 7x5x3,7x5x1 --order F --trans NT --alpha 2 --beta -1"
    run = bench(*flags.split(), "--set=ROWS=4", "--set=COLS=2", "--set=DEEP=1", library=LIBRARY)
    ok, skipped = run.rows
    assert (ok.strategy, ok.variant) == ("kernel", "library.cl COLS=2 DEEP=1 ROWS=4")
    assert ok.status == "ok" and ok.kernel_gflops, ok.reason
    assert (ok.local_gbs, ok.texture_gbs, ok.global_gbs) == (None, None, None)
    assert (skipped.status, skipped.reason) == ("skipped", "needs k > 1")
    assert "K is 3" in run.notes


def test_what_only_a_compiler_can_tell_is_explained(bench, tmp_path):
    (tmp_path / "bad.h").write_text("\n\nint broken(void) { return nothing; }")
    found = outcomes(
        bench(
            header=f'#include "bad.h"\n{FILE}',
            line='#if 0\n#include "bad.h"\n#endif\n' + FILE.replace("= sum", "= TOTAL"),
            name=FILE.replace("launch: mm", "launch: gemm"),
            expression=FILE.replace("(4, 4)", "(4, TILE)"),
        )
    )
    assert all(each.startswith("failed") for each in found.values())
    assert "bad.h:3:" in found["header"] and "line.cl:9:" in found["line"]
    assert found["line"].endswith("give --set TOTAL=VALUE") and "nothing" in found["header"]
    assert "no kernel gemm" in found["name"] and FILE.splitlines()[0] in found["name"]
    assert "in `TILE`" in found["expression"] and "// launch: mm(" in found["expression"]


@pytest.mark.slow
def test_a_stray_write_or_a_crash_at_one_size_costs_that_row(bench, description):
    # Others may be using a GPU, so there the second write stays in the guard zone too.
    far = "1L << 44" if description.kind == "cpu" else "-1"
    faults = (
        f"if (m == 4) c[m * n] = 0; if (m == 8) c[{far}] = 0; if (m == 12) sum += c[row * n + col];"
    )
    run = bench("--size", "4x20x9,8x20x9,16x20x9,12x20x9", mine=FILE.replace(STORE, faults + STORE))
    after, crash, sound, adds = (f"{row.status}: {row.reason}" for row in run.rows)
    traced = "mine.cl:6: it writes up to 4 bytes past the end of C. On the device, "
    assert after.replace(traced, "") == "wrong: it writes outside C, at index 80 (the last is 79)"
    assert crash.startswith("failed: its process crashed" if far != "-1" else "wrong")
    assert sound == "ok: None"
    assert adds.startswith("wrong") and "=, not +=" in adds


@pytest.mark.parametrize(
    ("name", "index", "words"),
    [
        ("c", -1, "outside C, at index -1 "),
        ("c", 15, "outside C, at index 15 "),
        ("a", 5, "into A, at index 5"),
        ("b", 3000, "outside B, at index 3000 "),
    ],
)
def test_one_stray_element_shows(queue, name, index, words):
    problem = Problem(3, 5, 7)
    buffers, inputs = GuardedBuffers(Stopwatch(queue), problem), Inputs.draw(problem)
    buffers.compute(inputs, list)
    before = buffers.fingerprint()
    assert buffers.examine(inputs)[1] is None
    place = guard_bytes(problem) + 4 * index
    cl.enqueue_copy(queue, buffers._whole[name], np.float32([7]), dst_offset=place)
    assert buffers.fingerprint() != before
    assert words in buffers.examine(inputs)[1]


def test_a_long_log_is_cut_and_every_undefined_name_is_told(bench):
    many = "".join(f"real x{i} = sum;\n" for i in range(256))
    text = FILE.replace("float sum = 0;", f"real sum = 0;\n{many}").replace("i++", "i += step_k")
    (row,) = bench(mine=text).rows
    assert row.status == "failed" and len(row.reason.splitlines()) < 20
    assert "Not defined: real, step_k. " in row.reason
    assert row.reason.endswith("give --set real=VALUE --set step_k=VALUE")


@pytest.mark.slow
def test_a_macro_follows_the_problem_and_sizes_can_lie_in_a_buffer(bench):
    text = FILE.replace("(m, n, k, a", "(buffer(m, k), a").replace("(n, m)", "(WIDTH, m)")
    text = text.replace("int m, int n, int k,", "global const ushort *sizes,")
    text = text.replace("float sum", "const int n = WIDTH, k = sizes[1]; float sum")
    rows = bench("--set", "WIDTH=n", "--size", "8x12x5,8x16x5", mine=text).rows
    assert [(row.variant, row.status) for row in rows] == [("mine.cl WIDTH=n", "ok")] * 2


def test_a_kernel_that_adds_to_c_runs_where_its_line_says_so(bench, monkeypatch):
    monkeypatch.setattr(Inputs, "could_hide_a_term", True)  # which adds a pass with beta 0
    adds = FILE.replace("] = sum", "] += sum")
    says_so = adds.replace("(4, 4)", "(4, 4) needs=(beta == 1)")
    assert outcomes(bench("--beta", "1", adds=adds, says_so=says_so)) == {
        "adds": "skipped: its launch line has no beta, so beta must be 0. "
        "If the kernel is written for this beta, say needs=(beta == 1)",
        "says_so": "ok: None",
    }
    assert outcomes(bench(says_so=says_so)) == {"says_so": "skipped: needs beta == 1"}


@pytest.mark.parametrize(
    ("dtype", "real", "write"),
    [
        ("float32", "float", "write_imagef(c, place, vload4(0, sums))"),
        pytest.param(
            "float64",
            "double",
            "write_imageui(c, place, as_uint4(vload2(0, sums)))",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_result_can_be_an_image(bench, description, dtype, real, write):
    if not description.images:
        pytest.skip("the device has no images")
    text = f"""// launch: mm(n, k, a, b, image(c)) global=((n + W - 1) / W, m) local=(1, 1)
    #define W (16 / sizeof({real}))
    kernel void mm(int n, int k, global {real} *a, global {real} *b, write_only image2d_t c) {{
        const int2 place = (int2)(get_global_id(0), get_global_id(1));
        {real} sums[W] = {{0}};
        for (int j = 0, col = place.x * W; j < W && col < n; j++, col++)
            for (int i = 0; i < k; i++) sums[j] += a[place.y * k + i] * b[i * n + col];
        {write};
    }}"""
    lazy = text.replace(write, f"if (place.y) {write}")
    right, wrong = bench("--dtype", dtype, "--size", "9x11x7", right=text, lazy=lazy).rows
    assert (right.status, right.fails_on) == ("ok", []) and right.gflops < right.kernel_gflops
    assert wrong.reason.startswith("11 of 99 elements are wrong")


def test_a_slow_kernel_is_timed_small_and_skipped_before_a_watchdog_sees_it(bench, monkeypatch):
    launched = []

    def slowly(gemm):
        launched.append(gemm.problem.m)
        return Timing((gemm.problem.m / 1024) ** 3 * 0.5)

    monkeypatch.setattr(runner, "has_watchdog", lambda device: True)
    monkeypatch.setattr(isolated.IsolatedGemm, "time_unchecked", slowly)
    (row,) = bench("--size", "4096", mine=FILE).rows
    assert launched == [128, 256, 512, 1024] and row.status == "skipped"
    assert "about 32 s" in row.reason and "--size 1024x1024x1024" in row.reason


def test_a_kernel_that_is_fast_enough_for_a_watchdog_runs(bench, monkeypatch):
    monkeypatch.setattr(runner, "has_watchdog", lambda device: True)
    assert bench("--size", "256", mine=FILE).rows[0].status == "ok"


@pytest.mark.slow
def test_faults_of_later_launches_are_caught_between_another_rows_timings(
    bench, monkeypatch, description
):
    """An argument that the test sets stands in for a kernel that goes wrong now and then."""
    if description.kind != "cpu":
        pytest.skip("an endless kernel could upset a GPU that others use")
    head, body = FILE.replace("*c)", "*c, int late, int fault)").split("\n", 1)
    body = body.replace(
        STORE, f"while (late && fault == 1) *(volatile global float *)c = 0; {STORE}"
    )
    body = body.replace(STORE, f"if (!late || fault != 2) {STORE}")
    lines = "".join(head.replace("c)", f"c, 0, {fault})") + "\n" for fault in range(3))
    call, timed, seconds = isolated.Isolation.call, [], {}

    def turn_bad_at_the_last_timing(self, problem, job, *arguments, **limits):
        seconds.clear()
        if job is isolated_jobs.time:
            timed.append(arguments[0].row)
            if timed.count(timed[-1]) == 3:
                launch = arguments[0].plan.launches[0].arguments
                launch["late"] = launch["late"]._replace(value=1)
                arguments = (arguments[0]._replace(row=-1 - timed[-1]), *arguments[1:])
                seconds.update({"hang": 1} if launch["fault"].value == 1 else {})
        return call(self, problem, job, *arguments, **limits)

    monkeypatch.setattr(isolated.Isolation, "call", turn_bad_at_the_last_timing)
    monkeypatch.setattr(runner.Bench, "_worker_seconds", lambda *_: seconds.get("hang", 60))
    sound, hangs, idles = bench(late=lines + body).rows
    assert (sound.status, sound.repeats) == ("ok", 3)
    assert (hangs.status, hangs.reason, hangs.gflops) == ("failed", "it took more than 1 s", None)
    assert (idles.status, idles.gflops) == ("wrong", None)
    assert idles.reason.startswith("in a timed launch, 480 of 480 elements are wrong")


def test_nested_preparations_lie_as_the_manual_says(bench, description):
    if not description.images:
        pytest.skip("the device has no images")
    text = """// launch: mm(m, n, k, transposed(tiled(a, 3)), image(tiled(b, 8)), c)
    // global=(n, m) local=(1, 1)
    kernel void mm(int m, int n, int k, global half *a, read_only image2d_t b, global half *c) {
        const int col = get_global_id(0), row = get_global_id(1), tall = (k + 2) / 3 * m;
        float sum = 0;
        for (int i = 0; i < (k + 2) / 3 * 3; i++) {
            const int t = (col / 8 * k * 8 + min(i, k - 1) * 8 + col % 8) / 4;
            const float4 y = read_imagef(b, (int2)(t % 2048, t / 2048));
            sum += vload_half(i % 3 * tall + i / 3 * m + row, a) * ((const float *)&y)[col % 4];
        }
        if (get_image_height(b) == ((n + 7) / 8 * 2 * k + 2047) / 2048)
            vstore_half(sum, row * n + col, c);
    }"""
    # The second image is smaller, and must not be a part of the first.
    for row in bench("--size", "5x1203x7,5x9x7", "--dtype", "float16", nested=text).rows:
        assert row.status == "ok", row.reason
        assert row.gflops < row.kernel_gflops


@pytest.mark.slow
def test_inspect_finds_what_the_device_forgives(bench, require, monkeypatch, nvidia_toolchain):
    require(shutil.which("oclgrind"), "oclgrind")
    monkeypatch.setattr("clmatmul.own.checks.inspection.SMALL_TERMS", 2**12)
    racy = TILES.replace("barrier(CLK_LOCAL_MEM_FENCE);  // second", "")
    run = bench("--size", "100x72x200", "--inspect", tiles=TILES, racy=racy)
    tiles, found = run.rows[0], outcomes(run)
    per_term = [2 * rate / tiles.kernel_gflops for rate in (tiles.local_gbs, tiles.global_gbs)]
    assert per_term == pytest.approx([8, 2]) and tiles.texture_gbs == 0
    assert found["racy"].startswith("wrong") and "data race in local memory" in found["racy"]
    assert "racy.cl:12" in found["racy"]


@pytest.mark.parametrize(
    ("dtype", "inputs", "sums", "term"),
    [
        ("int8", "char", "int", "x * y"),
        ("complex64", "float2", "float2", "x.x * y + x.y * (float2)(-y.y, y.x)"),
    ],
)
@pytest.mark.slow
def test_whole_and_complex_numbers(bench, dtype, inputs, sums, term):
    text = FILE.replace("float *a, global float *b", f"{inputs} *a, global {inputs} *b")
    text = text.replace("float *c", f"{sums} *c").replace("float sum", f"{sums} sum")
    loop = f"{{ {inputs} x = a[row * k + i], y = b[i * n + col]; sum += {term}; }}"
    text = text.replace("sum += a[row * k + i] * b[i * n + col];", loop)
    factor = "int" if dtype == "int8" else "float"
    text = text.replace("b, c)", "b, c, alpha)").replace("*c)", f"*c, {factor} alpha)")
    text = text.replace(STORE, f"sum *= alpha; {STORE}")
    lazy = text.replace(STORE, f"if (row) {STORE}")
    right, wrong = bench("--dtype", dtype, "--alpha", "3", right=text, lazy=lazy).rows
    assert (right.status, wrong.status) == ("ok", "wrong")
    assert wrong.reason.startswith("20 of 480 elements")


def test_the_trace_gives_bandwidths_and_finds_what_the_device_forgives(bench, nvidia_toolchain):
    racy = TILES.replace("barrier(CLK_LOCAL_MEM_FENCE);  // second", "")
    stray = FILE.replace("float sum = 0", "float sum = a[m * k] == 12345")
    run = bench("--size", "100x72x200", tiles=TILES, racy=racy, stray=stray)
    tiles, found = run.rows[0], outcomes(run)
    per_term = [2 * rate / tiles.kernel_gflops for rate in (tiles.local_gbs, tiles.global_gbs)]
    assert per_term == pytest.approx([8, 2]) and "not looked for" not in run.notes
    assert found["racy"].startswith("wrong") and "with no barrier between" in found["racy"]
    assert "racy.cl:12" in found["racy"]
    assert found["stray"].startswith("wrong") and "4 bytes past the end of A" in found["stray"]
