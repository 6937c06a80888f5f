"""Kinds of kernel argument that a strategy may add to the usual ones."""

import struct
from typing import NamedTuple


class Pointer(NamedTuple):
    """A buffer or an image alone, with no view."""

    memory: str


class Struct(NamedTuple):
    """One that is passed by value. Its fields are 32-bit words, in the kernel's order."""

    words: dict[str, int]

    def to_bytes(self) -> bytes:
        return struct.pack(f"={len(self.words)}I", *self.words.values())
