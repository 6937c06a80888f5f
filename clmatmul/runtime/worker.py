"""A process with its own context on a device, for kernels that might hang or crash."""

import ctypes
import os
import pickle
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from queue import SimpleQueue
from typing import Any, BinaryIO, NoReturn, TypeVar

import pyopencl as cl

from clmatmul.core.errors import Error
from clmatmul.devices.queues import new_queue

Result = TypeVar("Result")

START_SECONDS = 120
_WINDOWS_FAULTS = 0xC0000000  # exit statuses from here up; 0xc0000005 is a stray access
_NO_CRASH_DIALOGS = 3  # for Windows' SetErrorMode

# Not `-m`, which would let files in the working directory shadow modules.
_MAIN = f"""
import sys
sys.path[:] = sys.argv[3:]
from {__name__} import serve
serve(int(sys.argv[1]), int(sys.argv[2]))
"""


class WorkerLost(Error):
    """The process crashed or ran out of time, and is gone."""


class NoWorker(Error):
    """The process could not start, which is no kernel's fault."""


class Worker(AbstractContextManager["Worker"]):
    """Its process starts when it is needed, and again after a loss or `close`.

    Use it from one thread at a time, and close it.
    """

    def __init__(self, device: cl.Device) -> None:
        platform = device.platform
        self._place = cl.get_platforms().index(platform), platform.get_devices().index(device)
        self._process: subprocess.Popen[bytes] | None = None
        self._is_killed = False

    def start(self) -> bool:
        """Waits until it has its context. Returns whether the process is a new one."""
        if self.is_alive:
            return False
        self.close()
        try:
            self._log = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
            # Not multiprocessing, which would import the caller's main module again.
            self._process = subprocess.Popen(
                [sys.executable, "-c", _MAIN, *map(str, (*self._place, *sys.path))],
                start_new_session=True,  # Ctrl-C must not look like a crash
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # the same, for Windows
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
            )
            if self._is_killed:
                self._process.kill()
            self._ask(START_SECONDS, bool)  # any answer comes after the context is made
        except (WorkerLost, OSError) as error:
            raise NoWorker(f"cannot start a worker: {error}") from None
        return True

    def call(self, seconds: float, function: Callable[..., Result], *arguments: Any) -> Result:
        """`function(queue, *arguments)`, all of which must pickle. Its failure is an `Error`."""
        self.start()
        return self._ask(seconds, function, *arguments)

    @contextmanager
    def replaced_on_error(self, *harmless: type[Error]) -> Iterator[None]:
        """A kernel that went wrong may have spoilt its context, or anything else in its process."""
        try:
            yield
        except Error as error:
            if not isinstance(error, harmless):
                self.close()
            raise

    def _ask(self, seconds: float, function: Callable[..., Result], *arguments: Any) -> Result:
        process, late = self._process, threading.Event()
        assert process and process.stdin and process.stdout

        def expire() -> None:
            late.set()
            process.kill()

        timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), expire)
        timer.daemon = True
        timer.start()
        try:
            pickle.dump(pickle.dumps((function, arguments)), process.stdin)
            process.stdin.flush()
            result, error = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status = process.wait()  # at worst until the timer fires
            if late.is_set():
                raise WorkerLost(f"it took more than {seconds:g} s") from None
            raise WorkerLost(f"its process crashed: {self._last_words(status)}") from None
        finally:
            timer.cancel()
        if error:
            raise error
        return result  # type: ignore[no-any-return]

    def take_output(self, most: int) -> str:
        """The start of what it has printed since the last time. Ask after a call."""
        self._log.seek(0)
        text = self._log.read(most).decode(errors="replace")
        self._log.seek(0)
        self._log.truncate()
        return text

    def _last_words(self, status: int) -> str:
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().rpartition("\n")[2]
        if status < 0:
            return f"signal {-status}"
        if status >= _WINDOWS_FAULTS:
            return f"exception {status:#x}"
        return last_line or f"exit status {status}"

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def kill(self) -> None:
        """For good, from any thread. A call in progress fails, and so does every later one."""
        self._is_killed = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.kill()
            with suppress(OSError), process, self._log:  # closes the pipes and waits
                pass

    def __exit__(self, *_: object) -> None:
        self.close()


def serve(platform: int, device: int) -> NoReturn:
    requests: SimpleQueue[bytes] = SimpleQueue()
    pipe, answers = _take_pipes()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    if sys.platform == "win32":  # a dialog would make a crash look like a hang
        ctypes.windll.kernel32.SetErrorMode(_NO_CRASH_DIALOGS)
    queue = new_queue(cl.get_platforms()[platform].get_devices()[device], profiling=True)
    while True:
        function, arguments = pickle.loads(requests.get())
        answer: tuple[Any, Error | None]
        try:
            answer = function(queue, *arguments), None
        except Error as error:
            answer = None, error
        except (cl.Error, MemoryError) as error:
            answer = None, Error(f"the OpenCL driver failed: {error}")
        pickle.dump(answer, answers)
        answers.flush()


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Moves them out of the reach of libraries."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # On Windows, a library that looks at stdin as it loads waits for any read in progress.
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.close(nothing)
    os.dup2(2, 1)  # drivers print, which would garble the answers
    return pipes


def _listen(pipe: BinaryIO, requests: SimpleQueue[bytes]) -> NoReturn:
    """Ends the process when its parent goes, even in the middle of a kernel that never would."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(0)
