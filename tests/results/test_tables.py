import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clmatmul.core.records import Row
from clmatmul.results import Results, figures, to_markdown, to_table

DEVICE = {"name": "Example GPU", "driver": "1.2", "compute_units": 132}
TILE = {"block_m": 256, "block_n": 128, "block_k": 16, "tile_m": 16, "tile_n": 8}
LOCAL = Row(
    strategy="local",
    params=TILE,
    dtype="float32",
    m=64,
    n=32,
    k=16,
    status="ok",
    error=1.1e-6,
    seconds=0.0028,
    gflops=750000.4,
    kernel_gflops=760000.0,
    local_gbs=18600.0,
    texture_gbs=0.0,
    global_gbs=0.42,
)


def peer(name, gflops, **changes):
    return replace(LOCAL, strategy=name, params={}, gflops=gflops, **changes)


def table(*rows):
    return to_table(Results(devices=[DEVICE], rows=list(rows)))


def cells(text, strategy):
    line = next(line for line in text.splitlines() if line.startswith(strategy))
    return re.split(" {2,}", line)


def test_a_table_names_the_device_and_problem_and_gives_every_figure():
    text = table(LOCAL, peer("cublas", 1e6))
    assert text.startswith("Example GPU, driver 1.2, 132 compute units\n")
    assert "64x32x16 float32, NN, order C, alpha 1, beta 0, cold cache" in text
    assert "|".join(cells(text, "local")) == (
        "local|256x128x16/16x8|2.80 ms|750000|760000|0.75|18600|-|0.42|1.1e-06"
    )
    assert "broadcast" in text


@pytest.mark.parametrize(
    ("params", "tile"),
    [
        ({"block_m": 8, "block_n": 32}, "8x32"),
        ({"tile_n": 4, "tile_m": 2, "block_m": 8, "block_n": 32, "vector": 4}, "8x32/2x4"),
    ],
)
def test_a_tile_shows_the_parameters_that_it_has(params, tile):
    assert cells(table(replace(LOCAL, params=params)), "local")[1] == tile


def test_the_ratio_is_to_the_first_sound_peer_on_the_same_problem():
    text = table(
        LOCAL,
        peer("clblast", 1.0),
        peer("numpy", 375000.2),
        peer("cublas", None, status="failed"),
        peer("rocblas", 1.0, dtype="float64"),
    )
    assert cells(text, "strategy")[5] == "numpy"
    assert cells(text, "local")[5] == "2.00"
    assert text.count("ratio to") == 2


def test_another_device_lends_no_peer():
    rows = [LOCAL, peer("cublas", 1.0, device=1)]
    devices = [DEVICE | {"pci_address": f"0000:0{bus}:00"} for bus in (1, 2)]
    first, second = to_table(Results(devices=devices, rows=rows)).split("PCI 0000:02:00")
    assert "ratio to" not in first
    assert "ratio to" in second


@pytest.mark.parametrize("status", ["skipped", "wrong", "failed"])
def test_an_unsound_row_has_a_reason_and_no_speed(status):
    text = table(replace(LOCAL, status=status, reason="no\nimages"))
    assert cells(text, "local")[2:8] == [status, "(1)", *"----"]
    assert "\n(1) no images\n" in text


def test_only_a_variant_that_does_not_fit_becomes_a_note():
    long_variant = "matched layout=tiled image=buffer vector=4 unroll=8"
    rows = replace(LOCAL, variant="tile_m=16"), peer("cublas", 1e6, variant=long_variant)
    text = table(*rows)
    assert cells(text, "local")[2] == "tile_m=16"
    assert cells(text, "cublas")[1] == "(1)"
    assert f"(1) {long_variant}" in text


texts = st.text(max_size=30).flatmap(lambda text: st.sampled_from([text, text * 20]))
speeds = st.none() | st.floats(min_value=0)
any_rows = st.builds(
    replace,
    st.just(LOCAL),
    strategy=st.sampled_from(["register", "clblast"]) | texts,
    params=st.fixed_dictionaries(dict.fromkeys(TILE, st.integers(0, 10**20))),
    k=st.sampled_from([16, 2**31 - 1]),
    picked=st.none() | texts,
    level=st.none() | texts,
    bound=st.none() | texts,
    peak_share=speeds,
    level_share=speeds,
    variant=texts,
    reason=texts,
    status=st.sampled_from(["ok", "skipped"]),
    seconds=st.floats(1e-9, 1e6),
    **dict.fromkeys(
        ["error", "gflops", "kernel_gflops", "local_gbs", "texture_gbs", "global_gbs"], speeds
    ),
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(name=texts, rows=st.lists(any_rows, max_size=4))
def test_a_table_is_never_wider_than_120_columns(name, rows):
    lines = to_table(Results(devices=[DEVICE | {"name": name}], rows=rows)).split("\n")
    assert max(map(len, lines)) <= 120
    assert all(line.isprintable() for line in lines)


def test_markdown_keeps_text_as_text():
    rows = [
        replace(LOCAL, variant="tile_m=4|8"),
        replace(LOCAL, status="failed", reason="__kernel\n`x` & [a](b)"),
    ]
    text = to_markdown(Results(devices=[DEVICE | {"name": "<b>*GPU*</b>"}], rows=rows))
    assert text.startswith(r"**\<b\>\*GPU\*\</b\>, driver 1.2, 132 compute units**")
    assert r"tile_m=4\|8" in text
    assert r"(1) \_\_kernel \`x\` \& \[a\](b)" in text
    grid = [line for line in text.splitlines() if line.startswith("|")]
    assert [len(re.findall(r"(?<!\\)\|", line)) for line in grid] == [11] * 4


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (750000.4, "750000"),
        (99.96, "100"),
        (12.34, "12.3"),
        (0.42, "0.42"),
        (0.004, "0.0040"),
        (2e-5, "2.0e-05"),
        (None, "-"),
    ],
)
def test_rates(value, text):
    assert figures.rate(value) == text


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(2.5e-6, "2.50 us"), (0.0009996, "1.00 ms"), (0.25, "250 ms"), (61.23, "61.2 s")],
)
def test_durations(seconds, text):
    assert figures.duration(seconds) == text


