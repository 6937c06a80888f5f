"""The page that `clmatmul kernel` prints: what is on it, and that it is still the kernel."""

import re
import shutil
import subprocess

import pytest
from descriptions import AVX2, AVX512, NVIDIA, RDNA, TINY
from exact_products import Case
from matrix_cores import GFX942, GFX1100, SM_80, SM_90, VARIANTS, default, smallest
from model.launch import CLANG
from model.products import multiply

from clmatmul.compile.readable import WIDTH, for_reading
from clmatmul.core.precisions import BFLOAT16, FLOAT16, FLOAT32, FLOAT64, TF32
from clmatmul.core.problem import Problem
from clmatmul.plan.methods import NAMED

PORTABLE = [
    NAMED[name].configure(device, precision)
    for name in NAMED
    for device, precision in [(NVIDIA, FLOAT32), (RDNA, FLOAT16), (AVX512, FLOAT64)]
    if name != "tensor" and not NAMED[name].refusal(device, precision)
]
EVERY = [*PORTABLE, *map(default, VARIANTS[::2]), *map(smallest, VARIANTS[::3])]


def label(strategy):
    kernel = strategy.params.get("instruction", strategy.name)
    return f"{kernel}-{strategy.device.name}-{strategy.precision}"


def page(strategy, size=512):
    launches = Case(strategy, Problem(size, size, size, strategy.precision)).plan.launches
    return for_reading(next(each for each in launches if each.product).source.render())


def single_trips(code):
    """By the C preprocessor, not by the code under test."""
    command = [CLANG, "-x", "c", "-E", "-P", "-"]
    plain = subprocess.run(command, input=code, text=True, capture_output=True, check=True).stdout
    number = r"[\d +*/()-]+"
    loops = re.findall(
        rf"for \(\w+ \w+ = (\d+); \w+ < ({number}); \w+(?:\+\+| \+= ({number}))\)", plain
    )
    ranges = [range(*(eval(x.replace("/", "//") or "1") for x in loop)) for loop in loops]
    return [each for each in ranges if len(each) < 2]


@pytest.mark.parametrize("strategy", EVERY, ids=label)
def test_a_page_has_its_diagrams_and_nothing_idle(strategy, require):
    require(shutil.which(CLANG), CLANG)
    text = page(strategy)
    header, _, _ = text.partition("#")
    code = re.sub(r'"[^"\n]*"|//.*', "", text)
    arguments = re.findall(r"(\w+)[,)]", re.search(r"void gemm\(([^)]*\))", code)[1])
    for name in arguments:
        assert re.search(rf"(?m)^//   (\w+, )?{re.sub(r'.*_view', 'NAME_view', name)}\b", header)
    assert "K x M" in header and re.search("aligned|in an image", header)
    if strategy.name != "naive":
        assert re.search(r"-->|\| ", header.partition("C = alpha")[0]), "its own diagram"
    for name in re.findall(r"(?m)^(?:INLINE [^(]*?|#define |typedef .* |} )(\w+)[( ;]", code):
        assert len(re.findall(rf"\b{name}\b", code)) > 1, f"{name} is not used"
    assert not re.search(r"(?m)^//.*\n\n(?!//)", text[len(header) :]), "a comment on nothing"
    assert not single_trips(text)
    assert max(len(line) for line in text.splitlines() if "#" not in line) <= WIDTH + 16


def test_the_preprocessor_sees_single_trips(require):
    require(shutil.which(CLANG), CLANG)
    assert single_trips("#define N (8 / 4)\nfor (int i = 0; i < N; i += N) f();") == [
        range(0, 2, 2)
    ]


@pytest.mark.parametrize(
    "strategy",
    [
        *(NAMED[name].configure(RDNA, FLOAT32) for name in ("local", "volkov")),
        NAMED["register"].configure(AVX2, FLOAT32, {"tile_n": 8, "unroll": 1, "block_n": 32}),
        *(NAMED[name].configure(TINY, BFLOAT16) for name in ("local", "tiled")),
        NAMED["skinny"].configure(RDNA, FLOAT16, {"split_k": 2}),
        smallest((SM_90, "wgmma", FLOAT16)),
        smallest((SM_80, "mma", TF32)),
        smallest((GFX942, "mfma", FLOAT16)),
        smallest((GFX1100, "wmma", FLOAT16)),
    ],
    ids=label,
)
@pytest.mark.slow
def test_a_page_gives_the_exact_product(model, strategy):
    def printed(code):
        assert single_trips(code)
        return re.sub(r'"\n +"', "", for_reading(code))  # the model reads each asm as one string

    depth = strategy.slab_depth + 8
    problem = Problem(16, 24, depth, strategy.precision, alpha=2, beta=-1)
    multiply(model, Case(strategy, problem), edit=printed)


def kernel(*lines):
    return "kernel void f(global int *x) {\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


ONCE = "for (int i = 0; i < 4 / 3; i++)"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([f"{ONCE} x[i] = y.i + i * N;"], ["x[0] = y.i;"]),
        (
            ["int n = 1;", f"{ONCE} {{", "    int n = 2;", "}"],
            ["int n = 1;", "{", "    int n = 2;", "}"],
        ),
        (
            ["if (*x)", f"    {ONCE} {{", "        f();", "        g();", "    }"],
            ["if (*x) {", "    f();", "    g();", "}"],
        ),
        (
            [f"{ONCE} {{", "    if (*x) f();", "    else g();", "}"],
            ["if (*x) f();", "else g();"],
        ),
        ([f"{ONCE} if (*x) break;"], None),
        ([f"{ONCE} i += *x;"], None),
        (["for (int i = 0; i < N; i++) f();"], None),
        (["for (int i = 0; i < 2; i++) f();"], None),
        (
            ["x[k + 0] = y * 1 * 10 + z * 1.5f + 0x10 + (w + 0 * v) * 1;  // a * 1;"],
            ["x[k] = y * 1 * 10 + z * 1.5f + 0x10 + (w + 0 * v);  // a * 1;"],
        ),
    ],
    ids=["plain", "hiding", "alone", "else", "break", "own step", "unknown", "twice", "sums"],
)
def test_only_what_does_nothing_is_dropped(before, after):
    assert for_reading(kernel(*before)) == kernel(*after or before)


def test_a_name_that_a_macro_pastes_together_is_kept():
    code = "#define TILE_M 8\n#define TILE(x) TILE_ ## x\n\n" + kernel("*x = TILE(M);")
    assert for_reading(code) == code
