"""Files, launch lines and flags: all that is settled before a compiler runs."""

import re
from contextlib import nullcontext
from dataclasses import replace

import pytest
from descriptions import NVIDIA

from clmatmul.cli import main
from clmatmul.core.errors import Error, Unsuitable
from clmatmul.core.precisions import FLOAT64
from clmatmul.core.problem import Problem
from clmatmul.own.kernel import kernels_in, read_kernels
from clmatmul.own.launch_line import parse
from clmatmul.own.plans import Compiled, plan_kernel
from clmatmul.own.signature import read_signatures

LINE = "mm(m, n, k, a, b, c) global=(n, m) local=(T, T) needs=(k % T == 0)"
KERNEL = """kernel void mm(int M, int N, uint K,
    global const float *A, global const float *B, global float *C) { int unroll = T; }"""
FILE = f"// launch: {LINE}\n#define T 8\n{KERNEL}"


@pytest.mark.parametrize(
    "comment",
    [
        f"//launch:{LINE.replace(', ', ',')}",
        f"/* launch: {LINE} */",
        f"/**\n * Launch: one work-item for each element.\n * LAUNCH : {LINE};\n */",
        "//\tlaunch: mm ( m , n,k,a,b,c ), needs = (k % T == 0)\n// local=(T,T) global=(n,m) //",
    ],
)
def test_a_launch_line_may_be_spaced_and_wrapped(comment):
    decoy = 'constant char s[] = "// launch: no(a)";'
    (kernel,) = kernels_in("x.cl", f"{decoy}\n{comment}\n{KERNEL}")
    assert str(kernel.launch) == LINE


