"""The libraries that our kernels are measured beside."""

from collections.abc import Callable

from clmatmul.core.description import Description
from clmatmul.core.vendor import vendor_of
from clmatmul.measure.gemm import MissingPeer, Peer
from clmatmul.measure.peers.clblast import CLBlast
from clmatmul.measure.peers.host import NumPy
from clmatmul.measure.peers.vendor import VendorLibrary

_PEERS: dict[str, Callable[[Description], Peer]] = {
    "vendor": VendorLibrary,
    "clblast": CLBlast,
    "numpy": NumPy,
}


def open_peers(
    names: tuple[str, ...], device: Description, note: Callable[[str], None]
) -> list[Peer]:
    """`auto` is the vendor's library on a GPU that has one, and otherwise NumPy."""
    if names == ("auto",):
        vendor = open_peers(("vendor",), device, note) if vendor_of(device).library else []
        return vendor or [NumPy(device)]
    peers = []
    for name in names:
        try:
            peers.append(_PEERS[name](device))
        except MissingPeer as missing:
            note(str(missing))
    return peers
