import os
import shutil

import pytest
from hypothesis import HealthCheck, settings
from model.launch import CLANG, Model

from clmatmul.compile import offline
from clmatmul.devices.discovery import select_devices
from clmatmul.devices.query import describe
from clmatmul.devices.queues import new_queue
from clmatmul.vendors.nvidia import offline as nvidia
from clmatmul.vendors.nvidia.chips import capability

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """The tests neither read nor change the user's tuning and ceilings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLMATMUL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def require():
    """Skips a test whose tool is missing, except in CI, which installs them all."""

    def check(found, tool):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{tool} is not installed")

    return check


@pytest.fixture(scope="session")
def device():
    """A GPU if there is one, so that the same tests cover it."""
    return select_devices(0)[0]


@pytest.fixture(scope="session")
def description(device):
    return describe(device)


@pytest.fixture(scope="session")
def queue(device):
    return new_queue(device)


@pytest.fixture(scope="session")
def gpu(device, description):
    if description.kind != "gpu":
        pytest.skip("needs a GPU")
    return device


@pytest.fixture(scope="session")
def hopper(gpu, description):
    if capability(description) != 90:
        pytest.skip("needs wgmma")
    return gpu


@pytest.fixture(scope="session")
def nvidia_toolchain(require):
    require(shutil.which(CLANG), CLANG)
    try:
        nvidia.ptxas()
    except offline.MissingToolchain:
        require(None, "ptxas (pip install nvidia-cuda-nvcc)")


@pytest.fixture(scope="session")
def model(require, tmp_path_factory):
    require(shutil.which(CLANG), CLANG)
    return Model(tmp_path_factory.mktemp("model"))
