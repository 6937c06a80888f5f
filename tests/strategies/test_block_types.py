"""A type whose elements are stored in blocks is one row of data, and each strategy takes it."""

import numpy as np
import pyopencl as cl
import pytest
from exact_products import configured

from clmatmul.core.dtypes import FLOAT, DType, Encoding
from clmatmul.core.errors import Unsuitable
from clmatmul.core.precisions import FLOAT16, FLOAT32
from clmatmul.core.problem import Problem
from clmatmul.plan.methods import NAMED
from clmatmul.plan.plans import plan_product
from clmatmul.runtime.session import Session

# Sixteen elements in nine bytes: a scale, and then four bits for each.
_BITS = Encoding("uchar", FLOAT, "return bits[0] * ((bits[1 + i / 2] >> i % 2 * 4 & 15) - 8);")
NIBBLES = DType("nibbles", np.dtype("V9"), "nibbles", encoding=_BITS, block=16)


def problem_in(precision):
    return Problem(19, 37, 48, precision.storing(b=NIBBLES), batch=2, trans="NT")


def test_a_view_counts_whole_blocks():
    assert problem_in(FLOAT32).views[1].nbytes == 2 * 37 * 3 * 9


@pytest.mark.parametrize("precision", [FLOAT32, FLOAT16], ids=str)
@pytest.mark.parametrize("name", [name for name in NAMED if name != "emulated"])
def test_the_product_is_exact(name, precision, queue, description):
    strategy, problem = configured(name, description, precision), problem_in(precision)
    random = np.random.default_rng(0)
    a = random.integers(-2, 3, problem.shapes[0]).astype(precision.a.numpy)
    scales, codes = random.integers(1, 3, (2, 37, 3, 1)), random.integers(0, 16, (2, 37, 3, 16))
    blocks = np.concatenate([scales, codes[..., ::2] | codes[..., 1::2] << 4], -1).astype(np.uint8)
    c = np.empty(problem.shapes[2], precision.result.numpy)

    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    arrays = dict(a=a, b=blocks, c=c)
    memory = {name: cl.Buffer(queue.context, flags, hostbuf=each) for name, each in arrays.items()}
    session = Session.of(queue)
    built = session.build(plan_product(strategy, problem.product))
    list(session.launches(queue, built, memory, 1, 0))
    cl.enqueue_copy(queue, c, memory["c"])
    b = (scales * (codes - 8)).reshape(2, 37, 48).transpose(0, 2, 1)
    np.testing.assert_array_equal(c, a.astype(float) @ b)


def test_emulation_refuses_it(description):
    with pytest.raises(Unsuitable, match="blocks"):
        plan_product(NAMED["emulated"].configure(description, FLOAT32), problem_in(FLOAT32).product)
