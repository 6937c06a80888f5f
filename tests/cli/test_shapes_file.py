import pytest
from hypothesis import given
from hypothesis import strategies as st

from clmatmul.bench.problems.shapes import Shape, shapes_of
from clmatmul.bench.problems.table import read_table
from clmatmul.cli.shell.console import note
from clmatmul.core.precisions import PRECISIONS

SIZE = 8, 16, 32


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("shapes") / "mine.csv"

    def read(content, *given):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return tuple(shapes_of(read_table(str(path)), frozenset(given), note))

    return read


@pytest.mark.parametrize(
    "content",
    [
        "m,n,k\n16,4096,2000\n1,2,3",
        "K , N , M\r\n2000 , 4096 , 16\r\n3,2,1\r\n",
        "m;n;k\r16;4.096;2.000\r1;2;3\r".encode("utf-8-sig"),
        "m\tn\tk\n16\t4 096\t2000\n1\t2\t3\n".encode("utf-16"),
        "näme,m,n,k\nüp,16,4096,2000\nx,1,2,3\nTotal,17,4098,2003\n".encode("cp1252"),
        'Sizes by m n k order,,\n,,\nm,n,k,,\n16,"4,096","2,000",,\n,,\nm,n,k,,\n1,2,3\n1,2,3',
        "# by m,n,k, fastest first\nm,n,k\n# large\n16.0,4096.00,2000.\n#7,8,9\n1,2,3\n",
        "| m | n | k |\n|--:|---|---|\n| 16 | 4096 | 2000 |\n| 1 | 2 | 3 |\n",
        "# m  n  k\n1.6000e+01  4.0960e+03  2.0000e+03\n  1.0e+00 2.0e+00 3.0e+00\n",
        "M N K Gflops\n16 4096 2000 1.5\n1 2 3 0.1\n",
        "#,m,n,k,layer\n1,16,4096,2000,up\n2,1,2,3,down\n",
        "# m n k layer\n16x4096x2000\n1 2 3\n",
        "# m,n,k,batch\nm,n,k\n16,4096,2000\n1,2,3\n",
        'm,n,k,note\n16,4096,2000,"two\nlines"\n1,2,3,3" wide\n',
        'note,m,n,k\n"two\nlines",16,4096,2000\n"big" one,1,2,3\n',
        "[0]:m,n,k\n  16,4096,2000\n[1]:m,n,k\n  1,2,3\n",
        "16x4096x2000\n\n1, 2, 3\n",
        "16,4096,2000 # qkv\n1x2x3# up, down\n",
        "m,n,k # sizes\n16,4096,2000 # q, k, v\n1,2,3, # up\n",
        "name,m,n,k,trans\nlayer #1,16,4096,2000 # qkv\nup,1,2,3,\n",
        "name m n k\nqkv 16 4096 2000 # the first one\nup 1 2 3 #2\n",
        "M (rows),K (inner),N (cols)\n# large\n16,2000,4096\nM (rows),K (inner),N (cols)\n1,3,2",
        "M [rows of A]  N [cols]  K\n16 4096 2000\n1 2 3\n",
        "M (rows), N (cols), K (inner)\nm,n,k,K (padded)\n16,4096,2000,2048\n1,2,3,4\n",
        "    m     n     k\n0  16  4096  2000\n1   1     2     3\n\n[2 rows x 3 columns]\n",
        "  name   m     n     k\n7  qkv  16  4096  2000\n9   up   1     2     3\n",
        "       m     n     k\nname                \nqkv   16  4096  2000\nup     1     2     3\n",
        "   m    n    k\n  16 4096 2000\n   1    2    3\n",
        "m,n,k,id\n16,4096,2000,007\n1,2,3,512\n",
    ],
)
def test_every_spelling_gives_the_same_sizes(read, content):
    assert read(content) == (Shape((16, 4096, 2000)), Shape((1, 2, 3)))


def test_a_line_without_a_header_may_end_in_its_transposes(read):
    assert read("4 5 6 nt\n") == (Shape((4, 5, 6), "NT"),)


def with_size(names, *lines):
    return "".join([f"M,N,K,{names}\n", *(f"8,16,32,{line}\n" for line in lines)])


