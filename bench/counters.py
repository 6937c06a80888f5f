"""Sets `explain` against an NVIDIA GPU: its counts against the hardware's, its least times against
the measured ones, and each kind of advice against the kernel that follows it.

Nsight Compute (`ncu`) sees only CUDA, so each multiply kernel's PTX is launched again through CuPy.
"""

import argparse
import csv
import json
import pickle
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clmatmul import Error
from clmatmul.cli.commands import explain, kernel
from clmatmul.cli.commands.kernel_forms import Live, Shown
from clmatmul.explain import kernels
from clmatmul.explain.findings import notes_on
from clmatmul.explain.trace.memory import Region
from clmatmul.own.samples import SAMPLES

_OWN, _TUTORIAL = "--size 2048 --kernel bench/faulty/", "--kernel templates/samples/faulty/"
_DOUBLE = "--set REAL=double --dtype float64"
GOOD = {
    **{
        x.name: f"--kernel templates/samples/{x.name}.cl --dtype {x.precision}" for x in SAMPLES[:8]
    },
    **{name: name for name in ("naive", "register", "tiled", "local", "volkov", "chien")},
    "image": "image --set image=2d --set layout=linear",
    "local, unaligned": "local --size 2049",
    "local, narrow": "local --set vector=1",
    "tiled, unrolled": "tiled --matched --set prefetch=2 --set unroll=6",
    "mma": "tensor --dtype float16 --set instruction=mma",
}
FAULTY = {
    "swapped": f"{_OWN}naive.cl --set SWAPPED=1",
    "swapped, wide group": f"{_OWN}naive.cl --set SWAPPED=1 --set X=32 --set Y=8",
    "swapped, float64": f"{_OWN}naive.cl --set SWAPPED=1 {_DOUBLE}",
    "swapped, unaligned": f"{_OWN}naive.cl --set SWAPPED=1 --size 1001",
    "unaligned": f"{_OWN}naive.cl --size 1001",
    "B by column": f"{_OWN}naive.cl --set B_BY_COLUMN=1 --trans NT",
    "sum in C": f"{_OWN}naive.cl --set SUM_IN_C=1",
    "groups of four": f"{_OWN}naive.cl --set X=2 --set Y=2 --size 1024",
    "tall group": f"{_OWN}naive.cl --set X=1 --set Y=64",
    "flat, swapped": f"{_OWN}flat.cl --set SWAPPED=1 --size 2000",
    "few groups": f"{_OWN}flat.cl --set EACH=64 --size 512",
    "runs of 4": f"{_OWN}runs.cl",
    "runs of 8": f"{_OWN}runs.cl --set RUN=8",
    "runs of vectors": f"{_OWN}runs.cl --set WIDTH=4",
    "not unrolled": f"{_OWN}runs.cl --set WIDTH=4 --set INTERLEAVED=1 --set UNROLLED=0",
    "private row": f"{_OWN}rows.cl --size 1024",
    "not aligned": f"{_OWN}squares.cl",
    "A turned": f"{_OWN}squares.cl --set A_TURNED=1",
    "B turned": f"{_OWN}squares.cl --set B_TURNED=1",
    "B turned, float64": f"{_OWN}squares.cl --set B_TURNED=1 {_DOUBLE}",
    "copy swapped": f"{_OWN}squares.cl --set COPY_SWAPPED=1",
    "slabs, runs of 8": f"{_OWN}slabs.cl",
    **{name: f"{_TUTORIAL}{name}.cl" for name in ("uncoalesced", "bank_conflict", "low_occupancy")},
}
# The words that its advice must have, and the kernel that follows it.
MENDED = {
    "swapped": ("Swap the two indices", f"{_OWN}naive.cl"),
    "tall group": ("along dimension 0", f"{_OWN}naive.cl --set X=64 --set Y=1"),
    "B by column": ("transposed copy", f"{_OWN}naive.cl --trans NT --launch "
                    "'gemm(m, n, k, a, transposed(b), c) global=(n, m) local=(X, Y)'"),
    "runs of 4": ("as one vector", f"{_OWN}runs.cl --set RUN=1 --set WIDTH=4"),
    "runs of vectors": ("Interleave", f"{_OWN}runs.cl --set WIDTH=4 --set INTERLEAVED=1"),
    "not unrolled": ("#pragma unroll", f"{_OWN}runs.cl --set WIDTH=4 --set INTERLEAVED=1"),
    "B turned": ("one element longer", f"{_OWN}squares.cl --set B_TURNED=1 --set PAD=1"),
    "not aligned": ("aligned(16)", f"{_OWN}squares.cl --set ALIGNMENT=16"),
    "slabs, runs of 8": ("Interleave", f"{_OWN}slabs.cl --set INTERLEAVED=1"),
    "low_occupancy": ("low occupancy", f"{_TUTORIAL}low_occupancy.cl --set DEPTH=256"),
}  # fmt: skip
COUNTERS = {
    **{f"l1tex__t_sectors_pipe_lsu_mem_global_op_{x}.sum": "sectors" for x in ("ld", "st")},
    "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum": "passes",
    "l1tex__t_sectors_pipe_tex_mem_texture.sum": "texels",
    "smsp__warps_issue_stalled_long_scoreboard.sum": "waves_waiting_for_loads",
    "smsp__warps_active.sum": "waves",
    "gpu__time_duration.sum": "nanoseconds",  # shows whether CUDA ran the same code
}


