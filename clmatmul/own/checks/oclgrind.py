"""Runs kernels under Oclgrind, which only a new process can load, and reads what it says."""

import faulthandler
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from clmatmul.core.errors import Error

_NEXT_JOB, _DONE = "== next job", "== done"
_MAIN = f"import sys; sys.path[:] = sys.argv[3:]; from {__name__} import serve; serve()"
_DETAILS = r".+\n(?:\t.*\n)*"
_FAULT = re.compile(
    r"(?m)^(Invalid (read|write|memory)|\S+ data race|Work-group divergence|Work-item finished)"
    + _DETAILS
)
# It says this of a pointer that walks through all the rows of an array too, which is no fault.
_PAST_A_ROW = re.compile(r"(?m)^Index \(" + _DETAILS)


class Outcome(NamedTuple):
    log: str  # races, accesses out of bounds, misused calls, and the jobs' own failures
    counts: list[str]  # for each job that ended, the instructions that its kernels executed


class Finding(NamedTuple):
    what: str
    kernel: str
    places: list[str]  # FILE:LINE


def executable() -> str:
    if found := shutil.which("oclgrind"):
        return found
    ways = {"linux": "apt-get install oclgrind, or ", "darwin": "brew install oclgrind, or "}
    raise ValueError(
        "--inspect needs the simulator Oclgrind, and there is no `oclgrind` on PATH. To get it: "
        f"{ways.get(sys.platform, '')}see https://github.com/jrprice/Oclgrind"
    )


def simulate(
    jobs: Sequence[Callable[[Any], object]],
    flags: Sequence[str],
    seconds: float,
    *,
    stop_at_fault: bool = False,
) -> Outcome:
    """Calls each of `jobs`, which must pickle, with a queue. Ends after `seconds` in any case."""
    with tempfile.TemporaryDirectory(prefix="clmatmul-", ignore_cleanup_errors=True) as folder:
        given, log, out, err = (Path(folder, name) for name in ("jobs", "log", "out", "err"))
        given.write_bytes(pickle.dumps(jobs))
        log.touch()
        command = [
            executable(), "--data-races", "--inst-counts", *flags, "--log", str(log),
            sys.executable, "-c", _MAIN, str(given), str(seconds), *sys.path,
        ]  # fmt: skip
        settings = os.environ | {"PYOPENCL_NO_CACHE": "1", "LC_ALL": "C"}
        with out.open("wb") as stdout, err.open("wb") as stderr:
            try:
                child = subprocess.Popen(
                    command, env=settings, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr
                )
            except OSError as error:
                raise Error(f"could not start Oclgrind: {error}") from None
        end, status, has_fault = time.monotonic() + seconds, None, False
        try:
            while status is None and time.monotonic() < end and not has_fault:
                has_fault = stop_at_fault and bool(_FAULT.search(_tail(log)))
                with suppress(subprocess.TimeoutExpired):
                    status = child.wait(0.1)  # in which it also finishes that message
        finally:
            child.kill()
            child.wait()
        if status is None or time.monotonic() >= end:
            failure = "" if has_fault else "\nit ran out of time"
        else:
            failure = f"\nexit {status}: {_text(err)}" if status else ""
        counts = [part for part in _text(out).split(_NEXT_JOB)[1:] if _DONE in part]
        return Outcome(_text(log) + failure, counts)


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 2**20))
        return file.read().decode(errors="replace")


def complaints(log: str) -> str:
    """All that the simulator said, but for its false alarms."""
    return _PAST_A_ROW.sub("", log).strip()


def findings(log: str) -> list[Finding]:
    """The kernels' faults, without the simulator's own troubles."""
    found = []
    for entry in (match[0] for match in _FAULT.finditer(log)):
        what = re.sub(r" address 0x\w+", "", entry.partition("\n")[0]).replace(" at ", " in ")
        kernel = re.findall(r"Kernel: +(\w+)", entry)
        places = re.findall(r"At line (\d+) \(column \d+\) of (.*):$", entry, re.MULTILINE)
        unique = dict.fromkeys(f"{file}:{line}" for line, file in places)
        found.append(Finding(what, "".join(kernel[:1]), list(unique)))
    return found


def serve() -> None:
    import pyopencl as cl

    jobs, seconds = sys.argv[1:3]
    faulthandler.dump_traceback_later(float(seconds) + 1, exit=True)  # even if the parent is gone
    if not (found := [each for each in cl.get_platforms() if "oclgrind" in each.name.lower()]):
        sys.exit("pyopencl does not see it: register its library as an OpenCL driver (ICD)")
    context = cl.Context(found[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    for job in pickle.loads(Path(jobs).read_bytes()):
        print(_NEXT_JOB, flush=True)
        job(queue)
        queue.finish()
        print(_DONE, flush=True)
