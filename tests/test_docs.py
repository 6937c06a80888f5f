"""The docs' figures are those of bench/results, and the README's example runs."""

import re
from pathlib import Path

import pytest

from bench import publish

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


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_links_lead_to_files_and_headings():
    for page in publish.pages():
        for link in re.findall(r"\]\((?!http)([^)]+)", page.read_text(encoding="utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), f"{page} links to {link}"
            assert not anchor or anchor in anchors(target), f"{page} links to {link}"


def test_the_readmes_example():
    (example,) = re.findall(r"```python\n(.*?)```", Path("README.md").read_text(), re.DOTALL)
    names = {}
    exec(example, names)
    assert (names["c"] == 200).all()
