"""The libraries that our kernels are measured beside. Each module has a `PEER` class."""

from collections.abc import Callable
from importlib import import_module

from clmatmul.core.description import Description
from clmatmul.core.vendor import vendor_of
from clmatmul.measure.gemm import MissingPeer, Peer


def open_peers(
    names: tuple[str, ...], device: Description, note: Callable[[str], None]
) -> list[Peer]:
    """`auto` is the vendor's library on a GPU that has one, and otherwise NumPy."""
    if names == ("auto",):
        vendor = open_peers(("vendor",), device, note) if vendor_of(device).library else []
        return vendor or open_peers(("numpy",), device, note)
    peers = []
    for name in names:
        try:
            peers.append(import_module(f"{__name__}.{name}").PEER(device))
        except MissingPeer as missing:
            note(str(missing))
    return peers
