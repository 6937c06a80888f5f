"""Plans a plain kernel for a card that is not there. clang works out its launch line."""

import re
from dataclasses import replace

import numpy as np

from clmatmul.core.description import Description
from clmatmul.core.errors import Error
from clmatmul.core.problem import Problem
from clmatmul.explain.kernels import ptx_of
from clmatmul.explain.trace.ptx import parse, variables_in
from clmatmul.own.kernel import PlainKernel, before_expressions
from clmatmul.own.launch_line import split
from clmatmul.own.plans import Compiled, Values
from clmatmul.own.signature import FLOATING, INTEGERS, Parameter, read_signatures
from clmatmul.own.text import without_comments

_C_TYPES = {"f32": "float", "f64": "double", "u16": "short", "u32": "int", "u64": "long"}


def signature_of(kernel: PlainKernel) -> tuple[Parameter, ...]:
    if not (parameters := read_signatures(kernel.text).get(kernel.launch.kernel)):
        raise ValueError(
            f"without a device, the kernel {kernel.launch.kernel} cannot be found in "
            f"{kernel.name}. If a macro declares it, use --device"
        )
    return parameters


def examine(kernel: PlainKernel, problem: Problem, device: Description) -> tuple[Compiled, Values]:
    name, parameters = kernel.launch.kernel, signature_of(kernel)
    attribute = rf"reqd_work_group_size\s*\(([^{{}};]*?)\)\s*\)\s*\)[^{{}};]*\b{name}\s*\("
    required = [
        each
        for found in re.findall(attribute, without_comments(kernel.text))[:1]
        for each in split(found)
    ]
    expressions = (*kernel.launch.expressions, *required)
    lines = [
        *before_expressions(kernel.following_macros),
        *(f"#define {side} {getattr(problem, side)}L" for side in "mnk"),
        *(f"#define {each} {float(getattr(problem, each).real)}f" for each in ("alpha", "beta")),
        f"constant long values_[] = {{1, {', '.join(f'(long)({each})' for each in expressions)}}};",
    ]
    text = ptx_of(replace(kernel.source(), code="\n".join([kernel.code, *lines])), device, None)
    if not (array := variables_in(text).get("values_")) or not array.content:
        raise Error(f"clang could not work out the launch line of {kernel.name}")
    values = dict(zip(expressions, np.frombuffer(array.content, "<i8")[1:].tolist(), strict=True))

    def without_typedef(parameter: Parameter, declaration: str) -> Parameter:
        if parameter.kind != "value" or parameter.element in FLOATING | INTEGERS:
            return parameter
        return parameter._replace(type=_C_TYPES.get(declaration.split()[1][1:], parameter.type))

    typed = map(without_typedef, parameters, parse(text, name).parameters.values())
    return Compiled(tuple(typed), tuple(values[each] for each in required) or None), values
