from types import SimpleNamespace

import pytest

from clmatmul.bench.runner import Bench
from clmatmul.cli.commands import bench as command
from clmatmul.cli.commands.bench import request_from
from clmatmul.cli.shell.parser import Parser
from clmatmul.compile.offline import MissingToolchain
from clmatmul.measure import measurement


@pytest.fixture
def request_of(tmp_path, monkeypatch, description):
    """The request that `bench` makes of these flags. Each keyword is a file for --kernel."""
    monkeypatch.chdir(tmp_path)

    def make(*flags, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.cl").write_text(text)
        parser = Parser()
        command.add_flags(parser)
        kernels = [f"--kernel={name}.cl" for name in files]
        given = parser.parse_args(["--size", "24x20x12", "--peer", "none", *kernels, *flags])
        return request_from(given, description)

    return make


@pytest.fixture
def bench(request_of, monkeypatch, device):
    """Only the plain kernels' rows, with the fewest repeats and without the ceilings' probes."""
    monkeypatch.setattr(measurement, "BUDGET_SECONDS", 0)
    monkeypatch.setattr("clmatmul.measure.peers.numpy.SETTLE_SECONDS", 0)
    monkeypatch.setattr("clmatmul.bench.request.Request.variants", lambda self: iter(()))

    def run(*flags, **files):
        notes = []
        runner = Bench(device, request_of(*flags, **files), notes.append, lambda label: None)
        runner.run()
        return SimpleNamespace(rows=runner.rows, notes="\n".join(notes))

    return run


@pytest.fixture
def no_ptx(monkeypatch):
    def missing(*_):
        raise MissingToolchain("clang", "Install it.")

    monkeypatch.setattr("clmatmul.explain.kernels.ptx_of", missing)
