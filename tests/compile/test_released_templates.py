"""The files in released/ are what `kernel NAME --emit` wrote at 2f96d01, for gfx1030 and sm_90."""

import json
import shutil
from pathlib import Path

import pytest
from descriptions import AVX512, NVIDIA, TARGETS
from exact_products import Case
from simulator import simulate

from clmatmul.cli import main
from clmatmul.compile.render import UserTemplate
from clmatmul.core.precisions import FLOAT16, FLOAT64
from clmatmul.core.problem import Problem
from clmatmul.plan.methods import NAMED
from clmatmul.strategies.blocked import shape

RELEASED = Path(__file__).with_name("released")
CARD = TARGETS["gfx1030"]
SMALL = shape(8, 8, 4, 4)


def case(file, problem, device=CARD, **params):
    strategy = NAMED[Path(file).name.partition(".")[0]].configure(device, problem.precision, params)
    template = UserTemplate(file, (RELEASED / file).read_text(encoding="utf-8"))
    return Case(strategy, problem, template=template)


@pytest.fixture
def run(require):
    require(shutil.which("oclgrind"), "oclgrind")

    def check(cases):
        log, counts = simulate([each.run for each in cases])
        assert not log, log[:3000]
        assert len(counts) == len(cases) > 0

    return check


def test_saved_sources(run):
    problem = Problem(8, 12, 12, alpha=2, beta=-1)
    run([case(file.name, problem) for file in RELEASED.glob("*.cl")])


def test_saved_templates(run):
    odd = Problem(9, 7, 21, FLOAT16, trans="TN", alpha=2, beta=-1)
    even = Problem(8, 12, 24, FLOAT64)
    run(
        [
            *(case(f"{name}.cl.mako", odd) for name in ("naive", "skinny", "volkov")),
            case("register.cl.mako", odd, **SMALL),
            case("tiled.cl.mako", even, AVX512, **SMALL, vector=2),
            case("local.cl.mako", odd, **SMALL),
            case("local.cl.mako", Problem(9, 35, 7), NVIDIA, **SMALL),
            case("local.cl.mako", even, **SMALL, split_k=2),
            case("image.cl.mako", odd, **SMALL, image="2d", layout="linear"),
            case("image.cl.mako", even, **SMALL, image="2d", layout="tiled"),
            case("image.cl.mako", even, **SMALL, image="buffer"),
        ]
    )


def test_the_flag_takes_one(capsys):
    flags = "--strategy naive --size 33x31x17 --peer none --format json --template"
    assert main(["bench", *flags.split(), str(RELEASED / "naive.cl.mako")]) == 0
    original, saved = json.loads(capsys.readouterr().out)["rows"]
    assert saved["variant"].startswith("template=") and saved["error"] == original["error"]


def test_a_saved_wgmma_source_gets_the_arguments_that_it_takes():
    saved = case("sm_90/tensor.cl", Problem(512, 512, 512, FLOAT16), NVIDIA)
    (launch,) = saved.plan.launches
    signature = saved.template.text.partition("void gemm(")[2].partition(")")[0]
    assert len(launch.arguments) + len(launch.views) == signature.count(",") + 1


def test_a_saved_wgmma_source_on_a_gpu(hopper, description, queue):
    case("sm_90/tensor.cl", Problem(2504, 2560, 328, FLOAT16, beta=-1), description).run(queue)
