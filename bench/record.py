"""Regenerates and checks one device's files in bench/results, which fill the docs' tables.

The file `scorecard` goes into the package instead, as the device's reference.
"""

import argparse
import contextlib
import io
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench import against_numpy, counters, emulation, library
from clmatmul import Error, cli
from clmatmul.cli.saving.output import file_name_part
from clmatmul.cli.shell.console import BY_SIGNAL, Exit, complain, note, warn
from clmatmul.core.ceilings import Key, ceilings_of
from clmatmul.devices.architecture import GENERIC, VARIABLE
from clmatmul.devices.discovery import select_devices
from clmatmul.devices.query import describe
from clmatmul.results import Results, labels, load, references
from clmatmul.results.comparison.changes import RegressionCheck
from clmatmul.results.labels import short_name
from clmatmul.results.runs import is_unfinished, runs_of
from clmatmul.store.files import write_atomically

RESULTS = Path("bench/results")
EXTRAS = Path("bench/extras")  # measurements that are not in the format of a results file
_AUTO = "bench --time-limit 0 --strategy auto"
_TENSOR = "bench --time-limit 0 --strategy tensor"
_EMULATED = "bench --time-limit 0 --strategy emulated"
_TENSOR_TYPES = "--dtype float16,bfloat16,tf32,float64"
_WEIGHTS = "bench --time-limit 0 --dtype float16 --weights"
_PRESETS = "bench --strategy volkov,chien"


def _sizes(n: int, k: int, *rows: int) -> str:
    return ",".join(f"{m}x{n}x{k}" for m in rows)


ANY_DEVICE = {
    "default": "bench",
    "limits": "limits",
    "again": "bench",
    "matched": "bench --strategy register,tiled,local,image --matched",
    "images": "bench --strategy image --set image=2d,buffer --set layout=linear,tiled",
    "layouts": "bench --strategy local --set layout=linear,tiled",
    "vectors": "bench --strategy local --set vector=1,2,4",
    "samples": "bench --samples --dtype float32,float16",
    "presets": f"{_PRESETS} --set unroll=1,4,16",
}
GPU = {
    "large": f"{_AUTO} --size 4096,8192 --peer vendor,clblast",
    "tensor": f"{_TENSOR} {_TENSOR_TYPES} --size 4096,8192,3125,4882,6102",
    "transposes": f"{_TENSOR} {_TENSOR_TYPES} --size 4096 --trans NN,NT,TN,TT",
    "beta": f"{_TENSOR} {_TENSOR_TYPES} --size 4096 --alpha 2 --beta 0.5",
    "complex": f"{_AUTO} --dtype complex64,complex128 --size 4096,3125",
    "eight-bit": f"{_TENSOR} --dtype int8,float8_e4m3,float8_e5m2 --size 8192 --trans NT,NN",
    "emulated": f"{_EMULATED} --dtype float32,float64,complex64,complex128 "
    "--size 1024,2048,4096,8192",
    "magma": f"{_AUTO} --suite magma --dtype float32,float64",
    "shapes": f"{_AUTO} --suite shapes --dtype float32,float16",
    "llm": f"{_AUTO} --suite llm --dtype float32,float16",
    "other-shapes": f"{_AUTO} --shapes bench/other-shapes.csv --dtype float32,float16",
    "ragged-shapes": f"{_AUTO} --shapes bench/ragged-shapes.csv --dtype float16",
    "weights": f"{_WEIGHTS} q4_0 --size {_sizes(28672, 8192, 1, 8, 16, 48, 512, 4096)},"
    f"{_sizes(8192, 8192, 1, 8, 16, 48)}",
    "formats": f"{_WEIGHTS} q8_0,q4_k,q6_k,mxfp4 --size {_sizes(28672, 8192, 1, 8, 48, 512)}",
    "portable": f"{_WEIGHTS} q4_0 --size {_sizes(28672, 8192, 1)} --strategy decode",
}
NVIDIA = {
    "mma": f"{_TENSOR} --dtype float16 --size 4096,8192 --set instruction=mma",
    "emulated-mma": f"{_EMULATED} --dtype float32,float64 --size 4096,8192 --set instruction=mma",
    "capped": f"{_PRESETS} --build-options=-cl-nv-maxrregcount=48",
    "occupancy": "bench --strategy tiled --matched --set prefetch=2 --set unroll=3,6",
}
CPU = {
    "sweep": f"{_AUTO} --size 512,767,1024,1281,1536,1793,2048 --dtype float32,float64",
    "complex": f"{_AUTO} --dtype complex64,complex128 --size 1024",
    "magma": f"{_AUTO} --size 1024:2500:x1.25 --dtype float64",
}
CPU_WEIGHTS = "bench --weights q4_0,q8_0,q4_k,q6_k,mxfp4,float16 --size 1x14336x4096"

MAX_PERCENT_SLOWER = 5  # a row of `again`, against `default`
MAX_CEILING_CHANGE = 0.03  # a ceiling of `default`, against `limits`
MIN_SHARES_OF_THEORY = {
    Key("fma", "float32"): 0.93,
    Key("l1"): 0.95,
    Key("dram"): 0.88,
    **{Key("local", f"width {width} distinct"): 0.95 for width in (1, 2, 4)},
}


def _run(command: str, device: str, path: Path) -> int:
    return cli.main([*shlex.split(command), "--device", device, "-o", str(path)])


def _record_reference(device: str, path: Path) -> int:
    """A run that has a fault, or that was stopped, does not replace the shipped file."""
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, path.name)
        if status := _run("scorecard", device, draft):
            complain(f"{path.name} is not changed, since the scorecard did not end well")
        else:
            write_atomically(path, draft.read_bytes())
            note(f"saved {path}")
    return status


