"""Reads the power and the clock of the hardware that does the work. It changes no setting."""

from clmatmul.core.description import Description
from clmatmul.vendors.amd import meter as hwmon
from clmatmul.vendors.cpu import meter as rapl
from clmatmul.vendors.meter import Meter
from clmatmul.vendors.nvidia import meter as nvml
from clmatmul.vendors.recording import NoFigure


def open_meter(card: Description | None) -> Meter:
    """That of the CPU if there is no card. Raises `NoFigure` if there is none to trust."""
    if card is None:
        return rapl.open_meter()
    if card.maker == "other":
        raise NoFigure("only NVIDIA's and AMD's cards, and CPUs, have a meter that clmatmul reads")
    if not card.pci_address:
        raise NoFigure("the driver does not tell the card's PCI address")
    return (nvml if card.maker == "nvidia" else hwmon).open_meter(card.pci_address)
