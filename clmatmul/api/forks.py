"""A driver's threads do not survive a fork, so a child that used it would wait for ever."""

import os
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

from clmatmul.core.errors import Error
from clmatmul.runtime.scratch import is_done

ANSWER_SECONDS = 5
_FORKED_WITHOUT_EXEC = 0x40  # among the flags in Linux's /proc/self/stat
_ADVICE = (
    "this process was forked from one that had used OpenCL, which does not survive a fork; "
    'start it with multiprocessing.get_context("spawn")'
)

_user: int | None = None  # the first process that called; a forked child inherits it
_process = os.getpid()  # asking at every call would take a twentieth of a short one's time
_is_in_doubt = False
_stuck: list[object] = []  # releasing what a dead driver holds may block


def _note_fork() -> None:
    global _process  # noqa: PLW0603
    _process = os.getpid()


if hasattr(os, "register_at_fork"):  # Windows has no fork
    os.register_at_fork(after_in_child=_note_fork)


def claim_driver() -> bool:
    """Call it before using OpenCL. If it returns True, call `require_answer` too."""
    global _user, _is_in_doubt  # noqa: PLW0603
    if _user != _process:
        if _user is not None:
            raise Error(_ADVICE)
        # The parent may have used pyopencl without us, and only a trial can tell.
        _is_in_doubt = _was_forked()
        _user = _process
    return _is_in_doubt


def require_answer(queue: cl.CommandQueue) -> None:
    """Gives the driver a small job, on another queue, since the caller's may be held back."""
    global _is_in_doubt  # noqa: PLW0603
    if _stuck:
        raise Error(_ADVICE)
    own = cl.CommandQueue(queue.context, queue.device)
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
    event = cl.enqueue_fill_buffer(own, buffer, np.zeros(1, np.uint32), 0, 4)
    own.flush()
    deadline = time.monotonic() + ANSWER_SECONDS
    while not is_done(event):
        if time.monotonic() > deadline:
            _stuck.extend((own, buffer, event))
            raise Error(_ADVICE)
        time.sleep(0.001)
    _is_in_doubt = False


def likely_cause() -> str:
    """To follow a driver's failure. Some drivers fail in a forked child rather than hang."""
    return f"; the likely cause: {_ADVICE}" if _is_in_doubt else ""


def _was_forked() -> bool:
    try:
        fields = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return False
    return bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)
