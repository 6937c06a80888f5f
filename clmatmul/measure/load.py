"""Keeps a device at work without pause, and counts what it gets done on the host's clock."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import cycle, repeat
from typing import NamedTuple

from clmatmul.core.dtypes import DType
from clmatmul.vendors.recording import Window

AFTERWARDS = "after the sustained run, "  # before the reason of a wrong result
RAMP_SHARE = 1 / 3  # of a run is left out, while the clocks and the power settle
_BATCH_SECONDS = 0.005
_MOST_IN_BATCH = 32  # far fewer than fill a driver's queue, so that no batch blocks to its end
_AHEAD_SECONDS = 0.1  # outlasts a hiccup of the host, and yet Ctrl-C answers soon
_MOST_AHEAD = 64  # batches

Factors = Iterator[tuple[complex, complex]]  # the alpha and beta of each product


class Mark(NamedTuple):
    """A place in a device's queue."""

    is_reached: Callable[[], bool]
    wait: Callable[[], object]


class ContinuousLoad(NamedTuple):
    """One product, again and again."""

    enqueue: Callable[[], object]  # the next piece
    # Sends off what has been enqueued. It gives None if the work is done by the calling thread.
    mark: Callable[[], Mark | None] = lambda: None
    pieces: int = 1  # a long product has several, of less than a second each


def steady_factors(alpha: complex, beta: complex, sums: DType) -> Factors:
    """For one product after another on the same C: the same work, but C does not grow.

    Infinities and NaN would take less power than real data.
    """
    if abs(beta) > 1 and not sums.is_integer:  # which wrap around
        beta = 1 / beta
    return cycle([(alpha, beta), (-alpha, beta)]) if beta.real > 0 else repeat((alpha, beta))


def keep_busy(load: ContinuousLoad, seconds: float, product_seconds: float) -> Window:
    """For `seconds`, or longer if the window would not hold a whole product."""
    whole = min(int(_BATCH_SECONDS / product_seconds), _MOST_IN_BATCH // load.pieces)
    batch = whole * load.pieces or 1
    ahead = min(math.ceil(_AHEAD_SECONDS * load.pieces / (batch * product_seconds)), _MOST_AHEAD)
    feeder, began = _Feeder(load, batch, ahead), time.perf_counter()
    while not feeder.last.at > began + RAMP_SHARE * seconds:
        feeder.feed()
    first, feeder.idle_seconds = feeder.last, 0
    while (
        time.perf_counter() < began + seconds
        or feeder.enqueued % load.pieces
        or feeder.enqueued // load.pieces == first.products
    ):
        feeder.feed()
    feeder.wait(leave=0)
    last = feeder.last
    return Window(first.at, last.at, last.products - first.products, feeder.idle_seconds)


class _Count(NamedTuple):
    at: float
    products: int


class _Feeder:
    def __init__(self, load: ContinuousLoad, batch: int, ahead: int) -> None:
        self._load, self._batch, self._ahead = load, batch, ahead
        self._pending: deque[tuple[Mark | None, int]] = deque()
        self._newest: Mark | None = None
        self._busy_at = time.perf_counter()  # the last time that the device surely had work
        self.enqueued, self.idle_seconds = 0, 0.0
        self.last = _Count(-math.inf, 0)  # when a product was last seen to end

    def feed(self) -> None:
        for _ in range(self._batch):
            self._load.enqueue()
        self.enqueued += self._batch
        mark = self._load.mark()
        now = time.perf_counter()
        # If the batch before is still running now, there can be no gap before or in this one.
        if self._newest and self._newest.is_reached():
            self.idle_seconds += now - self._busy_at
        self._newest, self._busy_at = mark, now
        self._pending.append((mark, self.enqueued))
        self.wait(leave=self._ahead)
        now = time.perf_counter()
        if mark and not mark.is_reached():
            self._busy_at = now

    def wait(self, leave: int) -> None:
        """Until at most `leave` batches are unfinished."""
        while self._pending:
            mark, pieces = self._pending[0]
            if mark:
                if len(self._pending) <= leave and not mark.is_reached():
                    return
                mark.wait()  # which also raises if the batch failed
            self._pending.popleft()
            if pieces % self._load.pieces == 0:
                self.last = _Count(time.perf_counter(), pieces // self._load.pieces)
