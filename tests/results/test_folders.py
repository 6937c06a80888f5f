from pathlib import Path

import pytest

from clmatmul.results import load, references
from clmatmul.results.files.folders import without_folders


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("error: /home/me/.cache/pocl/temp_a1.cl:3:9: n / 4", "error: temp_a1.cl:3:9: n / 4"),
        ("/tmp/a.cl:1 <Spelling=/home/me/b.h:2:3>: x", "a.cl:1 <Spelling=b.h:2:3>: x"),
        ("/tmp/a.cl has 5 GFLOP/s", "a.cl has 5 GFLOP/s"),
        ("cannot write /home/john.doe: it is full", "cannot write ...: it is full"),
        ("in /home/me/My Kernels/a.cl, line 3", "in a.cl, line 3"),
        ("in /home/jürgen/x/ or ~/work or ../up/a.h", "in ... or ... or a.h"),
        ("from secret/inc/defs.h:3", "from defs.h:3"),
        (r"from secret\inc\defs.h:3", "from defs.h:3"),
        (r"C:\Users\John O'Doe\AppData\OCL1.cl:3:9: error", "OCL1.cl:3:9: error"),
        (r"C:\Program Files (x86)\OneDrive - Acme\a.dll failed", "a.dll failed"),
        (r"denied: 'C:\\Users\\John Doe'", "denied: '...'"),
        (r'"C:\Users\me\a.cl", line 3', '"a.cl", line 3'),
        (r"\\server\share\a.cl or D:/work/b.cl", "a.cl or b.cl"),
        ("--build-options=-I /home/me -DX=1", "--build-options=-I ... -DX=1"),
        ("-Isecret -I My Headers -DROOT=/home/me -w", "-I ... -I ... -DROOT=... -w"),
        (r'-I "C:\Users\John Doe" -isystem inc', "-I ... -isystem ..."),
        ("-include /home/me/defs.h", "-include defs.h"),
        ("could not build a.cl with -I inc:\nwhy", "could not build a.cl with -I ...:\nwhy"),
    ],
)
def test_a_path_loses_its_folders(text, left):
    assert without_folders(text) == without_folders(left) == left


@pytest.mark.parametrize(
    "text",
    [
        "128x128/16x8 at 5 GFLOP/s, 7/9 sizes, N/A, and/or",
        "sgemm(m, n, k) global=(n / 4, (m+3)/TILE/2) local=(n/wpt/2, m /4, n /TILE)",
        'x = -INFINITY; /* a/b */ //c/d\n printf("x:\\n"); y = 1./z/w; \\',
        "see docs/results.md or https://example.org/a/b.h",
        "--inspect -cl-mad-enable",
    ],
)
def test_other_text_is_untouched(text):
    assert without_folders(text) == text


def test_measured_files_are_untouched():
    recorded = Path(__file__).parents[2].glob("bench/results/*/*.json")
    for path in *references.FOLDER.glob("*.json"), *recorded:
        assert without_folders(results := load(path)) == results
