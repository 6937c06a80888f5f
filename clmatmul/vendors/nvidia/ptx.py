"""Edits PTX, for what no build option of NVIDIA's OpenCL driver achieves.

The driver compiles source for sm_90 alone, but its binaries are PTX text, and it loads PTX for
sm_90a. So templates write Hopper's instructions behind a comment marker, which is taken out here.
"""

import re
from collections.abc import Callable

from clmatmul.compile.render import Source
from clmatmul.core.errors import Error, Unsuitable

MARKER = "//@ "
OPTION_PREFIX = "-cl-nv-"
_CAPS = range(24, 256)  # the assembler adjusts or ignores any other


def retargeted(ptx: str) -> str:
    return re.sub(r"\.target sm_90\b", ".target sm_90a", ptx).replace(MARKER, "")


def register_cap(options: str) -> int | None:
    if not (caps := re.findall(r"-cl-nv-maxrregcount[= ](\d{1,9})", options)):
        return None
    if (cap := int(caps[-1])) not in _CAPS:
        raise Error(f"-cl-nv-maxrregcount must be from {_CAPS[0]} to {_CAPS[-1]}, not {cap}")
    return cap


def capped(ptx: str, registers: int) -> str:
    """The assembler ignores the option in a kernel that fixes its work-group's size."""
    return re.sub(r"(?m)^\.reqntid .*$", rf"\g<0>\n.maxnreg {registers}", ptx)


def edit_for(code: str, options: str) -> Callable[[str], str] | None:
    def edit(ptx: str) -> str:
        ptx = retargeted(ptx) if MARKER in code else ptx
        return capped(ptx, cap) if cap else ptx

    return edit if (cap := register_cap(options)) or MARKER in code else None


def check_cap(source: Source) -> None:
    """With fewer registers, waves that borrow some would wait for them for ever."""
    if register_cap(source.options) and "setmaxnreg" in source.render():
        raise Unsuitable("this kernel shares out its registers itself, so it takes no cap")
