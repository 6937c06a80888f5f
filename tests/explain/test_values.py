"""A value that is kept as a sum equals the same arithmetic on every element."""

import operator
import random

import numpy as np
import pytest

from clmatmul.explain.trace.arithmetic import as_type, compare, compute
from clmatmul.explain.trace.ptx import Operation
from clmatmul.explain.trace.values import Value

SHAPE = 5, 1, 1, 3, 8  # rounds, three axes of groups, and work-items


def whole(value):
    return np.broadcast_to(value.dense(), SHAPE).astype(object)


@pytest.mark.parametrize("seed", range(30))
def test_any_expression(seed):
    draw = random.Random(seed)
    pool = [Value.along(axis, np.arange(SHAPE[-1 - axis])) for axis in (0, 1, 4)]
    pool += map(Value, (1, 4, 7, -32, 0x3FFFFFFC, 96))
    binary = operator.add, operator.sub, operator.mul, operator.and_, operator.or_, operator.xor
    for _ in range(40):
        x, y, function = draw.choice(pool), draw.choice(pool), draw.choice(binary)
        made = function(x, y)
        assert (whole(made) == function(whole(x), whole(y))).all()
        divisor = draw.choice((2, 3, 16, 1000))
        quotient, rest = divmod(made, divisor)
        assert (whole(quotient) == whole(made) // divisor).all()
        assert (whole(rest) == whole(made) % divisor).all()
        assert made.bounds == (whole(made).min(), whole(made).max())
        short = as_type(made, "s16")
        assert (whole(short) == (whole(made) + 2**15) % 2**16 - 2**15).all()
        pool += short, quotient, rest


def test_an_address_stays_a_sum():
    item, group, step = (Value.along(axis, np.arange(n)) for axis, n in enumerate((64, 4096, 4096)))
    index = as_type((group * Value(64) | item) * Value(4096) + step, "s32")
    assert [term.array.size for term in index.terms].count(4096) == 2
    assert compare("lt", index, Value(2**30)).first == 1


@pytest.mark.parametrize(
    ("opcode", "operands", "wanted"),
    [
        ("div.s32", (-7, 2), -3),
        ("rem.s32", (-7, 2), -1),
        ("shr.s32", (-8, 1), -4),
        ("shr.u32", (-8, 1), 2**31 - 4),
        ("mul.hi.u32", (-1, -1), 2**32 - 2),
        ("mul.hi.u64", (600, 0xAAAAAAAAAAAAAAAB), 400),
        ("mul.wide.s32", (2**32 - 1, 4), -4),
        ("cvt.u64.u32", (-1,), 2**32 - 1),
        ("cvt.s64.s32", (2**32 - 1,), -1),
        ("bfe.u32", (0xABCD, 4, 8), 0xBC),
        ("bfi.b32", (0x12, 0xABCD, 4, 8), 0xA12D),
        ("prmt.b32", (0x44332211, 0x88776655, 0x7410), 0x88552211),
        ("shf.l.wrap.b32", (0x80000000, 1, 1), 3),
        ("setp.lt.u32", (-1, 1), 0),
        ("setp.neu.f32", (0x80000000, 0), 0),
        ("min.u32", (-1, 5), 5),
    ],
)
def test_an_instruction(opcode, operands, wanted):
    operation = Operation(opcode, ["%r0"], "", 1)
    assert compute(operation, list(map(Value, operands)))[0].first == wanted
