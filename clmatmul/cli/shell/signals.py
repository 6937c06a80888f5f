"""Every signal that asks a command to stop acts as Ctrl-C, and none of them cuts a save short."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
    if hasattr(signal, name)  # Windows has no SIGHUP, and only Windows has SIGBREAK
]
# A closing terminal or a scheduler sends several signals at once, which are one request.
GRACE_SECONDS = 2.0


@dataclass
class Stop:
    """What a command has been asked, as its signal handler."""

    number: int | None = None  # of the first signal
    raised_at: float | None = None
    postponing: bool = False

    def __call__(self, number: int, _frame: object) -> None:
        self.number = self.number or number
        recent = self.raised_at is not None and time.monotonic() < self.raised_at + GRACE_SECONDS
        if not (self.postponing or recent):
            self.interrupt()

    def interrupt(self) -> None:
        self.raised_at = time.monotonic()
        raise KeyboardInterrupt


_stop = Stop()


@contextmanager
def stopping_on_signals() -> Iterator[Stop]:
    global _stop  # noqa: PLW0603 (signals are the whole process's)
    _stop, earlier = Stop(), {}
    try:
        if threading.current_thread() is threading.main_thread():  # no other can have handlers
            for number in STOP_SIGNALS:
                # `nohup` has the signal ignored, and a program that calls us may handle it.
                if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                    earlier[number] = signal.signal(number, _stop)
        yield _stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        _stop = Stop()


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A first signal inside takes effect at the end. Any other is dropped."""
    outer, _stop.postponing = _stop.postponing, True
    try:
        yield
    finally:
        _stop.postponing = outer
    if _stop.number and _stop.raised_at is None and not outer:
        _stop.interrupt()
