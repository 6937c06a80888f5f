"""The text of an OpenCL file: its comments, its neighbours and its macros."""

import re
from collections.abc import Iterable
from pathlib import Path

from clmatmul.compile.tidy import STRING_OR_COMMENT, without_comments
from clmatmul.store.files import MAX_TEXT_BYTES, read_text

MAX_INCLUDES = 200

_LAUNCH = re.compile(
    r"^[ \t/*!]*launch[ \t]*:(.*(?:\n[ \t/*]*(?:global|local|needs)[ \t]*=.*)*)", re.I | re.M
)
_INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
_PRAGMA_ONCE = re.compile(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once\b")


def launch_lines(text: str) -> list[str]:
    """What follows `launch:` in comments. Prose that starts so counts only if nothing else does."""
    comments = (found[1] for found in STRING_OR_COMMENT.finditer(text) if found[1])
    found = _LAUNCH.findall("\n".join(comment.removesuffix("*/") for comment in comments))
    lines = [re.sub(r"\n[ \t/*]*", " ", line).partition("//")[0].strip() for line in found]
    return [line for line in lines if re.match(r"\w+\s*\(", line)] or lines[:1]


def line_directive(number: int, name: str) -> str:
    printable = re.sub(r'[^ -~]|["\\?]', "_", name)
    return f'#line {number} "{printable}"'


def place_of(code: str, line: int) -> str:
    """The file and line that the `#line` directives give to this line of `code`."""
    for distance, text in enumerate(reversed(code.split("\n")[: line - 1])):
        if directive := re.fullmatch(r'#line (\d+) "(.*)"', text):
            return f"{directive[2]}:{int(directive[1]) + distance}"
    return f"line {line}"


def with_includes(path: Path) -> str:
    """The file, with its neighbours pasted in.

    `-I` would not do: drivers split its path at blanks, and their caches miss an edited header.
    """
    seen: list[Path] = []
    size = 0

    def pasted(path: Path, parents: tuple[Path, ...]) -> str:
        nonlocal size
        text, real = read_text(path), path.resolve()
        seen.append(real)
        size += len(text)
        if size > MAX_TEXT_BYTES or len(seen) > MAX_INCLUDES:
            limits = f"{MAX_TEXT_BYTES >> 20} MiB or {MAX_INCLUDES} files"
            raise ValueError(f"{seen[0].name} includes more than {limits}")
        lines, has_pasted = [], False
        pairs = zip(text.split("\n"), without_comments(text).split("\n"), strict=True)
        for number, (line, code) in enumerate(pairs, 1):
            resume = line_directive(number + 1, path.name)
            found = _INCLUDE.match(code)
            if not (found and (neighbour := path.parent / found[1]).is_file()):
                lines.append(line)
                if has_pasted and re.match(r"\s*#\s*(else|elif|endif)\b[^\\]*$", code):
                    lines.append(resume)  # the last one may have been in a branch not taken
                continue
            if neighbour.resolve() not in (*parents, real):
                inner = pasted(neighbour, (*parents, real))
                lines += line_directive(1, neighbour.name), inner
            lines.append(resume + line[found.end() :])
            has_pasted = True
        text = "\n".join(lines)
        if not (parents and _PRAGMA_ONCE.search(text)):
            return text
        guard, start = f"CLMATMUL_ONCE_{seen.index(real)}", line_directive(1, path.name)
        return f"#ifndef {guard}\n#define {guard}\n{start}\n{_PRAGMA_ONCE.sub('', text)}\n#endif"

    return pasted(path, ())


def identifiers(text: str) -> set[str]:
    return set(re.findall(r"\b[A-Za-z_]\w*", without_comments(text), re.ASCII))


def macro_names(text: str) -> set[str]:
    """Those that it defines without parameters, or tests."""
    code = without_comments(text)
    defined = re.findall(r"(?m)^[ \t]*#[ \t]*define[ \t]+(\w+)(?![\w(])", code)
    tested = re.findall(r"(?m)^[ \t]*#[ \t]*(?:ifdef|ifndef|if|elif)\b(.*)", code)
    return {*defined, *identifiers(" ".join(tested))} - {"defined"}


def without_definitions(text: str, names: Iterable[str]) -> str:
    """With comments and line numbers kept."""
    for name in names:
        directive = rf"(?m)^[ \t]*#[ \t]*(?:define|undef)[ \t]+{name}(?![\w(])(?:\\\n|.)*"
        code, kept, end = without_comments(text), [], 0
        for found in re.finditer(directive, code):
            kept.append(text[end : found.start()])
            end = found.end()
            pairs = zip(text[found.start() : end], found[0], strict=True)
            kept += (char for char, blanked in pairs if blanked.isspace())
        text = "".join(kept) + text[end:]
    return text
