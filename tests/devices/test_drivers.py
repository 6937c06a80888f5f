import pytest

from clmatmul.core.errors import NoDevice
from clmatmul.devices import advice, drivers
from clmatmul.devices.discovery import select_devices
from clmatmul.vendors import nvidia
from clmatmul.vendors.amd import driver as amd_driver
from clmatmul.vendors.nvidia import driver as nvidia_driver


@pytest.fixture
def vendors(machine, monkeypatch, tmp_path):
    """The registry of a machine where NVIDIA's library loads."""
    monkeypatch.setattr(nvidia_driver, "_loads", lambda library: True)
    monkeypatch.setattr(nvidia_driver, "_VENDORS", tmp_path)
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    return tmp_path


def test_no_hint_without_the_library(machine, monkeypatch):
    monkeypatch.setattr(nvidia_driver, "_LIBRARY", "libabsent-opencl.so.1")
    assert drivers.hints() == []


def test_no_hint_when_the_gpu_is_seen(machine, vendors):
    machine.nvidia("NVIDIA H200")
    assert drivers.hints() == []


def test_unregistered_driver(vendors):
    (hint,) = drivers.hints()
    assert hint.endswith("export OCL_ICD_FILENAMES=libnvidia-opencl.so.1")


def test_loader_that_ignores_the_variable(vendors, monkeypatch):
    monkeypatch.setenv("OCL_ICD_FILENAMES", "libnvidia-opencl.so.1")
    (hint,) = drivers.hints()
    assert hint.endswith(f"echo libnvidia-opencl.so.1 > {vendors}/nvidia.icd")


def test_registered_driver_without_a_gpu(vendors):
    (vendors / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
    (hint,) = drivers.hints()
    assert "nvidia-smi" in hint


def test_an_amd_gpu_that_opencl_does_not_see(machine, monkeypatch):
    monkeypatch.setattr(nvidia_driver, "_loads", lambda library: False)
    machine.pocl_wheel()
    assert drivers.hints() == []
    amd_driver._NODE.touch()
    assert "rocm-opencl-runtime" in drivers.hints()[0]
    machine.add("rusticl", "OpenCL 3.0")
    assert "RUSTICL_ENABLE=radeonsi" in drivers.hints()[0]
    monkeypatch.setattr(drivers.os, "access", lambda path, mode: False)
    assert "join the group" in drivers.hints()[0]
    machine.rocm("gfx1100")
    assert drivers.hints() == []


def test_clover_is_explained_unless_another_driver_serves_the_card(machine, monkeypatch):
    monkeypatch.setattr(nvidia_driver, "_loads", lambda library: False)
    amd_driver._NODE.touch()
    machine.clover("AMD Radeon")
    machine.add("rusticl", "OpenCL 3.0")
    why, fix = drivers.hints()
    assert "AMD Radeon is left out: Clover offers only OpenCL C 1.1" in why
    assert "RUSTICL_ENABLE" in fix
    machine.rusticl("AMD Radeon")
    assert drivers.hints() == []


def test_wsl_without_a_gpu(machine, monkeypatch):
    monkeypatch.setattr(nvidia_driver, "_loads", lambda library: False)
    drivers._WSL_NODE.touch()
    machine.pocl_wheel()
    assert "Python for Windows" in drivers.hints()[0]
    machine.other("Intel(R) OpenCL Graphics", "Arc A770", 0x8086)
    assert drivers.hints() == []


def test_a_variable_that_hides_the_drivers_is_named(machine, monkeypatch, tmp_path):
    monkeypatch.setenv("POCL_DEVICES", "none")
    with pytest.raises(NoDevice, match=r"hidden by .*POCL_DEVICES=none"):
        select_devices()
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path / "absent"))
    with pytest.raises(NoDevice, match=r"OCL_ICD_VENDORS is .*absent, which does not") as raised:
        select_devices()
    assert advice.for_a_device() not in str(raised.value)
    machine.pocl_wheel()
    assert "OCL_ICD_VENDORS" in drivers.hints()[0]


@pytest.mark.parametrize(
    ("system", "release", "driver", "clblast"),
    [
        ("linux", {"ID": "ubuntu", "ID_LIKE": "debian"}, "apt-get", "apt install"),
        ("linux", {"ID": "nobara", "ID_LIKE": "rhel fedora"}, "dnf", "dnf"),
        ("linux", {"ID": "arch"}, "pacman", "pacman"),
        ("win32", {}, "graphics driver", "clblast.dll"),
        ("darwin", {}, "macOS", "brew"),
    ],
)
def test_advice_fits_the_system(machine, monkeypatch, system, release, driver, clblast):
    monkeypatch.setattr("sys.platform", system)
    monkeypatch.setattr("platform.freedesktop_os_release", lambda: release)
    with pytest.raises(NoDevice, match=driver):
        select_devices()
    assert clblast in advice.for_clblast()
    assert ("pip install torch" in nvidia.VENDOR.library.installing()) == (system == "linux")
