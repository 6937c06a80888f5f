"""The trace against counts that are known in another way."""

import numpy as np
import pytest

from clmatmul.core.precisions import FLOAT16, FLOAT32, FLOAT64
from clmatmul.core.problem import Problem
from clmatmul.core.vendor import vendor_of
from clmatmul.devices.targets import ALL_TARGETS
from clmatmul.explain import kernels
from clmatmul.explain.waves import IDLE, cost
from clmatmul.plan.methods import NAMED
from clmatmul.plan.plans import plan_product, traffic

LANES = np.arange(32)


def traced(name, target, problem):
    device = ALL_TARGETS[target]
    method = NAMED[name].configure(device, problem.precision)
    plan = plan_product(method, problem.product)
    ptx = kernels.ptx_of(kernels.multiplies_of(plan)[0].source, device, None)
    return kernels.trace(ptx, plan, problem, device), traffic(method, plan)


@pytest.mark.parametrize(
    ("name", "target", "problem"),
    [
        ("naive", "sm_75", Problem(1001, 515, 77, batch=3)),
        ("local", "sm_90", Problem(4096, 4096, 4096)),
        ("image", "gfx1030", Problem(512, 512, 512)),
        ("tensor", "gfx1100", Problem(512, 512, 512, FLOAT16)),
        *(
            pytest.param(*each, marks=pytest.mark.slow)
            for each in [
                ("register", "gfx803", Problem(4096, 4096, 4096, FLOAT64)),
                ("tiled", "sm_86", Problem(4096, 4096, 4096)),
                ("local", "gfx942", Problem(1001, 1001, 1001, trans="TT")),
                ("volkov", "sm_90", Problem(4096, 4096, 4096)),
                ("chien", "sm_90", Problem(4096, 4096, 4096)),
                ("skinny", "sm_90", Problem(1, 4096, 4096)),
                ("tiny", "sm_90", Problem(16, 16, 16, batch=8192)),
                ("tensor", "gfx942", Problem(4096, 4096, 4096, FLOAT16)),
                ("tensor", "gfx1201", Problem(4096, 4096, 4096, FLOAT16)),
            ]
        ),
    ],
)
def test_the_bytes_are_those_of_the_strategys_formula(name, target, problem, clang):
    trace, wanted = traced(name, target, problem)
    assert trace.counts.traffic == wanted and not trace.faults


def test_asynchronous_copies_and_ldmatrix_are_counted(clang):
    trace, wanted = traced("tensor", "sm_86", Problem(1024, 1024, 1024, FLOAT16))
    assert trace.counts.traffic.cached == wanted.cached
    assert wanted.local <= trace.counts.traffic.local < 1.1 * wanted.local  # and C's way out


@pytest.mark.slow
def test_the_copy_engine_is_named_and_the_rest_is_counted(clang):
    trace, _ = traced("emulated", "sm_90", Problem(4096, 4096, 4096, FLOAT32))
    subjects = {" ".join(each.reason.split()[1:3]) for each in trace.counts.omissions.values()}
    assert subjects == {"copy engine's", "matrix cores'"}
    assert trace.counts.omissions and trace.counts.sites and not trace.faults


def test_edges_and_irregular_loops_equal_a_count_by_hand(explain, file_with):
    body = """float sum = 0;
    if (row < m && col < n)
        for (int i = x % 3, side = 0; i < k - row; i += 2, side ^= 1)
            sum += b[(i * 7 + side * 40 + col / 3 * 5) % (k * n)];
    if (row < m && col < n) c[row * n + col] = sum;"""
    m, n, k = 9, 70, 90
    path = file_with(body.replace("for (", '_Pragma("nounroll") for ('))
    (found,) = explain("--kernel", path, "--size", f"{m}x{n}x{k}")
    instructions = sectors = 0
    for row, first, turn in np.ndindex(m, 3, k):
        i, col = LANES % 3 + 2 * turn, 32 * first + LANES
        places = ((i * 7 + turn % 2 * 40 + col // 3 * 5) % (k * n))[(i < k - row) & (col < n)]
        instructions, sectors = instructions + bool(places.size), sectors + len({*places // 8})
    load = found["lines"][0]
    assert (load["line"], load["instructions"], load["transactions"]) == (7, instructions, sectors)


def test_long_nested_loops_take_no_time(explain, file_with):
    body = """for (int j = 0; j < n; j++) {
        float sum = 0;
        for (int i = 0; i < k; i++) sum += b[i * n + j];
        c[col * n + j] = sum;
    }"""
    (found,) = explain("--kernel", file_with(body, "64", "m"), "--size", "4096")
    assert [each["instructions"] for each in found["lines"]] == [4096**3 // 32, 4096**2 // 32]


@pytest.mark.parametrize(
    ("target", "addresses", "width", "is_store", "passes", "ideal"),
    [
        ("sm_90", 4 * LANES, 4, False, 1, 1),
        ("sm_90", 0 * LANES, 4, False, 1, 1),
        ("sm_90", 8 * LANES, 4, True, 2, 1),
        ("sm_90", 128 * LANES, 4, True, 32, 1),
        ("sm_90", 132 * LANES, 4, True, 1, 1),
        ("sm_90", np.where(LANES < 3, 128 * LANES, IDLE), 4, False, 3, 1),
        ("sm_90", 16 * LANES, 16, False, 4, 4),
        ("sm_90", LANES // 2 * 16, 16, False, 2, 2),
        ("sm_90", LANES // 2 * 16, 16, True, 4, 4),
        # Lanes 0 to 3 read with 20 to 23 on RDNA 3, and with 4 to 7 on RDNA 4.
        ("gfx1100", LANES % 4 * 16 + LANES // 4 * 128 + LANES // 16 * 64, 16, False, 4, 4),
        ("gfx1201", LANES % 4 * 16 + LANES // 4 * 128 + LANES // 16 * 64, 16, False, 8, 4),
        ("gfx942", 4 * np.arange(64), 4, False, 2, 2),
        ("gfx950", 4 * np.arange(64), 4, False, 1, 1),
    ],
)
def test_the_banks(target, addresses, width, is_store, passes, ideal):
    device = ALL_TARGETS[target]
    found = cost(addresses[None], "local", width, is_store, vendor_of(device).memory_rules(device))
    assert (found.transactions[0], found.ideal[0]) == (passes, ideal)


@pytest.mark.parametrize(
    ("space", "addresses", "width", "wanted"),
    [
        ("global", 4 * LANES, 4, (4, 4, 1)),
        ("global", 4 * LANES + 4, 4, (5, 4, 1)),
        ("global", 4096 * LANES, 4, (32, 4, 32)),
        ("global", 4100 * LANES, 4, (32, 4, 8)),
        ("global", 0 * LANES, 16, (1, 1, 4)),
        ("private", 0 * LANES + 8, 4, (4, 4, 1)),
        ("image", LANES % 2 * 16, 16, (16, 8, 0)),
    ],
)
def test_sectors_and_texels(space, addresses, width, wanted):
    rules = vendor_of(device := ALL_TARGETS["sm_90"]).memory_rules(device)
    assert tuple(each[0] for each in cost(addresses[None], space, width, False, rules)) == wanted
