"""Asks a device's compiler about a plain kernel: its parameters, and its expressions' values.

This builds and runs the user's text, so the bench does it in a worker.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyopencl as cl

from clmatmul.compile.render import BuildError
from clmatmul.core.errors import Error
from clmatmul.core.problem import Problem, Size
from clmatmul.own import signature
from clmatmul.own.kernel import EVALUATOR, IN_LAUNCH_LINE, PlainKernel, PlainSource
from clmatmul.own.plans import Compiled, Values, mistake
from clmatmul.own.signature import FLOATING, INTEGERS, Parameter, Signatures, advice
from clmatmul.own.text import without_comments
from clmatmul.runtime.build import Programs
from clmatmul.runtime.scratch import upload
from clmatmul.runtime.session import Session

_UNDEFINED = re.compile(r"""(type name|identifier|declaration of function) ['"](\w+)['"]""")
_MOST_REBUILDS = 6


def evaluate(
    queue: cl.CommandQueue,
    kernel: PlainKernel,
    sizes: Sequence[Size],
    extra: tuple[str, ...] = (),
    factors: tuple[float, float] = (1, 0),
) -> list[Values]:
    """The launch line's expressions and those of `extra`, at each m, n and k."""
    expressions = (*kernel.launch.expressions, *extra)
    _program(queue, kernel, expressions)
    return _run(queue, _source(kernel, expressions), expressions, sizes, factors)


def evaluate_for(
    queue: cl.CommandQueue, kernel: PlainKernel, problem: Problem, extra: tuple[str, ...] = ()
) -> Values:
    size, factors = (problem.m, problem.n, problem.k), (problem.alpha.real, problem.beta.real)
    return evaluate(queue, kernel, [size], extra, factors)[0]


def examine(queue: cl.CommandQueue, kernel: PlainKernel, extra: tuple[str, ...] = ()) -> Compiled:
    """Raises `Error` for a mistake in the file, or in the kernel's name or the expressions."""
    expressions = (*kernel.launch.expressions, *extra)
    program, name = _program(queue, kernel, expressions), kernel.launch.kernel
    signatures = _signatures(queue, program, _source(kernel, expressions))
    if name not in signatures:
        cause = f"there is no kernel {name}; the file has {', '.join(signatures) or 'none'}"
        raise mistake(kernel, cause, advice(signatures, kernel.launch))
    built = Session.of(queue).programs.kernel(_source(kernel, expressions, name))
    facts = cl.kernel_work_group_info
    required = tuple(built.get_work_group_info(facts.COMPILE_WORK_GROUP_SIZE, queue.device))
    return Compiled(
        _without_typedefs(queue, kernel, signatures[name]),
        required if all(required) else None,
        built.get_work_group_info(facts.LOCAL_MEM_SIZE, queue.device),
    )


def _source(
    kernel: PlainKernel, expressions: tuple[str, ...], name: str = EVALUATOR
) -> PlainSource:
    # A register limit rebuilds the program from its binary, which forgets the parameters.
    options = re.sub(r"-cl-nv-maxrregcount[= ]\d+", "", kernel.options)
    options = f"{options} -cl-kernel-arg-info".strip()
    return replace(kernel.source(expressions), options=options, kernel=name)


def _program(
    queue: cl.CommandQueue, kernel: PlainKernel, expressions: tuple[str, ...]
) -> cl.Program:
    programs = Session.of(queue).programs
    try:
        return programs.get(_source(kernel, expressions))
    except Error as error:
        log = str(error)
    try:
        programs.get(kernel.source())  # a mistake in the file comes first, without our additions
    except BuildError as error:
        raise Error(f"{error}{_undefined_names(programs, kernel.source(), error.log)}") from None
    lines = [line for line in log.splitlines()[1:] if "error" in line] or [log]
    words = re.sub(rf"({IN_LAUNCH_LINE}|\S+):\d+:\d+: |error: ", "", lines[0])
    if place := re.search(rf"{IN_LAUNCH_LINE}:(\d+)", lines[0]):
        words = f"in `{expressions[min(int(place[1]), len(expressions)) - 1]}`, {words}"
    cause = f"{words}. An expression can use m, n, k and the file's macros"
    raise mistake(kernel, cause, advice(signature.read_signatures(kernel.text)))