class Job(NamedTuple):
    ptx: str
    name: str
    grid: tuple[tuple[int, ...], ...]
    arguments: list[Region | bytes]


def chosen(command: str, live: Live) -> Shown:
    """A later --size replaces an earlier one."""
    parser = argparse.ArgumentParser()
    explain.add_flags(parser)
    words = shlex.split(command)
    words = words[2:] if words.count("--size") > 1 else words
    return kernel.choose(parser.parse_args(words), live.description, live)


def job_of(shown: Shown) -> Job:
    (launch,) = kernels.multiplies_of(shown.plan)
    arguments = list(kernels.arguments_of(launch, shown.plan, shown.problem))
    assert shown.live
    ptx = kernels.ptx_of(launch.source, shown.device, shown.live.session.programs)
    return Job(ptx, launch.source.kernel or "gemm", kernels.grid_of(launch), arguments)


def _for_cuda(ptx: str) -> str:
    """CUDA fills none of OpenCL's registers for the grid, and its images hold their samplers."""
    ptx = re.sub(r"%envreg([678])\b", lambda at: f"%nctaid.{'xyz'[int(at[1]) - 6]}", ptx)
    ptx = re.sub(r"%envreg[0-5]\b", "0", ptx.rstrip("\0")).replace(", texmode_independent", "")
    if ".shared .align" in ptx:  # OpenCL takes local memory's first byte, which shifts the arrays
        ptx = ptx.replace(".shared .align", ".shared .b8 first; .shared .align", 1)
        ptx = ptx.replace("ret;", "st.volatile.shared.u8 [first], 0; ret;")
    ptx = re.sub(r"\.global \.samplerref [^;]*;", "", ptx)
    ptx = re.sub(r"\.param (?:\.u64 \.ptr )?\.(?:texref|surfref)", ".param .u64", ptx)
    return re.sub(
        r"(tex\.\S+\s+\{[^}]*\}, )\[(\w+), (?:[\w$%]+, )?([^\]]*\];)",
        r"{ .reg .b64 handle; ld.param.u64 handle, [\2]; \1[handle, \3 }",
        ptx,
    )


