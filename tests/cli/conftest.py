from types import SimpleNamespace

import pytest
from pretend_machine import GPU, ROW

from clmatmul.bench import runner
from clmatmul.devices import discovery, drivers, query


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Each device in turn yields `row`, then calls the next of `endings`, if any is left."""
    machine = SimpleNamespace(devices=[GPU], row=ROW, endings=[], requests=[], bench=None)

    class Bench:
        def __init__(self, device, request, note, progress):
            machine.requests.append(request)
            machine.bench = self
            self.rows, self.peer_versions = [], {"cublas": "12.0"}
            self.note, self.progress = note, progress

        def run(self):
            self.progress("a problem")
            self.note("a note")
            self.rows += [machine.row] if machine.row else []
            if machine.endings:
                machine.endings.pop(0)()

    monkeypatch.setattr(runner, "Bench", Bench)
    monkeypatch.setattr(discovery, "select_devices", lambda spec: machine.devices)
    monkeypatch.setattr(query, "describe", lambda device: device)
    monkeypatch.setattr(drivers, "hints", lambda: ["a hint"])
    monkeypatch.chdir(tmp_path)
    return machine
