"""The feeding of a queue, on a device and a clock that are both simulated."""

from itertools import islice
from types import SimpleNamespace

import pytest

from clmatmul.core.dtypes import FLOAT
from clmatmul.measure import load
from clmatmul.measure.load import Mark, keep_busy, steady_factors


class Device:
    """It is twice as fast for its first half second, and its queue holds 300 pieces."""

    def __init__(self, monkeypatch, piece_seconds, host_seconds=1e-5, pieces=1, hiccup=0):
        self.now = self.free_at = self.idle = self.most_queued = 0
        self.ends, self.pieces, self.hiccup = [], pieces, hiccup
        self.piece_seconds, self.host_seconds = piece_seconds, host_seconds
        monkeypatch.setattr(load, "time", SimpleNamespace(perf_counter=lambda: self.now))

    def enqueue(self):
        self.now = max([self.now + self.host_seconds, *self.ends[-300:-299]])
        self.idle += max(0, self.now - self.free_at) * (self.now > 1.1)
        start = max(self.now, self.free_at)
        self.free_at = start + self.piece_seconds / (2 if start < 0.5 else 1)
        self.ends.append(self.free_at)
        self.most_queued = max(self.most_queued, self.free_at - self.now)

    def mark(self):
        end = self.free_at

        def wait():
            self.now = max(self.now, end)
            if self.now > 2:
                self.now, self.hiccup = self.now + self.hiccup, 0

        return Mark(lambda: self.now >= end, wait)


@pytest.mark.parametrize(
    ("piece_seconds", "pieces"), [(5e-5, 1), (1.5e-3, 1), (1e-3, 3), (0.04, 1), (0.7, 1), (0.9, 5)]
)
def test_the_speed_is_that_after_the_ramp(monkeypatch, piece_seconds, pieces):
    device = Device(monkeypatch, piece_seconds, pieces=pieces)
    window = keep_busy(device, 3, pieces * piece_seconds)
    assert window.seconds / window.products == pytest.approx(pieces * piece_seconds, rel=2e-3)
    assert window.start > 1 and window.end >= 3 and len(device.ends) % pieces == 0
    assert window.idle_seconds == device.idle == 0
    assert device.most_queued < 0.11 + 2 * piece_seconds  # what Ctrl-C must wait for


@pytest.mark.parametrize("trouble", [{"host_seconds": 1.1e-3}, {"hiccup": 0.4}])
def test_no_wait_for_the_host_goes_unseen(monkeypatch, trouble):
    device = Device(monkeypatch, 1e-3, **trouble)
    assert keep_busy(device, 3, 1e-3).idle_seconds >= device.idle > 0.1


def test_a_short_hiccup_is_bridged(monkeypatch):
    assert keep_busy(Device(monkeypatch, 1e-3, hiccup=0.05), 3, 1e-3).idle_seconds == 0


@pytest.mark.parametrize("beta", [0, 1, -1, 0.999, -0.5, 3, -40])
def test_c_neither_grows_nor_fades(beta):
    c, seen = 1, []
    for each_alpha, each_beta in islice(steady_factors(10, beta, FLOAT), 5000):
        assert bool(each_beta) == bool(beta)
        c = each_alpha + each_beta * c
        seen.append(abs(c))
    assert max(seen) <= 11 and max(seen[-2:]) > 4
