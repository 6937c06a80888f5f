"""Takes the folders out of results, which get shared: a path tells of a machine and its user."""

import re
from dataclasses import is_dataclass, replace
from typing import Any

HIDDEN = "..."
_FILE = r"\.(?:cl|h|hpp|inc|cpp|mako|csv|json|py|txt|ptx|bc|ll|so|dll|exe)\b"
_WORD = r"""(?:[^\s/\\:;,="'`<>|*()\[\]]|(?<=\w)'(?=\w))+"""
# Words count as one folder, as in "John Doe" or "Program Files (x86)", if the path goes on.
_FOLDER = rf"{_WORD}(?:(?<!\.cl)(?<!\.h) (?:- )?(?![-~.])(?:{_WORD}|\(\w+\))){{0,4}}[/\\]+"
_ROOT = r"(?:[A-Za-z]:[/\\]+|\\\\+|(?:file://)?/(?=[^\W\d]|\.))"
_PATH = re.compile(
    rf"""(?<![\w/\\.)\]-])(?:
        (?P<quote>["']) (?:{_ROOT}[^"'\n/\\]+|~) [/\\] [^"'\n]* (?P=quote)(?!\w)
        | (?:{_ROOT}(?-x:{_FOLDER})|(?:~\w*|\.\.?)[/\\]+) (?-x:{_FOLDER})* (?:{_WORD})?
        # With no root, only a file's suffix tells a path from 128x128/16x8 or GFLOP/s.
        | (?:[\w.][\w.-]*[/\\]+)+ [\w.-]+{_FILE}
    )""",
    re.VERBOSE,
)
# Its operand is a folder whatever it looks like, and ends at the next option. Not -INFINITY.
_INCLUDE_OPTION = re.compile(
    r"""(?<![^\s=("'])(-I(?![A-Z_]+\b(?![/\\]))|-isystem|-iquote|-idirafter)
    [ ]*(?:"[^"\n]*"|[\w./\\~$%'](?:(?![ ]-\S|:\s).)*)""",
    re.VERBOSE,
)


def without_folders(value: Any) -> Any:
    """A copy of a text, or of any nest of dataclasses, lists and dicts. Files keep their names."""
    if isinstance(value, str):
        if "/" in value or "\\" in value or "-I" in value or "-i" in value:
            return _PATH.sub(_file_name, _INCLUDE_OPTION.sub(rf"\1 {HIDDEN}", value))
    elif isinstance(value, list | tuple):
        return type(value)(map(without_folders, value))
    elif isinstance(value, dict):
        return {key: without_folders(each) for key, each in value.items()}
    elif is_dataclass(value) and not isinstance(value, type):
        return replace(value, **without_folders(vars(value)))
    return value


def _file_name(path: re.Match[str]) -> str:
    """Any other last part may be a folder, such as the user's home."""
    quote = path["quote"] or ""
    name = re.split(r"[/\\]", path[0].removesuffix(quote))[-1]
    return quote + (name if re.search(_FILE, name) else HIDDEN) + quote
