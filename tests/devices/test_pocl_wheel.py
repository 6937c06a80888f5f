"""The PoCL wheel's kernels: on this CPU, and as they would be compiled for other families."""

import importlib.util
import json
import re
import subprocess
from pathlib import Path

import pytest

if not importlib.util.find_spec("pocl_binary_distribution"):
    pytest.skip("the PoCL wheel is for Linux on x86-64", allow_module_level=True)

from devices.as_another_cpu import LIBRARIES

pytestmark = pytest.mark.slow
# What LLVM calls the CPU, and the built-ins that PoCL links there.
FAMILIES = {
    "Zen 1": ("znver1", "avx2"),
    "Zen 3": ("znver3", "avx2"),
    "Zen 4": ("znver3", "avx512"),
    "Zen 5": ("generic", "avx512"),
    "Skylake": ("skylake", "avx2"),
    "Skylake-X": ("skylake-avx512", "avx512"),
    "Alder Lake": ("alderlake", "avx2"),
    "Raptor Lake": ("goldmont", "avx2"),
    "Sandy Bridge": ("sandybridge", "avx"),
    "Tremont": ("tremont", "sse41"),
}
BENCH = """
from clmatmul.cli import main
flags = "--strategy tiled --dtype float32,float16 --size 100 --peer none --format json"
raise SystemExit(main(["bench", *flags.split()]))
"""
OWN_KERNEL = """// launch: mine(m, n, k, a, b, c) global=(n, m)
kernel void mine(int m, int n, int k, global float *a, global float *b, global float *c) {
    const int col = get_global_id(0), row = get_global_id(1);
    float16 sum = 0;
    for (int i = 0; i < k; i++) sum = fma((float16)a[row * k + i], (float16)b[i * n + col], sum);
    c[row * n + col] = sum.sf;
}
"""


@pytest.fixture
def pocl_cache(family, tmp_path_factory):
    """Families with the same built-ins share one, as they should get the same code."""
    return tmp_path_factory.getbasetemp() / f"wheel-{FAMILIES[family][1] if family else 'own'}"


@pytest.fixture
def python(family, pocl_cache, python_without_drivers, tmp_path_factory, tmp_path):
    """Runs code on that family of CPU, or on this one, and returns what it prints."""

    def run(code):
        arguments = "-c", code
        if family:
            name, library = FAMILIES[family]
            if not {*LIBRARIES[library][0].split()} <= {*Path("/proc/cpuinfo").read_text().split()}:
                pytest.skip(f"this CPU cannot execute {library}")
            script = Path(__file__).with_name("as_another_cpu.py")
            arguments = script, name, library, tmp_path_factory.mktemp("links"), code
        done = python_without_drivers(
            *arguments, POCL_CACHE_DIR=str(pocl_cache), CLMATMUL_CACHE=str(tmp_path)
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("family", [None, *FAMILIES])
def test_kernels_are_right_and_call_no_built_in(python, family, pocl_cache):
    run = json.loads(python(BENCH))
    assert run["devices"][0]["driver"] == "3.0-rc2"
    assert [row["status"] for row in run["rows"]] == ["ok", "ok"]
    library = FAMILIES[family][1] if family else None
    has_fma = library in ("avx2", "avx512")
    kernels = [*pocl_cache.rglob("gemm.so"), *pocl_cache.rglob("probe.so")]
    assert len(kernels) >= 3
    for kernel in kernels:
        listing = subprocess.check_output(["objdump", "-d", kernel], text=True)
        # Older CPUs have no instruction that converts a half.
        assert not re.search(r"call.*_cl_" + ("" if has_fma else "(fma|mad)"), listing)
        if has_fma and kernel.name == "gemm.so":
            assert re.search(rf"vfmadd\w+ps .*%{'z' if library == 'avx512' else 'y'}mm", listing)


@pytest.mark.parametrize("family", ["Zen 4", "Raptor Lake"])
def test_scripts_and_users_kernels_run_too(python, tmp_path):
    def clmatmul(*arguments):
        return python(f"from clmatmul.cli import main; raise SystemExit(main({list(arguments)}))")

    (tmp_path / "mine.cl").write_text(OWN_KERNEL)
    mine = "--kernel", str(tmp_path / "mine.cl")
    for what in ("tiled", "--dtype", "float16"), mine:
        assert "GFLOP/s" in python(clmatmul("kernel", *what, "--size", "100", "--emit", "host"))
    clmatmul("bench", *mine, "--size", "100", "--peer", "none")
