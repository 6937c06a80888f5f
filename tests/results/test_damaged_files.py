"""A file with one odd value is refused when it is read, or else can be compared and drawn."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saved_runs import FORMAT_1, command

from clmatmul.cli.commands import compare, report

ODD_VALUES = [
    None,
    True,
    -1,
    0,
    2,
    1e-320,
    1e308,
    10**400,
    "",
    "\ud800\n" + "x" * 300,
    [],
    [[]],
    {},
]


damages = st.tuples(st.integers(0, 10**6), st.sampled_from(ODD_VALUES))


def places(value):
    """Every (container, key) inside a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def damaged(factory, place, value):
    document = json.loads(FORMAT_1.read_text())
    spots = list(places(document))
    container, key = spots[place % len(spots)]
    container[key] = value
    path = factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(document))
    return path


@settings(max_examples=300)
@given(damage=damages)
def test_compare_never_crashes(tmp_path_factory, damage):
    path = damaged(tmp_path_factory, *damage)
    assert command(compare, FORMAT_1, path, "--fail-slower", "5") in (0, 1, 2)


@settings(max_examples=20)
@given(damage=damages)
@pytest.mark.slow
def test_report_never_crashes(tmp_path_factory, damage):
    path = damaged(tmp_path_factory, *damage)
    assert command(report, path, "-o", path.with_suffix(".html")) in (0, 2)
