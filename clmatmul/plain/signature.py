"""A kernel's parameters, and the launch line that their names suggest."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from clmatmul.plain.launch_line import (
    FACTORS,
    Argument,
    Integer,
    LaunchLine,
    LocalBytes,
    Matrix,
    Preparation,
    ScaleFactor,
    split,
)
from clmatmul.plain.text import without_comments

# The bytes of each scalar type.
FLOATING = {"half": 2, "float": 4, "double": 8}
INTEGERS = {
    sign + name: size
    for name, size in {"char": 1, "short": 2, "int": 4, "long": 8}.items()
    for sign in ("", "u")
}
EXAMPLE = LaunchLine("sgemm", (*map(Integer, "mnk"), *map(Matrix, "abc")), ("n", "m"), ("16", "16"))

_ATTRIBUTE = r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)"
_KERNEL = re.compile(
    rf"\b(?:__)?kernel\s+(?:{_ATTRIBUTE}\s*)*void\s+(?:{_ATTRIBUTE}\s*)*(\w+)\s*"
    r"\(([^{};]{0,4000})\)\s*\{"
)
_QUALIFIER = re.compile(
    r"\b_*(global|local|constant|private|const|restrict|volatile|read_only)_*\b"
)
# Each size, and the names that people give it, for row-major operands.
_SIZES = {
    "m": r"m|mdim|[ac]?(h|height|rows)[ac]?",
    "n": r"n|ndim|ld[bc]|[bc]?(w|width|cols|columns)[bc]?",
    "k": r"k|kdim|p|pdim|lda|depth|inner|a(w|width|cols|columns)|(w|width|cols|columns)a"
    r"|b(h|height|rows)|(h|height|rows)b",
}


class Parameter(NamedTuple):
    name: str
    kind: Literal["pointer", "local", "image", "value"]
    type: str  # of the value or of what it points to, such as "uint" or "float4"
    is_const: bool = False

    @property
    def element(self) -> str:
        return re.sub(r"(2|3|4|8|16)$", "", self.type)

    def __str__(self) -> str:
        space = {"pointer": "global ", "local": "local "}.get(self.kind, "")
        return f"{space}{self.type} {'*' * bool(space)}{self.name}"


Signatures = dict[str, tuple[Parameter, ...]]  # by the kernel's name


def type_name(spelling: str) -> str:
    words = " ".join(_QUALIFIER.sub("", spelling).replace("*", " ").split())
    return "uint" if words == "unsigned" else words.replace("unsigned ", "u")


def read_signatures(text: str) -> Signatures:
    """As far as they can be read without a compiler."""
    found = _KERNEL.findall(without_comments(text))
    return {name: tuple(map(_parameter, split(inside))) for name, inside in found}


def _parameter(declaration: str) -> Parameter:
    declaration = re.sub(_ATTRIBUTE, "", declaration)
    name = (re.findall(r"\w+", declaration.partition("[")[0]) or [""])[-1]
    spelling = declaration[: declaration.partition("[")[0].rfind(name)]
    if "image" in spelling:
        return Parameter(name, "image", type_name(spelling), is_const=True)
    if not re.search(r"[*\[]", declaration):
        return Parameter(name, "value", type_name(spelling))
    kind: Literal["local", "pointer"] = "local" if "local" in spelling else "pointer"
    return Parameter(name, kind, type_name(spelling), "const" in spelling.partition("*")[0])


def misfit(
    arguments: Sequence[Argument], parameters: Sequence[Parameter], sums: str = ""
) -> str | None:
    """Why the kernel cannot take these arguments. Alpha and beta may have the C type `sums`."""
    if len(arguments) != len(parameters):
        return f"it gives {len(arguments)} arguments, and the kernel takes {len(parameters)}"
    for number, (argument, parameter) in enumerate(zip(arguments, parameters, strict=True), 1):
        if isinstance(argument, Matrix):
            fits = parameter.kind == ("image" if argument.is_image else "pointer")
        elif isinstance(argument, LocalBytes):
            fits = parameter.kind == "local"
        elif isinstance(argument, ScaleFactor) and parameter.type == sums:
            fits = parameter.kind == "value"
        else:
            others = FLOATING if isinstance(argument, Integer) else INTEGERS
            fits = parameter.kind == "value" and parameter.element not in others
        if not fits:
            return f"argument {number} is `{argument}`, where the kernel takes `{parameter}`"
    return None


def advice(text: str, signatures: Signatures, given: LaunchLine | None = None) -> str:
    """Shows a right line. The sizes of `given` are kept, and so are its arguments if they fit."""
    matrices = {
        name: sum(each.kind in ("pointer", "image") for each in parameters)
        for name, parameters in signatures.items()
    }
    names = [name for name, count in matrices.items() if count >= 3]
    if not names:
        return f"A kernel must take A, B and C, and its line looks like\n// launch: {EXAMPLE}"
    if given and given.kernel in names:
        names = [given.kernel]
    lines = []
    for name in names[:5]:
        line = _guess(name, signatures[name], text)
        if given:
            fits = misfit(given.arguments, signatures[name]) is None
            line = replace(given, kernel=name, arguments=(given if fits else line).arguments)
        if Matrix("c", (Preparation("image"),)) not in line.arguments:
            lines.append(line)
    if not lines:
        return "No line fits a kernel that writes C to an image: make C a `global` pointer."
    return offer(*lines)


def offer(*lines: LaunchLine) -> str:
    shown = "\n".join(f"// launch: {line}" for line in lines)
    return f"This line fits the kernel; check its sizes:\n{shown}"


def _guess(kernel: str, parameters: Sequence[Parameter], text: str) -> LaunchLine:
    code = without_comments(text)
    start = next((each.start() for each in _KERNEL.finditer(code) if each[1] == kernel), 0)
    body = code[start : end.start() if (end := _KERNEL.search(code, start + 8)) else None]
    sizes = ("n", "m")
    if re.search(r"(?i)(\bi|row\w*)\s*=[^;,]*get_(global|group)_id\s*\(\s*0", body):
        sizes = ("m", "n")
    required = re.search(r"reqd_work_group_size\s*\(([^,()]+),([^,()]+),", body)
    tile = re.search(r"local\s[^;(,]*\[(\w+)\]\s*\[\1\]", body)
    local = (
        tuple(map(str.strip, required.groups())) if required else (tile[1] if tile else "16",) * 2
    )
    arguments = _arguments(parameters)
    is_square = not {Integer("m"), Integer("k")} & set(arguments)
    return LaunchLine(kernel, arguments, sizes, local, "m == n && n == k" * is_square)


def _arguments(parameters: Sequence[Parameter]) -> tuple[Argument, ...]:
    def bare(each: Parameter) -> str:
        return re.sub(r"_|num|matrix|mat|size|^d_|^ui", "", each.name.lower())

    def assign(chosen: list[Parameter], patterns: dict[str, str]) -> dict[str, str]:
        """By name where it tells, and then in order."""
        named = {
            each.name: role
            for each in chosen
            for role, pattern in patterns.items()
            if re.fullmatch(pattern, bare(each))
        }
        left = [role for role in patterns if role not in named.values()] or list(patterns)
        unnamed = (each.name for each in chosen if each.name not in named)
        return named | {name: left[place % len(left)] for place, name in enumerate(unnamed)}

    matrices = [each for each in parameters if each.kind in ("pointer", "image")]
    values = [each for each in parameters if each.kind == "value"]
    factors = [each for each in values if each.element in FLOATING or bare(each) in FACTORS]
    sizes = [each for each in values if each not in factors]
    matrices.sort(key=lambda each: not each.is_const)  # the result is not constant
    roles = assign(matrices, {"a": "a", "b": "b", "c": "c|out|output|result|dst"})
    roles |= assign(factors, {name: name for name in FACTORS})
    roles |= assign(sizes, _SIZES) if len(sizes) > 1 else {each.name: "n" for each in sizes}

    def argument(each: Parameter) -> Argument:
        if each.kind == "local":
            return LocalBytes(f"16 * 16 * sizeof({each.type})")
        if each in matrices:
            return Matrix(roles[each.name], (Preparation("image"),) * (each.kind == "image"))
        return ScaleFactor(roles[each.name]) if each in factors else Integer(roles[each.name])

    return tuple(map(argument, parameters))