@pytest.mark.parametrize(
    ("names", "cells", "expected"),
    [
        ("transA,transB", "N,T", dict(trans="NT")),
        ("B Transpose,A Transpose", "n,t", dict(trans="TN")),
        ("trans_a,trans_b", "false,TRUE", dict(trans="NT")),
        ("a_t,b_t", "1.0,0", dict(trans="TN")),
        ("opA,opB", "CUBLAS_OP_T,CUBLAS_OP_C", dict(trans="TC")),
        ("transB", "T", dict(trans="NT")),
        ("A,B", "T,N", dict(trans="TN")),
        ("layout", "TN", dict(trans="TN")),
        ("T", "N/T", dict(trans="NT")),
        ("B", "6", dict(batch=6)),
        ("batch", "6E+00", dict(batch=6)),
        ("Batch Count", '"1,024.0"', dict(batch=1024)),
        ("batch_size,seq_len", "1,128", dict(batch=1)),
        ("dtype", "torch.bfloat16", dict(dtype="bfloat16")),
        ("a_type", "f16_r", dict(dtype="float16")),
        ("type", "FP16", dict(dtype="float16")),
        ("precision", "d", dict(dtype="float64")),
        ("Atype,Btype,Ctype", "CUDA_R_16BF,HIP_R_16BF,bf16", dict(dtype="bfloat16")),
        ("a_type,d_type,compute_type", "f16_r,f16_r,c_f32_r", dict(dtype="float16")),
        ("a_type,compute_type", "f32_r,xf32_r", dict(dtype="tf32")),
        ("a_type,compute_type", "f32_r,CUBLAS_COMPUTE_32F", dict(dtype="float32")),
        ("alpha,beta", '-1e-3,"0,5"', dict(alpha=-1e-3, beta=0.5)),
        ("alpha", "0", dict(alpha=0)),
        ("order", "C", dict(order="C")),
        ("layout", "ColMajor", dict(order="F")),
        ("layout", "rcr", dict(order="C", trans="NT")),
        ("ALayout,BLayout", "R,C", dict(order="C", trans="NT")),
        (
            "A,B,C,D,accum",
            "f16:row,f16:column,void:column,f16:column,f32",
            dict(dtype="float16", order="F", trans="TN"),
        ),
        ("alpha,beta", "(1: 0),(0: 0)", dict(alpha=1, beta=0)),
        ("trans # of A and B", "NT", dict(trans="NT")),
        ("name,trans", "layer #2,NT", dict(trans="NT")),
        ("name,trans", '"a # b",NT # c, d', dict(trans="NT")),
        ("transA,transB,dtype,batch,alpha", ",,-,,", {}),
    ],
)
def test_a_column_that_changes_the_problem_is_honoured(read, names, cells, expected):
    assert read(with_size(names, cells)) == (Shape(SIZE, **expected),)


@pytest.mark.parametrize(
    "cell", ["1.5-2j", "(1.5-2j)", "1.5 - 2i", '"1,5-2i"', "15e-1-2*I", "(1.5: -2)"]
)
def test_a_complex_factor_as_programs_and_spreadsheets_write_it(read, cell):
    assert read(with_size("alpha", cell)) == (Shape(SIZE, alpha=1.5 - 2j),)


def test_our_own_csv_keeps_its_imaginary_parts(read):
    found = read(with_size("alpha,beta,alpha_imag,beta_imag", "0,1,2,0"))
    assert found == (Shape(SIZE, alpha=2j, beta=1),)


def test_cublas_names_only_the_real_type_of_complex_sums(read):
    found = read(
        with_size("a_type,c_type,compute_type", "CUDA_C_32F,CUDA_C_32F,CUBLAS_COMPUTE_32F")
    )
    assert found == (Shape(SIZE, dtype="complex64"),)


def test_c_beside_r_is_column_major(read):
    assert [shape.order for shape in read(with_size("order", "R", "C"))] == ["C", "F"]


@pytest.mark.parametrize("name", PRECISIONS)
def test_every_type_is_known_by_its_own_name(read, name):
    assert read(with_size("dtype", name)) == (Shape(SIZE, dtype=name),)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("type", ["attention", "mlp"]),
        ("type", ["A", "B", "C"]),
        ("layout", ["NCHW"]),
        ("order", ["1", "2"]),
        ("T", ["0.25"]),
        ("op", ["linear"]),
        ("A", ["4096"]),
        ("precision", ["0.93"]),
        ("count", ["32"]),
    ],
)
def test_a_column_that_means_something_else_is_named(read, capsys, name, cells):
    assert read(with_size(name, *cells)) == (Shape(SIZE),)
    assert f"not read: {name!r}" in capsys.readouterr().err


def test_a_flag_overrules_its_columns_whatever_they_hold(read, capsys):
    content = with_size("a_type,c_type,transA,B,alpha", "int4,what,T,6,2")
    assert read(content, "dtype", "batch") == (Shape(SIZE, "TN", alpha=2),)
    notes = capsys.readouterr().err
    assert "--dtype is used, not the dtype in 'a_type', 'c_type'" in notes
    assert "reading trans from 'transA'; alpha from 'alpha'" in notes
    assert read(content, "dtype", "trans") == (Shape(SIZE, batch=6, alpha=2),)


def test_operands_are_transposed_against_the_files_own_order(read):
    content = with_size("A,B,C", "f16:column,f16:row,f16:column")
    assert read(content, "dtype", "order") == (Shape(SIZE, "NT"),)


@pytest.mark.parametrize(
    ("names", "cells", "given", "noted"),
    [("lda", "8", [], True), ("lda", "8", ["order"], False), ("lda,order", "8,F", [], False)],
)
def test_lda_without_an_order_gets_a_note(read, capsys, names, cells, given, noted):
    read(with_size(names, cells), *given)
    assert ("column-major" in capsys.readouterr().err) == noted


