"""The rendered source, which people read."""

import re
from textwrap import dedent

import pytest
from descriptions import AVX2, NVIDIA
from exact_products import Case, configured

from clmatmul.compile.render import Source
from clmatmul.compile.tidy import tidy
from clmatmul.core.precisions import FLOAT16
from clmatmul.core.problem import Problem
from clmatmul.strategies import STRATEGIES

TIDY = dedent("""\
    #define TWICE(x) \\
        (2 * (x))

    constant int table[] = {
        1, 2,
        3, 4,
    };

    kernel __attribute__((reqd_work_group_size(8, 1, 1)))
    void sample(global int *x,
                global int *y) {
        const int format = x[0]
            + x[1]
            + x[2];
        format_of[0] = x[0]
            + x[1];
        if (format) {  // a remark
            x[0] = 1;  // another
            x[1] = 2;
        } else
            x[0] = 3;
        #pragma unroll
        for (int i = 0; i < 2; i++)
            #pragma unroll
            for (int j = 0; j < 2; j++) {
                if (i == j
                    && format) {
                    y[i] = call(x[i],
                                x[j]);
                }
                // The end.
            }
        /* Nothing opens here: ( { */
        asm("// nor here: ("
            : "=r"(x[0]),
            "=r"(x[1]));
        while (x[0])
            if (x[1])
                x[0]--;
    }
    """)


def test_indentation_follows_the_structure():
    flat = re.sub(r"(?m)^ +", "", TIDY).replace("\n\n", "\n\n\n\n").replace("\n}", "\n\n}")
    assert tidy(f"\n\n{flat}\n\n") == TIDY


@pytest.mark.parametrize("device", [NVIDIA, AVX2], ids=lambda device: device.name)
@pytest.mark.parametrize("name", STRATEGIES)
def test_kernels_come_out_as_plain_indented_c(name, device):
    plan = Case(configured(name, device, FLOAT16), Problem(33, 31, 17, FLOAT16)).plan
    for launch in plan.launches:
        source = launch.source.render()
        assert not re.search(r"(?m)\$\{|<%|^ *##|\n\n\n| $", source)
        assert re.search(r"(?m)^kernel ", source)
        assert source.endswith("\n}\n")


def test_a_missing_value_is_an_error_and_not_false():
    with pytest.raises(NameError, match="is not defined"):
        Source.of("pack/scale").render()
