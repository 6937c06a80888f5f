"""CLMATMUL_ARCHITECTURE."""

import pytest

from clmatmul.auto.candidates import was_measured
from clmatmul.core.ceilings import Ceiling, Key
from clmatmul.core.errors import NoDevice
from clmatmul.core.precisions import FLOAT16, FLOAT32, FLOAT64, INT8
from clmatmul.devices.discovery import select_devices
from clmatmul.devices.query import describe
from clmatmul.limits.theory import with_theory
from clmatmul.plan.methods import NAMED
from clmatmul.runtime import selfcheck

VARIABLE = "CLMATMUL_ARCHITECTURE"


def test_it_renames_only_that_makers_gpus_and_is_recorded(machine, monkeypatch):
    (card,), radeon = machine.nvidia("NVIDIA H200"), machine.rocm("gfx1100")
    monkeypatch.setenv(VARIABLE, " SM_75 ")
    taken = describe(card)
    assert (taken.architecture, taken.reported_architecture) == ("sm_75", "sm_90")
    assert taken.name == "NVIDIA H200 (as sm_75)" and describe(radeon).is_itself
    assert with_theory(Ceiling.of(Key("fma", "float32")), taken).theory is None


def test_an_owner_can_name_a_chip_that_is_not_known(machine, monkeypatch):
    card = machine.rocm("gfx1170", max_work_group_size=256, local_mem_size=65536)
    assert NAMED["tensor"].refusal(describe(card), FLOAT16)
    monkeypatch.setenv(VARIABLE, "gfx1201")
    assert not NAMED["tensor"].refusal(describe(card), FLOAT16)


@pytest.mark.parametrize(("name", "maker"), [("generic", "other"), ("sm_90", "nvidia")])
def test_its_parameters_are_never_called_measured(machine, monkeypatch, name, maker):
    (card,) = machine.nvidia("NVIDIA Z", compute_capability_major_nv=8)
    monkeypatch.setenv(VARIABLE, name)
    assert describe(card).maker == maker and not was_measured(describe(card))


@pytest.mark.parametrize(
    ("name", "cause"), [("turing", "must be generic or one of"), ("gfx1100", "a GPU from AMD")]
)
def test_a_value_that_cannot_work_is_named(machine, monkeypatch, name, cause):
    machine.nvidia("NVIDIA H200")
    monkeypatch.setenv(VARIABLE, name)
    with pytest.raises(NoDevice, match=cause):
        select_devices()


@pytest.mark.parametrize("chip", ["sm_75", "sm_86"])
def test_an_older_chips_matrix_kernels_are_right_on_hopper(hopper, monkeypatch, chip):
    monkeypatch.setenv(VARIABLE, chip)
    wanted = ("tensor", FLOAT16), ("tensor", INT8), ("emulated", FLOAT32), ("emulated", FLOAT64)
    for name, precision in wanted:
        method = NAMED[name].configure(describe(hopper), precision)
        assert method.params["instruction"] == "mma" and selfcheck.fault(hopper, method) is None