def test_sizes_that_pass_for_totals_or_comments_are_named(read, capsys):
    content = "name,m,n,k\nsum,1,1,1\n#2 attention,2,2,2\n# a remark\nmlp,8,16,32\n"
    assert read(content) == (Shape(SIZE),)
    assert "line 2 ('sum'), line 3 ('#2 attention')." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no sizes"),
        ("m,n,k\n", "no sizes"),
        ("m,n\n1,2\n", "no line names the columns m, n and k"),
        ("m,n,k,M\n1,2,3,4\n", "more than one column m"),
        ("m,n,k\n\n1,2\n", "line 3: k is empty"),
        ("m,n,k\n0,2,3\n", "line 2: m is '0'"),
        ("m,n,k\n1.5,2,3\n", "m is '1.5'"),
        ("m,n,k\n1.55e+01,2,3\n", "not a whole number"),
        ("m,n,k\n#REF!,2,3\n", "m is '#REF!'"),
        ("m,n,k\n1,2,2147483648\n", "from 1 to 2147483647"),
        ("m;n;k\n2.000;2;3\n", "write 2 or 2000"),
        ("m,n,k\n4.10E+03,2,3\n", "may be rounded"),
        ("m,n,k\n1,280,64,64\n", "line 2 has more cells"),
        ("m,n,k,layer\n4,096,64,64\n", "n is '096'"),
        ("m,n,k,note\n16,512,4,x\n16,512,4,096\n", "line 3: the cell '096' .* write 4096"),
        ("m n k note\n16 512 4 096\n", "the cell '096'"),
        ("m,n,k,,\n16,512,1,280,\n", "the cell '280'"),
        (with_size("batch,note", "1,024"), "the cell '024'"),
        (with_size("batch", "#REF!"), "batch is '#REF!'"),
        (with_size("batch", "####"), "batch is '####'"),
        ("name m n k\nlayer 1 8 16 32\n", "line 2 has more cells"),
        ("name m n k\n8 16 32\n", "line 2 has fewer cells"),
        ("name m n k\nup 8 16 x\n", "line 2 has no size under the header"),
        (" m n k\n1 280 64 64\n", "line 2 has more cells"),
        ("     m    n    k\n0    1    2    3\n..  ..  ...  ...\n", "line 3: m is '..'"),
        ("M (thousands),N,K\n1,2,3\n", "no line names"),
        ("M,N,K (x1024)\n1,2,3\n", "no line names"),
        ("m,n,k,trans\n1,2,3,yes\n", "trans is 'yes'"),
        ('m,n,k,note\n8,8,8,"first\n9,9,9,x\n7,7,7,y\n', "line 2 has a quote"),
        ('m,n,k,note\n1,1,1\n8,8,8,"first\n9,9,9,last"\n', "line 3 has a quote"),
        ('name,m,n,k\n"first,8,8,8\n"second",9,9,9\n', "line 2 has a quote"),
        (with_size("dtype", "fp16", "int4"), "line 3: the type 'int4' is not one of"),
        (with_size("type", "fp16", "mixed"), "line 3: type is 'mixed'.*--dtype overrules"),
        (with_size("precision", "16"), "line 2: the type '16'"),
        (with_size("a_type,b_type", "f16_r,f32_r"), "no dtype has A in float16, B in float32"),
        (with_size("a_type,d_type", "f16_r,f64_r"), "no dtype has A in float16, D in float64"),
        (with_size("a_type,c_type,d_type", "f16,f16,f32"), "C in float16, D in float32"),
        (with_size("a_type,compute_type", "f16_r,f16_r"), "sums in float16"),
        (with_size("transA", "maybe"), "line 2: transA is 'maybe'"),
        (with_size("T", "true"), "what holds for A and what for B"),
        (with_size("trans,transA", "NN,T"), "trans and transA disagree"),
        (with_size("transA,layoutA", "T,col"), "both a transpose and an order"),
        (with_size("layout", "C"), "write row or column"),
        (with_size("order,c_layout", "row,col"), "two orders"),
        (with_size("B", "0"), "line 2: B is '0'"),
        (with_size("B,batch", "2,3"), "B and batch disagree"),
        (with_size("A,B", "128,512"), "column B may not be the number of products"),
        (with_size("batch_size,seq_len", "2,4"), "give --batch 1"),
        (with_size("alpha", "1+2k"), "not a finite real number"),
        (with_size("beta", '"1,500"'), "write 1.500 or 1500"),
        (with_size("beta", "1e-400"), "too small"),
        (b"PK\x03\x04", "save the sheet as CSV"),
        pytest.param("\n" * (5 << 20), "larger than 4 MiB", id="huge"),
        pytest.param("".join(f"1 1 {k}\n" for k in range(1, 10_002)), "more than 10000", id="many"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=f"mine.csv: .*{cause}"):
        read(content)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"cannot read .*absent"):
        read_table(str(tmp_path / "absent"))


@given(st.sampled_from(["", "m,n,k\n", "m n k\n"]), st.text('012,.; "#e\n\r\0', max_size=20))
def test_any_text_is_refused_or_gives_positive_sizes(read, header, body):
    try:
        shapes = read(header + body)
    except ValueError:
        return
    assert shapes and all(0 < side < 2**31 for shape in shapes for side in shape.size)