def count(jobs: list[Job]) -> list[dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "jobs")).write_bytes(pickle.dumps([tuple(each) for each in jobs]))
        flags = ["--csv", "--print-units", "base", "--clock-control", "none"]
        flags += "--kernel-name", "regex:gemm$", "--metrics", ",".join(COUNTERS)
        command = ["ncu", *flags, sys.executable, "-m", "bench.counters", "--replay", str(path)]
        run = subprocess.run(command, capture_output=True, text=True, check=False, timeout=240)
    totals = [dict.fromkeys(COUNTERS.values(), 0.0) for _ in jobs]
    lines = list(csv.DictReader(line for line in run.stdout.splitlines() if line.startswith('"')))
    if run.returncode or len(lines) != len(jobs) * len(COUNTERS):
        raise Error(f"ncu did not count every kernel:\n{run.stdout[-2000:]}{run.stderr}")
    for line in lines:
        value = float(line["Metric Value"].replace(",", ""))
        totals[int(line["ID"])][COUNTERS[line["Metric Name"]]] += value
    return totals


def replay(path: Path) -> None:
    import cupy

    def on_card(each: Region | bytes) -> Any:
        if isinstance(each, bytes):  # CuPy passes a host array of one record by value
            return np.frombuffer(each, [("bytes", "u1", (len(each),))]).copy()
        if each.space != "image":
            return cupy.zeros(each.nbytes, np.uint8)
        texture, runtime = cupy.cuda.texture, cupy.cuda.runtime
        form = texture.ChannelFormatDescriptor(32, 32, 32, 32, runtime.cudaChannelFormatKindFloat)
        array = texture.CUDAarray(form, each.pitch // each.texel, each.nbytes // each.pitch)
        place = texture.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=array)
        return texture.TextureObject(place, texture.TextureDescriptor())

    for ptx, name, grid, arguments in pickle.loads(path.read_bytes()):
        (file := path.with_suffix(".ptx")).write_text(_for_cuda(ptx))
        module = cupy.cuda.function.Module()
        module.load_file(str(file))
        module.get_function(name)(*grid, tuple(map(on_card, arguments)))
        cupy.cuda.Device().synchronize()


def _explained(shown: Shown) -> dict[str, Any]:
    found = explain.explained(shown, shown.device.architecture)
    if not found.is_measured:
        raise Error(f"{shown.name} was not timed: {found.notes or found.trace.faults}")
    counts = found.trace.counts
    return {
        "sectors": counts.total("transactions", "global"),
        "passes": counts.total("transactions", "local"),
        "texels": counts.total("transactions", "image"),
        "least_seconds": found.least_seconds,
        "seconds": found.seconds,
        "overall_seconds": found.row.seconds,
        "bound": found.row.bound,
        "advice": [
            *dict.fromkeys(each.text for each in found.advice.values()),
            found.cause,
            *notes_on(found),
        ],
    }


def measure(spec: str) -> str:
    """As JSON."""
    live = Live(spec)
    if live.description.maker != "nvidia" or not shutil.which("ncu") or not find_spec("cupy"):
        raise Error("the counters need an NVIDIA GPU, ncu on the PATH, and CuPy")
    shown = {name: chosen(command, live) for name, command in (GOOD | FAULTY).items()}
    rows: dict[str, dict[str, Any]] = {
        name: {"is_faulty": name in FAULTY} | _explained(each) for name, each in shown.items()
    }
    for row, counted in zip(rows.values(), count(list(map(job_of, shown.values()))), strict=True):
        row["counted"] = counted
    for name, (words, command) in MENDED.items():
        is_advised = any(words in each for each in rows[name]["advice"])
        after = _explained(chosen(command, live))["overall_seconds"]
        rows[name]["mended"] = {"advice": words, "is_advised": is_advised, "seconds": after}
    facts = {"device": live.description.name, "driver": live.description.driver}
    return json.dumps({"format": 1, **facts, "kernels": rows}, indent=1) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="0")
    parser.add_argument("--replay", type=Path, help=argparse.SUPPRESS)
    if (flags := parser.parse_args()).replay:
        replay(flags.replay)
    else:
        print(measure(flags.device), end="")


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(f"counters: error: {error}")
