"""For a worker process to import."""

import os
import signal
import time
from pathlib import Path

from clmatmul.core.errors import Unsuitable


def device_name(queue):
    print("a driver's chatter", flush=True)
    return queue.device.name


def stdin_is_nothing(queue):
    return os.path.samestat(os.fstat(0), Path(os.devnull).stat())


def process_group(queue):
    return os.getpgrp()


def refuse(queue):
    raise Unsuitable("not here")


def break_down(queue):
    raise KeyError("a bug")


def crash(queue):
    os.kill(os.getpid(), signal.SIGKILL)


def linger(queue, pipe=os.devnull):
    with Path(pipe).open("wb", buffering=0) as held:
        held.write(b"busy")
        time.sleep(120)
