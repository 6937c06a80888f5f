"""The docs' figures are those of bench/results, and the README's example runs."""

import re
from pathlib import Path

import pytest

from bench import publish, record
from clmatmul.cli import main
from clmatmul.results import load
from clmatmul.results.ceilings import Key, ceilings_of

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


def test_every_table_is_current_and_stands_once():
    texts = {page: page.read_text(encoding="utf-8") for page in publish.pages()}
    stale = [page for page, text in texts.items() if publish.filled(text) != text]
    assert not stale, "run `make docs`"
    names = [name for text in texts.values() for name in publish.PLACE.findall(text)]
    assert sorted(names) == sorted(publish.TABLES)


def test_links_lead_to_files():
    for page in publish.pages():
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page} links to {target}"


def test_the_readmes_example():
    (example,) = re.findall(r"```python\n(.*?)```", Path("README.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert (names["c"] == 200).all()


def test_recorded_rows_are_sound_and_two_gpu_runs_agree():
    files = [path for path in record.RESULTS.glob("*/*.json") if path.parent != record.EXTRAS]
    assert {row.status for path in files for row in load(path).rows} == {"ok", "skipped"}
    runs = (f"bench/results/nvidia-h200/{name}.json" for name in ("default", "again"))
    assert main(["compare", *runs, "--fail-slower", "5"]) == 0


def test_the_recorded_ceilings_come_close_to_theory():
    ceilings = ceilings_of(load("bench/results/nvidia-h200/limits.json").devices[0])
    targets = {Key("fma", "float32"): 0.93, Key("l1"): 0.95, Key("dram"): 0.88}
    targets |= {Key("local", f"width {width} distinct"): 0.95 for width in (1, 2, 4)}
    for key, share in targets.items():
        assert share <= ceilings[key].measured / ceilings[key].theory <= 1, key


def test_two_recorded_runs_agree_on_their_ceilings():
    files = (f"bench/results/nvidia-h200/{name}.json" for name in ("limits", "default"))
    surveyed, benched = (ceilings_of(load(file).devices[0]) for file in files)
    assert benched
    for key, ceiling in benched.items():
        assert ceiling.measured == pytest.approx(surveyed[key].measured, rel=0.03), key
