"""Regenerates one device's files in bench/results, from which bench/publish.py fills the docs."""

import argparse
import contextlib
import io
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from bench import counters, library
from clmatmul import Error, cli
from clmatmul.cli.console import Exit
from clmatmul.cli.output import file_name_part
from clmatmul.hardware.discovery import select_devices
from clmatmul.hardware.query import describe
from clmatmul.storage import write_atomically

RESULTS = Path("bench/results")
EXTRAS = RESULTS / "extras"  # measurements that are not in the format of a results file
_AUTO = "bench --time-limit 0 --strategy auto"
_TENSOR = "bench --time-limit 0 --strategy tensor"
_TENSOR_TYPES = "--dtype float16,bfloat16,tf32,float64"
_PRESETS = "bench --strategy volkov,chien"

ANY_DEVICE = {
    "default": "bench",
    "limits": "limits",
    "again": "bench",
    "matched": "bench --strategy register,tiled,local,image --matched",
    "images": "bench --strategy image --set image=2d,buffer --set layout=linear,tiled",
    "layouts": "bench --strategy local --set layout=linear,tiled",
    "vectors": "bench --strategy local --set vector=1,2,4",
    "presets": f"{_PRESETS} --set unroll=1,4,16",
}
GPU = {
    "large": f"{_AUTO} --size 4096,8192 --peer vendor,clblast",
    "tensor": f"{_TENSOR} {_TENSOR_TYPES} --size 4096,8192,3125,4882,6102",
    "transposes": f"{_TENSOR} {_TENSOR_TYPES} --size 4096 --trans NN,NT,TN,TT",
    "beta": f"{_TENSOR} {_TENSOR_TYPES} --size 4096 --alpha 2 --beta 0.5",
    "magma": f"{_AUTO} --suite magma --dtype float32,float64",
    "shapes": f"{_AUTO} --suite shapes --dtype float32,float16",
    "llm": f"{_AUTO} --suite llm --dtype float32,float16",
    "other-shapes": f"{_AUTO} --shapes bench/other-shapes.csv --dtype float32,float16",
}
NVIDIA = {
    "mma": f"{_TENSOR} --dtype float16 --size 4096,8192 --set instruction=mma",
    "capped": f"{_PRESETS} --build-options=-cl-nv-maxrregcount=48",
}
CPU = {
    "sweep": f"{_AUTO} --size 512,767,1024,1281,1536,1793,2048 --dtype float32,float64",
    "magma": f"{_AUTO} --size 1024:2500:x1.25 --dtype float64",
}


def _run(command: str, device: str, path: Path) -> int:
    return cli.main([*shlex.split(command), "--device", device, "-o", str(path)])


def recipes(spec: str) -> dict[str, Callable[[], int | None]]:
    """Each makes one file for the device, and may return an exit status."""
    live = select_devices(spec)[0]
    device = describe(live)
    name, nvidia = file_name_part(device.name), device.maker == "nvidia"
    for folder in RESULTS / name, EXTRAS:
        folder.mkdir(parents=True, exist_ok=True)
    commands = ANY_DEVICE | (GPU if device.kind == "gpu" else CPU) | (NVIDIA if nvidia else {})
    found: dict[str, Callable[[], int | None]] = {
        key: partial(_run, command, spec, RESULTS / name / f"{key}.json")
        for key, command in commands.items()
    }
    if nvidia:
        found["library"] = partial(library.run, live, EXTRAS / f"{name}-library.json")
        counted = EXTRAS / f"{name}-counters.json"
        found["counters"] = lambda: write_atomically(counted, counters.measure(live))
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the files to make (default: all)")
    parser.add_argument("--device", default="0")
    flags = parser.parse_args()
    statuses = []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CLMATMUL_CACHE"] = cache  # so that no tuning of one's own counts
        try:
            known = recipes(flags.device)
            if unknown := set(flags.names) - known.keys():
                raise ValueError(f"no results are named {unknown}; there are {', '.join(known)}")
            for name in flags.names or known:
                start = time.perf_counter()
                with contextlib.redirect_stdout(io.StringIO()):
                    statuses.append(known[name]() or 0)
                print(f"{name}: exit {statuses[-1]} after {time.perf_counter() - start:.0f} s")
                if statuses[-1] == Exit.INTERRUPTED:
                    break
        except (Error, ValueError) as mistake:
            parser.error(str(mistake))
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main())