def _record_first_run(device: str, path: Path) -> int:
    """Taken for an unknown GPU, with the search's parameters and then with the guessed ones."""
    with tempfile.TemporaryDirectory() as cache:
        variables = os.environ | {"CLMATMUL_CACHE": cache, VARIABLE: GENERIC}
        command = [sys.executable, "-m", "clmatmul", "bench", "--device", device, "--peer", "none"]
        runs = ["-o", str(path)], ["--guessed", "-o", str(path.with_stem("guessed"))]
        return max(subprocess.call(command + each, env=variables) for each in runs)


def recipes(spec: str) -> tuple[Path, dict[str, Callable[[], int | None]]]:
    """The device's folder, and for each of its files a function that may return an exit status."""
    live = select_devices(spec)[0]
    device = describe(live)
    name, nvidia = file_name_part(device.name), device.maker == "nvidia"
    (RESULTS / name).mkdir(parents=True, exist_ok=True)
    commands = ANY_DEVICE | (GPU if device.kind == "gpu" else CPU) | (NVIDIA if nvidia else {})
    found: dict[str, Callable[[], int | None]] = {
        key: partial(_run, command, spec, RESULTS / name / f"{key}.json")
        for key, command in commands.items()
    }
    reference = references.FOLDER / f"{file_name_part(short_name(vars(device)))}.json"
    found["scorecard"] = partial(_record_reference, spec, reference)
    (EXTRAS / name).mkdir(parents=True, exist_ok=True)
    if device.kind == "cpu":
        found["numpy"] = partial(against_numpy.run, live, EXTRAS / name / "numpy.json")
        found["weights"] = partial(_run, CPU_WEIGHTS, spec, EXTRAS / name / "weights.json")
    if device.kind == "gpu":
        found["first-run"] = partial(_record_first_run, spec, EXTRAS / name / "first-run.json")
    if nvidia:
        found["library"] = partial(library.run, live, EXTRAS / name / "library.json")
        found["emulation"] = partial(emulation.run, live, EXTRAS / name / "emulation.json")
        counted = EXTRAS / name / "counters.json"
        found["counters"] = lambda: write_atomically(counted, counters.measure(spec))
    return RESULTS / name, found


def check(folder: Path) -> Exit:
    """Says on stderr why these files are not fit to publish, and which checks lacked a file."""
    files = {path.stem: load(path) for path in sorted(folder.glob("*.json"))}
    faults = [fault for name, results in files.items() for fault in _bad_rows(name, results)]
    for names, find_faults in (
        (("default", "again"), _slower_rows),
        (("limits",), _ceilings_far_from_theory),
        (("limits", "default"), _changed_ceilings),
    ):
        if missing := [f"{name}.json" for name in names if name not in files]:
            warn(f"{folder}: a check was left out, for lack of {' and '.join(missing)}")
        else:
            faults += find_faults(*(files[name] for name in names))
    for fault in faults:
        complain(f"{folder}: {fault}")
    return Exit.FAILED if faults else Exit.OK


def _bad_rows(name: str, results: Results) -> Iterator[str]:
    if any(map(is_unfinished, results.devices)):
        yield f"{name}.json is unfinished"
    for row in results.rows:
        if row.status not in ("ok", "skipped"):
            what = f"{labels.name(row)}, {labels.problem(row)}"
            yield f"{name}.json: {what}: {row.status}: {row.reason}"


def _slower_rows(first: Results, second: Results) -> list[str]:
    runs = runs_of([("default.json", first), ("again.json", second)])
    try:
        return list(RegressionCheck(runs, MAX_PERCENT_SLOWER).regressions())
    except ValueError as error:
        return [f"again.json cannot be compared with default.json: {error}"]


def _ceilings_far_from_theory(limits: Results) -> Iterator[str]:
    ceilings = ceilings_of(limits.devices[0])
    for key, least in MIN_SHARES_OF_THEORY.items():
        ceiling = ceilings.get(key)
        if not ceiling or not ceiling.measured:
            yield f"limits.json: {key} was not measured"
        elif not ceiling.theory:
            warn(f"{key} is not checked against theory, which is not known for this device")
        elif not least <= (share := ceiling.measured / ceiling.theory) <= 1:
            yield f"limits.json: {key} is {share:.1%} of theory, not {least:.0%} to 100%"


def _changed_ceilings(limits: Results, bench: Results) -> Iterator[str]:
    expected, found = (ceilings_of(results.devices[0]) for results in (limits, bench))
    if not found:
        yield "default.json has no ceilings"
    for key, ceiling in found.items():
        before = expected[key].measured if key in expected else None
        if before and ceiling.measured:
            if abs(change := ceiling.measured / before - 1) > MAX_CEILING_CHANGE:
                yield f"default.json: {key} differs by {change:+.1%} from limits.json"
        elif before or ceiling.measured or key not in expected:
            yield f"{key} was not measured in both default.json and limits.json"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the files to make (default: all)")
    parser.add_argument("--device", default="0")
    flags = parser.parse_args()
    statuses = []
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CLMATMUL_CACHE"] = cache  # so that no tuning of one's own counts
        try:
            folder, known = recipes(flags.device)
            if unknown := set(flags.names) - known.keys():
                raise ValueError(f"no results are named {unknown}; there are {', '.join(known)}")
            for name in flags.names or known:
                start = time.perf_counter()
                with contextlib.redirect_stdout(io.StringIO()):
                    statuses.append(known[name]() or 0)
                print(f"{name}: exit {statuses[-1]} after {time.perf_counter() - start:.0f} s")
                if statuses[-1] > BY_SIGNAL:
                    return statuses[-1]
            statuses.append(check(folder))
        except (Error, ValueError) as mistake:
            parser.error(str(mistake))
    return max(statuses)


if __name__ == "__main__":
    sys.exit(main())