def test_auto_shows_the_kernel_that_it_picked_and_a_split_k():
    auto = replace(LOCAL, strategy="auto", picked="local", params=TILE | {"split_k": 8})
    assert cells(table(auto), "auto")[:2] == ["auto: local", "256x128x16/16x8, K in 8"]


JUDGED = replace(LOCAL, peak_share=0.774, level="local", level_share=0.57, bound="none")


def test_every_figure_and_the_ceilings_fit_one_grid():
    skipped = peer("register", None, status="skipped", reason="why")
    text = table(replace(JUDGED, local_gbs=186000.0), skipped, peer("cublas", 1e6))
    assert cells(text, "local")[5:] == (
        ["0.75", "186000", "-", "0.42", "1.1e-06", "77%", "LDS 57%", "none"]
    )


def test_shorter_headings_keep_a_matched_run_in_one_grid():
    changes = dict(variant="matched", params=TILE | {"block_k": 8})
    text = table(replace(JUDGED, **changes), peer("cublas", 1e6))
    assert cells(text, "local")[-3:] == ["77%", "LDS 57%", "none"]


def test_only_the_ceilings_give_way_to_a_long_variant():
    text = table(replace(JUDGED, variant="layout=tiled unroll=16"), peer("cublas", 1e6))
    first, second = text.split("Against the ceilings")
    assert cells(first, "local")[-4:] == ["18600", "-", "0.42", "1.1e-06"]
    assert cells(second, "local")[1:] == ["layout=tiled unroll=16", "77%", "LDS 57%", "none"]


def test_a_tile_without_tile_m_has_all_the_rows_of_its_block():
    row = replace(LOCAL, params={"block_m": 16, "block_n": 64, "tile_n": 1})
    assert cells(table(row), "local")[1] == "16x64/16x1"


def sweep(strategy, *speeds, **changes):
    """A row for each speed at K = 1, 2, ...; a word is a status."""
    return [
        peer(strategy, None, k=k, status=speed, reason="why", **changes)
        if isinstance(speed, str)
        else peer(strategy, speed, k=k, **changes)
        for k, speed in enumerate(speeds, 1)
    ]


def words(text, start):
    return " ".join(cells(text, start)[1:]).split()


def test_several_sizes_get_a_line_each_and_a_geometric_mean():
    text = table(*sweep("local", 100, 900), *sweep("cublas", 200, 450))
    assert "cold cache: GFLOP/s and ratio to cublas" in text
    assert words(text, "64x32x2") == ["900", "2.00x", "450", "2.80", "ms"]
    assert words(text, "geometric mean") == ["300", "1.00x", "300"]
    assert words(text, "lowest ratio") == ["0.50x"]
    assert "sizes in the mean" not in text


def test_a_mean_says_how_many_sizes_it_has():
    text = table(*sweep("naive", 100, 400, "skipped"), *sweep("cublas", "skipped", 800, 200))
    assert words(text, "geometric mean") == ["200", "0.50x", "400"]
    assert words(text, "sizes in the mean") == ["2/3", "1/3", "2/3"]


@pytest.mark.parametrize("status", ["wrong", "failed"])
def test_a_strategy_that_went_wrong_at_one_size_has_no_mean(status):
    text = table(*sweep("local", 100, status))
    assert words(text, "geometric mean") == ["-"]
    assert words(text, "64x32x2") == [status, "(1)"]


def test_dtypes_get_a_table_each_and_transposes_share_one():
    rows = [*sweep("local", 1, 2), *sweep("local", 3, trans="TN")]
    text = table(*rows, *sweep("local", 4, 5, dtype="float16"))
    assert text.count("geometric mean") == 2
    assert words(text, "64x32x1 TN") == ["3.00"]


def test_columns_past_the_width_go_to_another_block_with_the_peer():
    rows = [row for i in range(20) for row in sweep("local", 1e5 + i, 1, variant=f"unroll={i}")]
    text = table(*rows, *sweep("cublas", 7, 7))
    assert max(map(len, text.splitlines())) <= 120
    assert re.findall("unroll=([0-9]+)", text) == [str(i) for i in range(20)]
    assert text.count(" 7.00") == 3 * text.count("geometric mean") > 3


def test_a_row_that_is_held_back_or_guessed_says_so_below_the_table():
    held = replace(LOCAL, strategy="tiled", bound="occupancy", waves=8, params_origin="guessed")
    text = " ".join(table(held, replace(LOCAL, bound="spills", params_origin="tuned")).split())
    assert "tiled: only 8 waves fit on a compute unit" in text and "local: too few reg" in text
    assert "The parameters of tiled were not measured" in text and "--strategy tiled`" in text
    assert "not measured" not in table(replace(LOCAL, params_origin="measured"))


def test_any_mix_of_tables_has_one_line_of_legend_that_names_the_manual():
    rows = [
        replace(LOCAL, peak_share=0.5, sustained_gflops=1),
        *(replace(LOCAL, dtype="float16", m=m) for m in (1, 2)),
        replace(LOCAL, device=1),
    ]
    text = to_table(Results(devices=[DEVICE, DEVICE], rows=rows))
    (legend,) = text.rpartition("--\n")[2].strip().splitlines()
    assert "docs/results.md" in legend