def test_every_kind_of_argument_survives_printing():
    text = (
        "f(image(tiled(transposed(a), max(4, W))), b, c, alpha, local(4 * (k + 1)), n / 4, "
        "buffer(m, 2)) global=((n + 3) / 4, m, 2)"
    )
    assert str(parse(text)) == text
    assert parse(text).expressions == ("(n + 3) / 4", "m", "2", "max(4, W)", "4 * (k + 1)", "n / 4")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mm(m, n, k, a, b, c)", "needs global="),
        ("mm(m, n, k, a, b, c global=(n)", "is not a kernel's name"),
        ("mm(m, n, k, A, B, C) global=(n)", "lack a, b, c"),
        ("mm(a, b, c) global=(n, m) local=(4)", "global has 2 sizes and local has 1"),
        ("mm(a, b, c) global=(1, 1, 1, 1)", "one to three"),
        ("mm(a, b, c) global=(n) global=(m)", "twice"),
        ("mm(a, b, c) global=(n) group=(4)", "group= is none of"),
        ("mm(a, b, c, 1; x) global=(n)", "not a C expression"),
        ("mm(a, b, transposed(c)) global=(n)", "--order F"),
        ("mm(tiled(a), b, c) global=(n)", "tiled(a, WIDTH)"),
        ("mm(transposed(image(a)), b, c) global=(n)", "outermost"),
        ("mm(packed(a), b, c) global=(n)", "can only be"),
        ("mm(" + "transposed(" * 300 + "a" + ")" * 300 + ", b, c) global=(n)", "parentheses"),
        ("x" * 5000, "longer than"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistaken_line_is_named_and_a_right_one_shown(line, words):
    with pytest.raises(ValueError, match=re.escape(words)) as caught:
        kernels_in("x.cl", KERNEL, line)
    assert "// launch: mm(m, n, k, a, b, c) global=(<work items>) local=" in str(caught.value)


@pytest.mark.parametrize(
    ("parameters", "arguments"),
    [
        (
            "global float* C, global float* d_A, __global float* B, __local float *s, int wA",
            "c, a, b, local(<bytes of s>), <wA>",
        ),
        (
            "const int N, global float *out, global const float *x, read_only image2d_t y",
            "n, <out>, <x>, image(<y>)",
        ),
        (
            "int m, int n, int k, global T *a, int offset_a, global T *b, int offset_b, "
            "global T *c, int offset_c, T alpha, T beta",
            "m, n, k, a, <offset_a>, b, <offset_b>, c, <offset_c>, alpha, beta",
        ),
        (
            "global const int *size, image2d_t matrixA, image2d_t matrixB, image2d_t matrixC",
            "<size>, image(a), image(b), image(c)",
        ),
    ],
)
def test_a_suggested_line_has_gaps_for_all_that_the_names_do_not_prove(parameters, arguments):
    text = f"kernel void clear(global float *x) {{}}\n__kernel void f({parameters}) {{}}"
    with pytest.raises(ValueError, match=r"(?s)has no launch line.*buffer\(m, n, k\)") as caught:
        kernels_in("x.cl", text)
    (line,) = re.findall("// launch: (.*)", str(caught.value))
    assert line == f"f({arguments}) global=(<work items>) local=(<work group>)"
    with pytest.raises(ValueError, match=r"still has the gaps .*<work items>"):
        kernels_in("x.cl", text, line)


@pytest.mark.parametrize(
    ("code", "uses"),
    [('asm("mma.sync.aligned");', True), ('asm("wgmma.mma_async");', True), ("gamma.x;", False)],
)
def test_only_matrix_instructions_select_the_matrix_peak(code, uses):
    assert kernels_in("x.cl", f"{FILE} {code}")[0].uses_matrix_cores == uses


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_windows_files_are_read(tmp_path, encoding):
    (tmp_path / "x.cl").write_bytes(f"{FILE} // é".replace("\n", "\r\n").encode(encoding))
    assert read_kernels(tmp_path / "x.cl")[0].text.startswith(FILE)


def test_includes_cannot_multiply_without_end(tmp_path):
    for level in range(40):
        (tmp_path / f"{level}.h").write_text(f'#include "{level + 1}.h"\n#include "0.h"\n' * 2)
    with pytest.raises(ValueError, match="includes more than"):
        read_kernels(tmp_path / "0.h")


def plan(line, problem=None, compiled=(), **values):
    (kernel,) = kernels_in("x.cl", KERNEL, line)
    values = {"m": 24, "n": 20, "k": 16, "T": 8, "k % T == 0": 1} | values
    facts = Compiled(read_signatures(KERNEL)["mm"], *compiled)
    return plan_kernel(kernel, facts, values, problem or Problem(24, 20, 16), NVIDIA)


def test_the_grid_is_rounded_up_to_whole_work_groups():
    assert plan(LINE).launches[0].grid == ((24, 24), (8, 8))
    assert plan("mm(m, n, k, a, b, c) global=n").launches[0].grid == ((20,), None)


@pytest.mark.parametrize(
    ("line", "others", "words", "right"),
    [
        (LINE.replace("k, a", "a"), {}, "gives 5 arguments, and the kernel takes 6", LINE),
        (
            LINE.replace("k, a", "a, k"),
            {},
            "argument 3 is `a`, where the kernel takes `uint K`",
            LINE,
        ),
        (LINE.replace("k, a", "alpha, a"), {}, "argument 3 is `alpha`", LINE),
        (LINE.replace(" b,", " image(b),"), {}, "takes `global float *B`", LINE),
        (LINE, {"T": 64}, "4096 work-items, and the device allows", "local=(16, 16)"),
        (LINE, {"compiled": [(4, 2, 1)]}, "reqd_work_group_size is (4, 2, 1)", "local=(4, 2)"),
        (LINE, {"n": 0}, "the size `n` is 0", "needs=(n > 0)"),
        (LINE, {"problem": Problem(24, 20, 16, FLOAT64)}, "A holds float64", "--dtype float32"),
    ],
)
def test_a_line_that_does_not_fit_its_kernel_shows_one_that_does(line, others, words, right):
    with pytest.raises(Error) as caught:
        plan(line, **others)
    assert caught.type is not Unsuitable
    assert words in str(caught.value) and right in str(caught.value)


@pytest.mark.parametrize(
    ("body", "is_refused"),
    [
        ("get_global_id(0)", True),
        ("get_global_id(0) + get_group_id( 1 )", False),
        ("get_global_id(0) + get_global_id(axis)", False),
        ("get_global_id(0) + get_global_linear_id()", False),
    ],
)
def test_work_items_that_only_repeat_others_are_a_mistake(body, is_refused):
    (kernel,) = kernels_in("x.cl", FILE.replace("= T;", f"= {body};"))
    values = {"m": 24, "n": 20, "k": 16, "T": 8, "k % T == 0": 1}
    facts = Compiled(read_signatures(KERNEL)["mm"])
    with pytest.raises(Error, match="along dimension 1") if is_refused else nullcontext():
        plan_kernel(kernel, facts, values, Problem(24, 20, 16), NVIDIA)


def test_problems_that_a_kernel_cannot_take_are_skipped():
    with pytest.raises(Unsuitable, match=r"^needs k % T == 0$"):
        plan(LINE, **{"k % T == 0": 0})
    with pytest.raises(Unsuitable, match="does not fit `int M`"):
        plan(LINE, m=2**31)
    for name in "batch", "alpha", "beta":
        with pytest.raises(Unsuitable, match=name):
            kernels_in("x.cl", FILE)[0].check(replace(Problem(1, 1, 1), **{name: 2}))


def test_set_reaches_macros_in_their_own_case_and_strategies_in_any(request_of):
    flags = ["--set=T=4,Wide", "--set=Unroll=2", "--set=unroll=4", "--strategy=local"]
    request = request_of(*flags, "--build-options=-DX", x=FILE)
    assert [each.label for each in request.kernels] == ["x.cl T=4 -DX", "x.cl T=Wide -DX"]
    assert request.overrides == {"unroll": (2, 4)}
    assert request_of(x=FILE).strategies == request_of("--samples").strategies == ("auto",)
    assert len(set(request_of().strategies) - {"emulated"}) == 6


def test_each_launch_line_is_a_row_and_the_flag_serves_files_without_one(request_of):
    two = f"// launch: {LINE.replace('mm', 'other')}\n{FILE}"
    request = request_of("--launch", LINE.replace("mm", "given"), x=two, y=KERNEL)
    assert [(each.label, each.kernel.launch.kernel) for each in request.kernels] == [
        ("x.cl other", "other"),
        ("x.cl mm", "mm"),
        ("y.cl", "given"),
    ]


def test_each_launch_flag_is_a_row_of_the_file_that_has_its_kernel(request_of):
    flags = (f"--launch={LINE.replace('mm', name)}" for name in ("mm", "two", "three"))
    request = request_of(
        *flags, x=KERNEL + KERNEL.replace("mm", "two"), y=KERNEL.replace("mm", "three")
    )
    assert [each.label for each in request.kernels] == ["x.cl mm", "x.cl two", "y.cl"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--kernel x.cl --set t=4", "the files have T"),
        ("--kernel x.cl --set T=4//", "cannot be the value"),
        ("--kernel missing.cl", "cannot read missing.cl"),
        ("--kernel x.cl --launch mm", "// launch: mm(m, n, k, a, b, c)"),
        ("--launch mm", "--launch needs --kernel"),
        ("--inspect", "--inspect needs --kernel"),
        ("--kernel x.cl --inspect", "no `oclgrind` on PATH"),
    ],
)
def test_bad_flags_are_refused_before_any_work(flags, words, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        "clmatmul.own.checks.oclgrind.shutil", type("", (), {"which": lambda _: None})
    )
    (tmp_path / "x.cl").write_text(FILE)
    assert main(["bench", *flags.split()]) == 2
    assert words in capsys.readouterr().err


def test_a_log_that_counts_lines_of_the_whole_is_traced_to_the_files(tmp_path):
    (tmp_path / "inner.h").write_text("\nFIRST")
    (tmp_path / "outer.cl").write_text(
        '// launch: k(a, b, c) global=(n)\n#include "inner.h"\nkernel void k() {\nSECOND }'
    )
    (kernel,) = read_kernels(tmp_path / "outer.cl")
    source = kernel.source()
    lines = source.render().split("\n")
    log = " ".join(f"<kernel>:{lines.index(each) + 1}:1" for each in ("FIRST", "SECOND }"))
    assert source.traced(log) == "inner.h:2:1 outer.cl:4:1"
