"""Turns a rendered kernel into the page that `clmatmul kernel` prints: the same program, shorter.

A template serves every configuration, so any one of them has helpers that it does not use and
loops that run once. These passes work on the layout that `tidy` gives.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate

from clmatmul.compile.tidy import CONTROL, STEP, blanked

WIDTH = 104
_LEAST_LINE = 12

# A function, type or macro at the top level, with the comment above it.
_DEFINITION = re.compile(
    r"""(?mx) (?P<comment> (?:^//.*\n)* )
    (?P<code> ^INLINE\ [^(\n]*?(?P<function>\w+)\( .*\n (?:(?:[ \#].*)?\n)*? }\n
            | ^typedef\ struct\ {\n (?:\ .*\n)* }\ (?P<struct>\w+);\n
            | ^typedef\ [\w ]+\ (?P<type>\w+); .*\n
            | ^\#define\ (?P<macro>\w+) (?:.*\\\n)* .*\n )"""
)
# A counting loop, with the hint above it. Its body is the rest of the line or the lines below.
_LOOP = re.compile(
    r"""(?mx) ^(?:\ *\#pragma\ unroll.*\n)? (?P<indent>\ +)
    for\ \(int\ (?P<index>\w+)\ =\ (?P<start>\d+);\ (?P=index)\ <\ (?P<stop>[^;]+);
    \ (?P=index)(?:\+\+|\ \+=\ (?P<step>[^),;]+))\)
    (?:\ {\n (?P<block>(?:(?:(?P=indent)\ .*)?\n)*) (?P=indent)}\n
     | \n (?P<below>(?:(?P=indent)\ .*\n)+)
     | \ (?P<beside>.*;)\n )"""
)
_DECLARED = re.compile(r"(?:\w |\*|, )(\w+)(?:\[[^=;]*\])?(?: =|;)")
_FACTORS = r"(?: \* [A-Z_]+\b(?:\(\w+\))?)+"
_NO_OPERATION = re.compile(
    rf"(?<=[\w)\]]) (?:\* 1|[+^] 0(?:{_FACTORS})?)(?=[;,)\]]| [-+<] |$)"
    rf"|(?<=\[0){_FACTORS}(?=\])|(?:(?<=[(\[])|(?<=[=,] ))0 \+ "
)
_BREAK = re.compile(r"(?<=,) | (?=(?:::?|[?+-]|&&|\|\|) )|(?<= =) ")


def for_reading(code: str) -> str:
    code = _without_unused(_without_single_trips(code))
    lines = re.sub(r"(?m)^( *(?:for|if) .*\))\n +\{$", r"\1 {", code).splitlines()
    return "".join(f"{part}\n" for line in lines for part in _folded(_simple(line)))


def _without_unused(code: str) -> str:
    bare = blanked(code)
    if "##" in bare:  # the preprocessor makes names that cannot be seen here
        return code
    uses = Counter(re.findall(r"\w+", bare))
    for found in _DEFINITION.finditer(code):
        name = found["function"] or found["struct"] or found["type"] or found["macro"]
        if uses[name] == re.findall(r"\w+", blanked(found["code"])).count(name):
            # The comment belongs to the whole paragraph, and goes with the last of it.
            after = code[found.end() :]
            before = code[: found.start(0 if after.startswith("\n") else "code")]
            return _without_unused(re.sub(r"\n{3,}", "\n\n", before + after))
    return code


def _without_single_trips(code: str) -> str:
    definitions = re.findall(r"(?m)^ *#define (\w+) (.*)", blanked(code))
    names = Counter(name for name, _ in definitions)
    macros = {name: body for name, body in definitions if names[name] == 1}
    place = 0
    while loop := _LOOP.search(code, place):
        stop, step = (_value(each, macros) for each in (loop["stop"], loop["step"] or "1"))
        runs_once = stop and step and 0 < stop - int(loop["start"]) <= step
        if runs_once and (body := _body_alone(loop, code)):
            code, place = code[: loop.start()] + body + code[loop.end() :], loop.start()
        else:
            place = loop.end("stop")
    return code


def _value(expression: str, macros: dict[str, str]) -> int | None:
    """Of whole numbers, added, multiplied and divided. None for anything else."""
    for _ in range(8):
        expression = re.sub(r"\w+", lambda word: macros.get(word[0], word[0]), expression)
    if not re.fullmatch(r"[\d +*/()]{1,400}", expression) or "**" in expression:
        return None
    try:
        return int(eval(expression.replace("/", "//")))
    except (SyntaxError, TypeError, ZeroDivisionError):
        return None


def _body_alone(loop: re.Match[str], code: str) -> str | None:
    """With the index's one value in its place. None if the body needs to be in a loop."""
    indent, index = loop["indent"], loop["index"]
    body = textwrap.dedent(loop["block"] or loop["below"] or loop["beside"] or "")
    words = "break|continue" if loop["block"] else "break|continue|else"
    if re.search(rf"\b(?:{words}|{index}(?:\+\+|--| [-+*]?= ))", blanked(body)):
        return None
    body = re.sub(
        rf'"[^"]*"|//.*|(?<![.>])\b({index})\b',
        lambda found: loop["start"] if found[1] else found[0],
        textwrap.indent(body, indent).rstrip() + "\n",
    )
    if not loop["block"]:
        return body
    before, after = code[: loop.start()].rstrip(), code[loop.end() :]
    if CONTROL.match(before.rpartition("\n")[2].lstrip()) and before.endswith((")", "else")):
        outer = indent[STEP:]  # it was the one statement of a loop or a condition
        return f"{outer}{{\n{body}{outer}}}\n"
    # Its variables must not meet others of the same name in the function.
    around = blanked(re.split(r"\n(?=\w)", before)[-1] + after.partition("\n}\n")[0])
    statements = re.findall(rf"(?m)^{indent}(?!for |if )\w+ .*", blanked(body))
    if set(_DECLARED.findall("\n".join(statements))) & set(re.findall(r"(?<![.>])\b\w+", around)):
        return f"{indent}{{\n{textwrap.indent(body, ' ' * STEP)}{indent}}}\n"
    return body


def _simple(line: str) -> str:
    """Without the `* 1` and `+ 0` that a template or a single trip leaves."""
    while found := _NO_OPERATION.search(blanked(line)):
        line = line[: found.start()] + line[found.end() :]
    return line


def _folded(line: str) -> Iterator[str]:
    indent = " " * (len(line) - len(line.lstrip()) + STEP)
    while len(line) > WIDTH and not line.lstrip().startswith(("#", "//")):
        bare = blanked(line, "_")
        depths = [*accumulate((letter == "(") - (letter == ")") for letter in bare)]
        room = range(len(indent) + _LEAST_LINE, WIDTH + 1)
        if places := [found.start() for found in _BREAK.finditer(bare) if found.start() in room]:
            cut = min(places[::-1], key=lambda at: (depths[at], bare[at - 1] != ","))
            if CONTROL.match(line.lstrip()):  # its body goes on a line of its own
                ends = (at + 1 for at in room if bare[at : at + 2] == ") " and not depths[at])
                cut = next((at for at in ends if line[at:] != " {"), cut)
            head, tail = line[:cut], line[cut:].lstrip()
        elif line.count('"', 0, cut := line.rfind(" ", room.start, WIDTH - 1) + 1) % 2:
            head, tail = line[:cut] + '"', '"' + line[cut:]  # C joins neighbouring strings
        else:
            break
        yield head
        line = indent + tail
    yield line
