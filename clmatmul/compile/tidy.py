"""Lays rendered OpenCL C out as a person would."""

import re

WIDTH = 104  # within which templates keep their lines
_STEP = 4
_CONTROL = re.compile(r"(} )?(for|if|else|while)\b")
STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\\n])*"|(//[^\n]*|/\*.*?(?:\*/|\Z))', re.DOTALL)


def tidy(code: str) -> str:
    """Indents by structure, since a Mako def cannot know how deep it is called."""
    lines: list[str] = []
    blocks: list[int] = []  # the indent of each statement that opened a brace
    brackets: list[int] = []  # the column after each parenthesis that is still open
    nested = 0  # loops and conditions without braces, whose body is still to come
    start = ""  # the first line of a statement that has not ended
    in_list = False  # of an array's values
    code = "\n".join(line.strip() for line in code.split("\n"))
    bare = without_comments(code, or_strings=True)
    for line, text in zip(code.split("\n"), map(str.rstrip, bare.split("\n")), strict=True):
        if line.startswith("}") and not start:
            indent, nested = blocks.pop() if blocks else 0, 0
        elif not start:
            indent = (blocks[-1] + _STEP if blocks else 0) + nested * _STEP
        aligned = start and brackets and lines[-1].endswith(",") and not start.startswith("asm")
        column = brackets[-1] if aligned else indent + _STEP * bool(start)
        lines.append(" " * column + line if line else "")
        if text.startswith(("#", "kernel __attribute__")) and not text.endswith("\\"):
            continue
        for place, character in enumerate(text, column + 1):
            if character == "(":
                brackets.append(place)
            elif character == ")" and brackets:
                brackets.pop()
        start = start or text
        if brackets or not text:
            continue
        if text.endswith("{"):
            blocks.append(indent)
        in_list = text.endswith("= {") or (in_list and not text.startswith("}"))
        ends_macro = start.startswith("#") and not text.endswith("\\")
        if text.endswith((";", "{", "}")) or ends_macro or in_list:
            start, nested = "", 0
        elif _CONTROL.match(start) and text.endswith((")", "else")):
            nested = (indent - (blocks[-1] + _STEP if blocks else 0)) // _STEP + 1
            start = ""
    text = re.sub(r"\n\n+( *})", r"\n\1", "\n".join(lines))
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"


def without_comments(code: str, *, or_strings: bool = False) -> str:
    """With blanks in their place, so that all else stays where it was."""
    return STRING_OR_COMMENT.sub(
        lambda found: re.sub(".", " ", found[0]) if found[1] or or_strings else found[0], code
    )