def _undefined_names(programs: Programs, source: PlainSource, log: str) -> str:
    """SDKs leave their types and block sizes for the host program to define.

    An undefined type hides later errors, and makes its variables look undefined too. So types are
    given a meaning first, and the source is built again.
    """
    code, meanings = without_comments(source.code), dict[str, str]()
    for _ in range(_MOST_REBUILDS):
        new = {name: what for what, name in _UNDEFINED.findall(log) if name not in meanings}
        types = {
            name: " float"
            for name, what in new.items()
            if what == "type name" or re.search(rf"\b{name}\s+\w|[;{{}}]\s*{name}\s*\*", code)
        }
        if not new:
            break
        meanings |= types or {
            name: "(...) 1" if re.search(rf"\b{name}\s*\(", code) else " 1" for name in new
        }
        definitions = "".join(f"#define {name}{meaning}\n" for name, meaning in meanings.items())
        try:
            programs.get(replace(source, code=definitions + source.code))
            break
        except BuildError as error:
            log = error.log
    flags = " ".join(f"--set {name}=VALUE" for name in meanings if meanings[name][0] != "(")
    return f"\nNot defined: {', '.join(meanings)}." * bool(meanings) + (
        flags and f" For a macro that its host program defines, give {flags}"
    )


def _run(
    queue: cl.CommandQueue,
    source: PlainSource,
    expressions: Sequence[str],
    sizes: Sequence[Size],
    factors: tuple[float, float] = (1, 0),
) -> list[Values]:
    values = np.zeros((len(sizes), len(expressions)), np.int64)
    given, found = (upload(queue.context, each) for each in (np.array(sizes, np.int64), values))
    evaluator = Session.of(queue).programs.kernel(source)
    evaluator(queue, (len(sizes),), (1,), given, found, *map(np.float32, factors))
    cl.enqueue_copy(queue, values, found)
    return [dict(zip(expressions, row, strict=True)) for row in values.tolist()]


def _signatures(queue: cl.CommandQueue, program: cl.Program, source: PlainSource) -> Signatures:
    found: Signatures = {}
    for name in filter(None, str(program.get_info(cl.program_info.KERNEL_NAMES)).split(";")):
        if name != EVALUATOR:
            built = Session.of(queue).programs.kernel(replace(source, kernel=name))
            try:
                found[name] = tuple(_parameter(built, place) for place in range(built.num_args))
            except cl.Error:  # a driver need not tell
                found[name] = signature.read_signatures(source.code).get(name, ())
    return found


def _parameter(kernel: cl.Kernel, place: int) -> Parameter:
    facts, spaces = cl.kernel_arg_info, cl.kernel_arg_address_qualifier
    name, spelling = (str(kernel.get_arg_info(place, f)) for f in (facts.NAME, facts.TYPE_NAME))
    space = kernel.get_arg_info(place, facts.ADDRESS_QUALIFIER)
    kind = signature.type_name(spelling)
    if space == spaces.LOCAL:
        return Parameter(name, "local", kind)
    if "*" in spelling:
        return Parameter(name, "pointer", kind)
    if kind.startswith("image") or space == spaces.GLOBAL:
        return Parameter(name, "image", kind)
    return Parameter(name, "value", kind)


def _without_typedefs(
    queue: cl.CommandQueue, kernel: PlainKernel, parameters: tuple[Parameter, ...]
) -> tuple[Parameter, ...]:
    """Drivers give the name that the file uses, such as `real`. A struct keeps its name."""
    known = {*FLOATING, *INTEGERS, "void"}
    typed = (each for each in parameters if each.kind in ("pointer", "value"))
    # The lowest byte of a 1 is 0 in every floating-point type.
    questions = {
        each.type: (
            f"sizeof({each.type})",
            f"vec_step({each.type})",
            f"((union {{ {each.type} x_; uchar byte_; }}){{({each.type})1}}).byte_",
        )
        for each in typed
        if each.element not in known
    }
    if not (expressions := sum(questions.values(), ())):
        return parameters
    try:
        (values,) = _run(queue, _source(kernel, expressions), expressions, [(1, 1, 1)])
    except Error:
        return parameters
    names = {}
    for name, asked in questions.items():
        size, width, is_integer = (values[each] for each in asked)
        scalars = INTEGERS if is_integer else FLOATING
        scalar = next((each for each in scalars if scalars[each] * width == size), name)
        names[name] = scalar + str(width) * (width > 1)
    return tuple(each._replace(type=names.get(each.type, each.type)) for each in parameters)
