"""Gives each array and argument of a launch an address from which it can be told again."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from clmatmul.core.errors import Error
from clmatmul.core.views import round_up
from clmatmul.explain.trace.arithmetic import Unknowable
from clmatmul.explain.trace.ptx import PtxKernel
from clmatmul.explain.trace.values import Value

WIDEST = 16  # bytes of one access
_SPACES = {"shared": "local", "local": "private", "const": "constant", "global": "constant"}
_SCOPE = re.compile(r".*_\$_|_ZZ.*?E\d+")  # that compilers put before a variable's name
_NEAR, _FAR = 2**22, 2**42  # between two regions; the address of a near one has 32 bits


class Region(NamedTuple):
    name: str
    space: str  # OpenCL's word, or "image", or "argument"
    nbytes: int
    content: bytes | None = None  # if it is known, and never changes
    start: int = 0
    pitch: int = 0  # of an image: bytes in a row
    texel: int = 0
    alignment: int = 1  # that the assembler can count on


class AddressSpace:
    def __init__(
        self, entry: PtxKernel, arguments: Sequence[Region | bytes], reserved_local: int
    ) -> None:
        """An argument is either what it points to, or its own bytes."""
        if len(arguments) != len(entry.parameters):
            raise Error(f"its kernel takes {len(entry.parameters)} arguments, not {len(arguments)}")
        self.regions: list[Region] = []
        self._local_bytes = reserved_local
        self.symbols: dict[str, int] = {}
        for name, (space, declared, nbytes, content) in entry.variables.items():
            known = content if space == "const" else None
            alignment = declared if reserved_local else max(declared, WIDEST)
            region = Region(
                _SCOPE.sub("", name), _SPACES[space], nbytes, known, alignment=alignment
            )
            self.symbols[name] = self._add(region, alignment)
        starts = {
            each: self._add(each) for each in dict.fromkeys(arguments) if isinstance(each, Region)
        }
        for name, argument in zip(entry.parameters, arguments, strict=True):
            own = (
                starts[argument].to_bytes(8, "little") if isinstance(argument, Region) else argument
            )
            self.symbols[name] = self._add(Region(name, "argument", len(own), own))

    def _add(self, region: Region, alignment: int = WIDEST) -> int:
        start = (len(self.regions) + 1) * (_FAR if region.space in ("global", "image") else _NEAR)
        if region.space == "local":  # in the same banks as on the device
            start += (offset := round_up(self._local_bytes, alignment))
            self._local_bytes = offset + region.nbytes
        self.regions.append(region._replace(start=start))
        return start

    def region_at(self, address: int) -> Region | None:
        number = round(address / (_FAR if abs(address) > _FAR // 2 else _NEAR)) - 1
        region = self.regions[number] if 0 <= number < len(self.regions) else None
        return region if region and (region.start >= _FAR) == (address > _FAR // 2) else None

    def load(self, address: Value, nbytes: int) -> Value:
        """As an unsigned number."""
        region = self.region_at(address.first)
        low, high = (each - region.start if region else -1 for each in address.bounds)
        if not (region and region.content) or low < 0 or high + nbytes > len(region.content):
            is_private = region and region.space == "private"
            raise Unknowable("a value in a private array" if is_private else "loaded data")
        if not address.terms:
            return Value(int.from_bytes(region.content[low : low + nbytes], "little"))
        places = (address.dense() - region.start)[..., None] + np.arange(nbytes)
        return Value.of(np.frombuffer(region.content, np.uint8)[places].view(f"<u{nbytes}")[..., 0])
