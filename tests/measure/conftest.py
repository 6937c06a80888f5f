import json
from types import SimpleNamespace

import pytest

from clmatmul.cli import main
from clmatmul.measure import measurement
from clmatmul.measure.peers import numpy as host


@pytest.fixture
def bench(monkeypatch, capsys):
    """Runs the command on the tests' device, with the fewest repeats and no pauses."""
    monkeypatch.setattr(measurement, "BUDGET_SECONDS", 0)
    monkeypatch.setattr(host, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(host, "_WAKE_SECONDS", 1e-3)

    def run(flags):
        usual = "bench --device 0 --format json --size 33x31x17 --strategy naive --peer none"
        code = main([*usual.split(), *flags.split()])
        printed = capsys.readouterr()
        saved = json.loads(printed.out)["rows"] if printed.out else []
        rows = [SimpleNamespace(**row) for row in saved]
        statuses = [row.status for row in rows]
        return SimpleNamespace(code=code, rows=rows, statuses=statuses, messages=printed.err)

    return run
