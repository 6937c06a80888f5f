"""Sets the traffic models of `local` and `tiled` against an NVIDIA GPU's hardware counters.

Nsight Compute (`ncu`) sees only CUDA, so each multiply kernel's PTX is launched again through CuPy.
"""

import argparse
import csv
import json
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from clmatmul import Error
from clmatmul.core.problem import Problem
from clmatmul.devices.discovery import select_devices
from clmatmul.devices.query import describe
from clmatmul.plan.plans import plan_product, traffic
from clmatmul.runtime.build import programs_for
from clmatmul.strategies import STRATEGIES

PROBLEM = Problem(4096, 4096, 4096)
WAVE_LOAD = 32 * 16  # these kernels load 16 bytes for each work-item of a wave
# What each counter counts, and the bytes in one count.
COUNTERS = {
    "smsp__inst_executed_op_shared_ld.sum": ("requested_local", WAVE_LOAD),
    "smsp__inst_executed_op_global_ld.sum": ("requested_global", WAVE_LOAD),
    "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum": ("moved_local", 128),
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": ("moved_l1", 32),
    "lts__t_sectors_srcunit_tex_op_read.sum": ("moved_l2", 32),
    "dram__bytes.sum": ("moved_dram", 1),
}


def compare(device: cl.Device, name: str, folder: Path) -> dict[str, Any]:
    """All figures are bytes."""
    strategy = STRATEGIES[name].configure(describe(device), PROBLEM.precision, {})
    plan = plan_product(strategy, PROBLEM.product)
    multiplies = [launch for launch in plan.launches if launch.product]
    programs = programs_for(cl.Context([device]), device)
    ptx = programs.get(multiplies[0].source).binaries[0].decode().rstrip("\0")
    # These registers hold OpenCL's offsets of the grid, which CUDA does not set.
    (folder / "gemm.ptx").write_text(re.sub(r"%envreg\d+", "0", ptx))
    sizes = {view.memory: view.nbytes for view in PROBLEM.views} | plan.scratch_sizes
    launches = [
        (each.groups, each.work_items, [(x.memory, x.to_bytes()) for x in each.views.values()])
        for each in multiplies
    ]
    (folder / "job").write_bytes(pickle.dumps((sizes, launches)))
    model = traffic(strategy, plan)
    return {
        "strategy": name,
        "params": strategy.params,
        "model_local": model.local,
        "model_global": model.cached,
        "compulsory": PROBLEM.compulsory_bytes,
        **count(folder),
    }


def count(folder: Path) -> dict[str, int]:
    flags = ["--csv", "--print-units", "base", "--clock-control", "none", "--kernel-name", "gemm"]
    replay = [sys.executable, "-m", "bench.counters", "--replay", str(folder)]
    command = ["ncu", *flags, "--metrics", ",".join(COUNTERS), *replay]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    lines = list(csv.DictReader(line for line in run.stdout.splitlines() if line.startswith('"')))
    if run.returncode or not lines:
        raise Error(f"ncu counted nothing:\n{run.stdout}{run.stderr}")
    totals = {name: 0 for name, _ in COUNTERS.values()}
    for line in lines:
        name, size = COUNTERS[line["Metric Name"]]
        totals[name] += round(float(line["Metric Value"].replace(",", ""))) * size
    return totals


def replay(folder: Path) -> None:
    import cupy

    sizes, launches = pickle.loads((folder / "job").read_bytes())
    kernel = cupy.RawModule(path=str(folder / "gemm.ptx")).get_function("gemm")
    draw = np.random.default_rng(0).random
    memory = {name: cupy.asarray(draw(size // 4, np.float32)) for name, size in sizes.items()}
    for groups, work_items, views in launches:
        arguments: list[Any] = []
        for name, strides in views:  # CuPy passes a host array of one record by value
            arguments += memory[name], np.frombuffer(strides, [("view", "u1", len(strides))]).copy()
        kernel((groups,), (work_items,), (*arguments, np.float32(1), np.float32(0)))
    cupy.cuda.Device().synchronize()


def measure(device: cl.Device) -> str:
    """As JSON."""
    description = describe(device)
    if description.maker != "nvidia" or not shutil.which("ncu") or not find_spec("cupy"):
        raise Error("the counters need an NVIDIA GPU, ncu on the PATH, and CuPy")
    with tempfile.TemporaryDirectory() as name:
        rows = [compare(device, strategy, Path(name)) for strategy in ("local", "tiled")]
    facts = {"device": description.name, "driver": description.driver, "size": PROBLEM.m}
    return json.dumps({"format": 1, **facts, "rows": rows}, indent=1) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replay", type=Path, help=argparse.SUPPRESS)
    if folder := parser.parse_args().replay:
        replay(folder)
    else:
        print(measure(select_devices(0)[0]), end="")


if __name__ == "__main__":
    try:
        main()
    except Error as error:
        sys.exit(f"counters: error: {error}")
