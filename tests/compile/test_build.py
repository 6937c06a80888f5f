import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pyopencl as cl
import pytest

from clmatmul.compile.render import Source
from clmatmul.core.errors import Error
from clmatmul.runtime.build import Programs, programs_for
from clmatmul.vendors.nvidia.ptx import capped, register_cap

HOLD = Source.of("probes/hold")


def test_threads_share_one_program_but_no_kernel(queue):
    programs = Programs(queue.context, queue.device)
    with ThreadPoolExecutor(4) as threads:
        kernels = list(threads.map(programs.kernel, [HOLD] * 4))
    assert len({kernel.program.int_ptr for kernel in kernels}) == 1
    assert len({kernel.int_ptr for kernel in kernels}) == 4


def test_programs_belong_to_one_context(queue):
    programs = programs_for(queue.context, queue.device)
    assert programs_for(queue.context, queue.device) is programs
    assert programs_for(cl.Context([queue.device]), queue.device) is not programs


def test_a_failed_build_names_the_template(queue, monkeypatch):
    monkeypatch.setattr(Source, "render", lambda source: "kernel void broken() { nonsense; }")
    with pytest.raises(Error, match=r"(?s)could not build probes/hold.*nonsense"):
        Programs(queue.context, queue.device).get(HOLD)


def test_a_register_cap_becomes_a_directive():
    cap = register_cap("-cl-nv-maxrregcount=64 -cl-nv-verbose -cl-nv-maxrregcount=128")
    assert capped(")\n.reqntid 64, 1, 1\n{", cap) == ")\n.reqntid 64, 1, 1\n.maxnreg 128\n{"
    assert register_cap("-cl-mad-enable") is None
    with pytest.raises(Error, match="from 24 to 255, not 256"):
        register_cap("-cl-nv-maxrregcount=256")


def test_a_compilers_warnings_are_not_printed(queue, description, monkeypatch, capfd):
    code = f"#warning {uuid.uuid4()}\nkernel void noisy(global int *x) {{ *x = 1; }}"  # not cached
    monkeypatch.setattr(Source, "render", lambda source: code)
    Programs(queue.context, queue.device).get(HOLD)
    assert capfd.readouterr() == ("", "")
    if description.maker != "nvidia":  # whose compiler does not count #warning as one
        with pytest.raises(Error, match="could not build"):
            Programs(queue.context, queue.device).get(replace(HOLD, options="-Werror"))
