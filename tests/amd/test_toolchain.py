"""`kernel --target`, with the toolchain and without."""

import re

import pytest

from clmatmul.cli import main
from clmatmul.compile.render import Source, UserTemplate
from clmatmul.core.errors import Error
from clmatmul.vendors.amd import compiler


def test_resources_need_no_device(toolchain, monkeypatch, capsys):
    monkeypatch.setenv("CUDA_CACHE_DISABLE", "0")  # so that the command's setting is undone
    monkeypatch.setattr("pyopencl.get_platforms", None)
    assert main(["kernel", "volkov", "--target", "gfx1100", "--emit", "resources"]) == 0
    told = r"registers +\d+ .*\nspills +0 bytes\n.*\nlocal memory +1280 .*\noccupancy +\d+ waves"
    assert re.search(told, capsys.readouterr().out)


def test_clangs_errors_name_the_templates_line(toolchain, tmp_path, capsys):
    mine = tmp_path / "mine.cl.mako"
    mine.write_text("## Two\n## remarks.\nkernel void gemm() {\n\n\n\n    mistake;\n}\n")
    flags = ["--target", "gfx906", "--emit", "asm", "--template", str(mine)]
    assert main(["kernel", "naive", *flags]) == 1
    assert "mine.cl.mako:7: error: use of undeclared identifier" in capsys.readouterr().err


def test_a_mistake_in_the_options_is_not_laid_to_a_template(toolchain, capsys):
    flags = ["--target", "gfx906", "--emit", "asm", "--build-options", "-D1"]
    assert main(["kernel", "naive", *flags]) == 1
    assert re.search(r"<command line>:\d+:\d+: error: macro name", capsys.readouterr().err)


def test_no_kernel_is_not_taken_for_one_without_spills(toolchain):
    with pytest.raises(Error, match="mine must have one kernel, and its assembly has 0"):
        compiler.assembly(Source("", (), UserTemplate("mine", "void f(void) {}")), "gfx906")


@pytest.fixture
def rocm(monkeypatch, tmp_path):
    """An empty folder, which is all of PATH and ROCM_PATH."""
    for name in ("PATH", "ROCM_PATH"):
        monkeypatch.setenv(name, str(tmp_path))
    return tmp_path


def test_what_is_missing_is_named_with_how_to_get_it(rocm, capsys):
    command = ["kernel", "local", "--target", "gfx1100"]
    assert main(command) == 0
    assert main([*command, "--emit", "asm"]) == 2
    assert re.search("needs clang.*apt-get install clang-19", capsys.readouterr().err)
    (rocm / "clang-19").touch(0o755)
    assert main([*command, "--emit", "asm"]) == 2
    assert re.search("needs the ROCm device libraries.*ROCM_PATH", capsys.readouterr().err)


@pytest.mark.parametrize("folder", ["amdgcn", "lib/amdgcn"], ids=["ROCm", "conda"])
def test_each_layout_of_the_libraries_is_found(rocm, folder):
    clang, library = rocm / "llvm/bin/clang", rocm / folder / "bitcode/opencl.bc"
    for file in clang, library:
        file.parent.mkdir(parents=True)
        file.touch(0o755)
    assert compiler.toolchain() == (str(clang), library.parent)
