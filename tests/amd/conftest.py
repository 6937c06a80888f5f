import pytest

from clmatmul.compile import offline
from clmatmul.vendors.amd import compiler


@pytest.fixture(scope="session")
def toolchain(require):
    try:
        return compiler.toolchain()
    except offline.MissingToolchain:
        return require(None, "clang with the ROCm device libraries")
