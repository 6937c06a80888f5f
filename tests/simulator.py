"""Runs the tests' kernels under Oclgrind, with every check that it has."""

import re

from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.own.checks import oclgrind
from clmatmul.strategies.base import Traffic

_LOAD = re.compile(r"load (local|global|constant) \((\d+) bytes")
# Mangled: vload4(size_t, const global float *) is _Z6vload4mPU3AS1Kf.
_VECTOR_LOAD = re.compile(r"(\d+) - call _Z\d+vloada?(?:_half)?(\d*)\wPU3AS([123])[VK]*(Dh|\w)")
_MANGLED_BYTES = {"Dh": 2, "f": 4, "d": 8} | dict(
    zip("chastijlm", map(int, "111224488"), strict=True)
)


def simulate(jobs, max_work_group=4096, local_bytes=512 << 10):
    """Calls each of `jobs`, which must pickle, with a queue."""
    flags = ["--uniform-writes", "--check-api", "--num-threads", "1"]
    flags += ["--max-wgsize", str(max_work_group), "--local-mem-size", str(local_bytes)]
    return oclgrind.simulate(jobs, flags, seconds=1200)


def loads(counts: str, kernel: str, texel_bytes: int) -> Traffic:
    """In the launches of `kernel`."""
    parts = counts.split("Instructions executed for kernel ")
    text = "".join(part for part in parts if part.startswith(f"'{kernel}'"))
    found = [(space == "local", int(size)) for space, size in _LOAD.findall(text)]
    for calls, width, space, element in _VECTOR_LOAD.findall(text):
        found.append((space == "3", int(calls) * int(width or 1) * _MANGLED_BYTES[element]))
    return Traffic(
        local=sum(size for is_local, size in found if is_local),
        texture=texel_bytes * sum(map(int, re.findall(r"(\d+) - call \w*read_image", text))),
        cached=sum(size for is_local, size in found if not is_local),
    )


def multiply_loads(counts):
    """Bytes loaded from local memory, texels read, and bytes loaded from global memory."""
    return tuple(loads(counts, "gemm", texel_bytes=1))


def run_probes(queue):
    stopwatch = Stopwatch(queue)
    stopwatch.run(start=list, prepare=list, cold=True)
    _, hold = stopwatch._kernels  # which it would give no rounds here
    hold(4)
