import pytest

from clmatmul.cli.flags.problems import add_problem_flags, problems_from
from clmatmul.cli.saving.provenance import empty_results
from clmatmul.cli.shell.parser import Parser

WIDE = "float16 to float32"


def problems(*arguments):
    parser = Parser()
    add_problem_flags(parser)
    return problems_from(parser.parse_args(arguments), default_size=7)


def sizes(*arguments):
    return [(problem.m, problem.n, problem.k) for problem in problems(*arguments)]


def test_magma_is_the_sweep_from_1024():
    assert sizes("--suite", "MAGMA") == sizes("--size", "1024:6102:x1.25")


def test_llm_has_tokens_as_m_and_weights_as_k_by_n():
    llm = sizes("--suite", "llm")
    assert len(llm) == 20
    assert {(1, 6144, 4096), (16, 28672, 4096), (4096, 4096, 14336)} <= set(llm)


def test_sources_of_sizes_add_up_without_repeats():
    both = sizes("--size", "9,1024", "--suite", "magma,shapes")
    assert both[:3] == [(9, 9, 9), (1024, 1024, 1024), (1280, 1280, 1280)]
    assert len(both) == 1 + 9 + 16


def test_the_default_size_is_for_when_none_is_given():
    assert sizes() == [(7, 7, 7)]


def test_a_shape_with_its_own_trans_keeps_it(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("m,n,k,trans\n1,2,3,tt\n4,5,6,\n")
    found = problems("--shapes", str(path), "--trans", "NT,TN")
    assert [(each.m, each.trans) for each in found] == [(1, "TT"), (4, "NT"), (4, "TN")]


def test_a_lines_settings_stand_beside_the_flags_and_the_other_sizes(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("m,n,k,dtype,transA,batch,beta\n1,2,3,bf16,C,6,2\n4,5,6\n")
    found = problems("--shapes", str(path), "--size", "9", "--order", "F", "--batch", "1")
    assert [(p.m, p.precision.name, p.trans, p.order, p.batch, p.beta) for p in found] == [
        (9, "float32", "NN", "F", 1, 0),
        (1, "bfloat16", "TN", "F", 1, 2),
        (4, "float32", "NN", "F", 1, 0),
    ]


def test_a_lines_scalar_must_fit_the_type_that_it_runs_in(tmp_path):
    path = tmp_path / "mine.csv"
    path.write_text("m,n,k,alpha\n1,2,3,1\n1,2,3,1e-50\n")
    assert problems("--shapes", str(path), "--dtype", "float64")[1].alpha == 1e-50
    with pytest.raises(ValueError, match="line 3: alpha 1e-50 is too small for float32"):
        problems("--shapes", str(path))


def test_results_record_the_name_of_a_shapes_file_but_not_its_folder():
    saved = empty_results(["bench", "--shapes=/home/me/mine.csv", "--matched"], [], {})
    assert saved.arguments == ["bench", "--matched", "--shapes", "mine.csv"]


def test_results_record_every_template():
    saved = empty_results(["bench", "--template", "/a/one.mako", "--template=/a/two.mako"], [], {})
    assert saved.arguments == ["bench", "--template", "one.mako", "--template", "two.mako"]


def test_result_is_the_type_of_c():
    found = problems("--dtype", "float16,bfloat16,float32", "--result", "float32")
    names = "float16 to float32", "bfloat16 to float32", "float32"
    assert tuple(str(each.precision) for each in found) == names
    assert {each.views[2].dtype.name for each in found} == {"float32"}
    assert problems("--dtype", "int8", "--result", "int32") == problems("--dtype", "int8")


def test_an_impossible_result_is_refused_with_the_possible_ones(tmp_path):
    with pytest.raises(ValueError, match=r"^--dtype float16 cannot .* is float16 or float32"):
        problems("--dtype", "float16", "--result", "bfloat16")
    (path := tmp_path / "mine.csv").write_text("m,n,k,dtype\n1,2,3,f16\n1,2,3,f64\n")
    with pytest.raises(ValueError, match="line 3: dtype float64 cannot have --result float32"):
        problems("--shapes", str(path), "--result", "float32")


@pytest.mark.parametrize(
    ("columns", "cells", "flags", "precision"),
    [
        ("a_type,b_type,c_type,d_type,compute_type", "f16_r,f16_r,f32_r,f32_r,f32_r", "", WIDE),
        ("in_dtype,out_dtype", "torch.bfloat16,torch.float32", "", f"b{WIDE}"),
        ("A,B,C,D", "f16:row,f16:row,void:row,f32:row", "", WIDE),
        ("dtype,result", "float16,float32", "", WIDE),
        ("dtype,result", "float16,", "", "float16"),
        ("dtype,result", "float16,32", "", "float16"),
        ("dtype,result", "float16,pass", "", "float16"),
        ("dtype", "float16", "--result float32", WIDE),
        ("a_type,d_type", "f16,f32", "--result float16", "float16"),
        ("a_type,d_type", "f16,f64", "--result float32", WIDE),
        ("a_type,d_type", "f16,f32", "--dtype float64", "float64"),
    ],
)
def test_a_list_gives_the_type_of_c_unless_a_flag_does(tmp_path, columns, cells, flags, precision):
    (path := tmp_path / "mine.csv").write_text(f"m,n,k,{columns}\n1,2,3,{cells}\n")
    (problem,) = problems("--shapes", str(path), *flags.split())
    assert str(problem.precision) == precision
