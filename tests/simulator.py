"""Runs the tests' kernels under Oclgrind, with every check that it has."""

from clmatmul.measure.stopwatch import Stopwatch
from clmatmul.own.checks import oclgrind


def simulate(jobs, max_work_group=4096, local_bytes=512 << 10):
    """Calls each of `jobs`, which must pickle, with a queue."""
    flags = ["--uniform-writes", "--check-api", "--num-threads", "1"]
    flags += ["--max-wgsize", str(max_work_group), "--local-mem-size", str(local_bytes)]
    return oclgrind.simulate(jobs, flags, seconds=1200)


def multiply_loads(counts):
    """Bytes loaded from local memory, texels read, and bytes loaded from global memory."""
    return tuple(oclgrind.loads(counts, "gemm", texel_bytes=1))


def run_probes(queue):
    stopwatch = Stopwatch(queue)
    stopwatch.run(start=list, prepare=list, cold=True)
    _, hold = stopwatch._kernels  # which it would give no rounds here
    hold(4)
