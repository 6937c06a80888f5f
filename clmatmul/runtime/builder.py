"""Builds programs side by side, ahead of their use."""

from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait

import pyopencl as cl

from clmatmul.compile.render import Source
from clmatmul.runtime.build import Programs


class Builder:
    def __init__(self, programs: Programs) -> None:
        self._programs = programs
        self._builds: list[Future[cl.Program]] = []
        is_simulated = programs.description.kind == "simulator"
        self.threads = ThreadPoolExecutor(1 if is_simulated else None)  # two crash Oclgrind

    def start(self, sources: Iterable[Source]) -> None:
        """A failure shows when the program is asked for."""
        self._builds += [self.threads.submit(self._programs.get, each) for each in sources]

    def finish(self) -> None:
        """Before timing, since a compiler at work would slow the host's processor."""
        wait(self._builds)
        self._builds.clear()

    def close(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
