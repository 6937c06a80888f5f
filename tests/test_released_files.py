"""Results and tunings that a release stored open whole.

Commit e2a1c21 wrote tests/released/e2a1c21, on a CPU. Never regenerate those files.
"""

import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest
from descriptions import AVX512
from saved_runs import FORMAT_1, FORMAT_1_LIMITS

from clmatmul.auto.tuned import suitable
from clmatmul.cli import main
from clmatmul.core.ceilings import ceilings_of
from clmatmul.core.precisions import FLOAT16, FLOAT32
from clmatmul.core.problem import Problem
from clmatmul.limits.stored import CeilingStore
from clmatmul.results import load, to_json
from clmatmul.store.tunings import TuningStore
from clmatmul.tune import history

RELEASED = Path(__file__).parent / "released" / "e2a1c21"
BENCH, LIMITS = RELEASED / "bench.json", RELEASED / "limits.json"
TUNED = Problem(64, 64, 64, FLOAT16, alpha=1.0, beta=0.0)


def stored(pattern):
    (path,) = RELEASED.glob(f"cache/{pattern}")
    return json.loads(path.read_bytes())["content"]


@pytest.fixture
def cpu(tmp_path, monkeypatch):
    """The device that wrote the files, with its cache."""
    monkeypatch.setenv("CLMATMUL_CACHE", str(shutil.copytree(RELEASED / "cache", tmp_path / "c")))
    monkeypatch.delenv("PYOPENCL_BUILD_OPTIONS", raising=False)
    (device,) = load(BENCH).devices
    facts = "name", "platform", "architecture", "compute_units", "driver"
    return replace(AVX512, **{name: device[name] for name in facts})


@pytest.mark.parametrize("path", [FORMAT_1, FORMAT_1_LIMITS, BENCH, LIMITS])
def test_every_field_of_a_results_file_is_read(path):
    saved, results = json.loads(path.read_bytes()), load(path)
    again = json.loads(to_json(results))
    for row, read in zip(saved.pop("rows"), again["rows"], strict=True):
        assert row.items() <= read.items() and read["result"] is None
    assert saved.items() <= again.items()
    for device in results.devices:
        for entry, read in zip(
            device.get("ceilings", ()), ceilings_of(device).values(), strict=True
        ):
            assert entry.items() <= asdict(read).items()


def test_they_are_compared_and_drawn(tmp_path, capsys):
    assert main(["compare", str(BENCH), str(LIMITS), "--explain"]) == 0
    assert main(["report", str(BENCH), str(LIMITS), "-o", str(tmp_path / "page.html")]) == 0
    for text in capsys.readouterr().out, (tmp_path / "page.html").read_text(encoding="utf-8"):
        assert all(word in text for word in ("mine.cl", "auto: tiled", "float16", "fma float32"))


def test_a_parameter_that_only_one_release_lists_is_no_change(tmp_path, capsys):
    def changes(**params):
        old = load(BENCH)
        rows = [replace(row, params=row.params | params) for row in old.rows]
        (tmp_path / "new.json").write_text(to_json(replace(old, rows=rows)))
        for files in (BENCH, tmp_path / "new.json"), (tmp_path / "new.json", BENCH):
            assert main(["compare", *map(str, files), "--fail-slower", "1"]) == 0
        return capsys.readouterr().out

    assert "changed" not in changes(fetch="free", align="none", of_next_year=1)
    assert "block_m 64 to 16" in changes(fetch="free", block_m=16)


@pytest.mark.parametrize(("tuned", "folder"), [("auto", "tunings"), ("local", "tunings-local")])
def test_tunings_are_found_and_keep_their_meaning(cpu, tuned, folder):
    (entry,) = stored(f"{folder}/*/*.json")
    (tuning,) = TuningStore(cpu, pytest.fail, tuned).read()
    assert asdict(tuning) == entry | {"result": None}
    ((_, strategy),) = suitable([tuning], cpu, FLOAT16, TUNED.product)
    assert strategy.name == entry["strategy"] and strategy.params.items() >= entry["params"].items()
    wide = replace(TUNED, precision=FLOAT16.storing(result=FLOAT32.result))
    assert not list(suitable([tuning], cpu, wide.precision, wide.product))


@pytest.mark.parametrize(("tuned", "name"), [("auto", "????????"), ("local", "local-*")])
def test_searches_resume(cpu, monkeypatch, tuned, name):
    monkeypatch.setattr(history, "__version__", load(BENCH).versions["clmatmul"])
    outcomes = history.SearchHistory(cpu, TUNED, False, pytest.fail, tuned).read()
    assert [*outcomes.values()] == [*stored(f"searches/*/*/*x64-{name}.json").values()]


def test_ceilings_are_remembered(cpu):
    ceilings = CeilingStore(cpu, pytest.fail).ceilings
    assert list(map(asdict, ceilings.values())) == stored("ceilings/*/*.json")
