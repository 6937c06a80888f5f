"""`--result float32`, from the flag to the saved rows and their plots."""

import pytest

from clmatmul.cli import main


@pytest.mark.parametrize(("dtype", "flags"), [("float16", ""), ("bfloat16", "--beta 2 --order F")])
def test_kernels_and_numpy_keep_all_the_bits_of_their_sums(bench, dtype, flags, tmp_path):
    flags += f" --dtype {dtype} --result {dtype},float32 --peer numpy -o {tmp_path}/run.json"
    run = bench(flags)
    assert run.statuses == ["ok"] * 4
    assert [row.result for row in run.rows] == [None, None, "float32", "float32"]
    assert max(row.error for row in run.rows[2:]) < min(row.error for row in run.rows[:2]) / 100
    assert main(["report", f"{tmp_path}/run.json", "-o", f"{tmp_path}/{{plot}}.svg"]) == 0
    names = {path.stem for path in tmp_path.glob("strategies-*")}
    assert names == {f"strategies-{dtype}", f"strategies-{dtype}-to-float32"}


def test_a_dry_run_names_it_and_its_csv_is_a_list_of_shapes(tmp_path, capsys):
    flags = "--dtype", "float16", "--result", "float32", "-o", f"{tmp_path}/list.csv"
    for each in flags, ("--shapes", flags[-1]):
        assert main(["bench", "--dry-run", *each]) == 0
        assert "float16 to float32" in capsys.readouterr().out
