from argparse import ArgumentTypeError

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clmatmul.cli.flags.values import merge_overrides, parse_override, parse_sizes


@pytest.mark.parametrize(
    ("text", "sides"),
    [
        (" 64, 32,64,", [64, 32]),
        ("64:192:64", [64, 128, 192]),
        ("64:191:64", [64, 128]),
        ("1024:6102:x1.25", [1024, 1280, 1600, 2000, 2500, 3125, 3906, 4882, 6102]),
        ("100 : 115 : X 1.15", [100, 115]),
        ("2,1:4:x2", [2, 1, 4]),
    ],
)
def test_cubes(text, sides):
    assert parse_sizes(text) == tuple((side, side, side) for side in sides)


def test_shapes_are_m_n_k():
    assert parse_sizes("33X31 x 17") == ((33, 31, 17),)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (",", "at least one"),
        ("0", "whole number"),
        ("64 64", "whole number"),
        ("1x2x-3", "whole number"),
        ("2147483648", "whole number"),
        ("64x64", "MxNxK"),
        ("512,4,096", "'4,096' without"),
        ("1:8", "start:stop:step"),
        ("8:1:1", "after its stop"),
        ("1:8:0", "cannot advance"),
        ("1:8:x1.25", "cannot advance"),
        ("4:8:x0.5", "cannot advance"),
        ("1:8:xinf", "neither"),
        ("1:2000000000:1", "more than 10000"),
    ],
)
def test_bad_sizes_are_refused_with_the_cause(text, cause):
    with pytest.raises(ArgumentTypeError, match=cause):
        parse_sizes(text)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text("0129x:,.- ²", max_size=12))
def test_any_text_is_refused_or_gives_distinct_positive_sizes(text):
    try:
        sizes = parse_sizes(text)
    except ArgumentTypeError:
        return
    assert len(set(sizes)) == len(sizes) > 0
    assert all(0 < extent < 2**31 for size in sizes for extent in size)


def test_overrides_hold_integers_and_lower_case_words():
    flags = ["Tile_M = 4, 8,04", "image=2D,Buffer", "tile_m=8,16"]
    assert merge_overrides(map(parse_override, flags)) == {
        "tile_m": (4, 8, 16),
        "image": ("2d", "buffer"),
    }


@pytest.mark.parametrize("text", ["tile_m", "tile_m=", "=4", "tile_m=4,tile_n=4"])
def test_malformed_overrides_are_refused(text):
    with pytest.raises(ArgumentTypeError, match="NAME=V"):
        parse_override(text)


def test_a_vast_sweep_is_refused():
    with pytest.raises(ValueError, match="more than 10000"):
        merge_overrides((name, tuple(range(100))) for name in "abcdef")
