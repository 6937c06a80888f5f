"""What a script must know of the driver that it is made for."""

from dataclasses import dataclass

from clmatmul.core.description import Description
from clmatmul.core.vendor import vendor_of


@dataclass(frozen=True)
class Driver:
    device_name: str = ""  # as OpenCL gives it, or a part of that; AMD's is the chip's
    prelude: str = ""  # before every source
    set_up: str = ""  # Python, to run once `device` is chosen

    @staticmethod
    def of_target(target: Description) -> "Driver":
        """Some drivers name a device by its chip."""
        is_by_chip = vendor_of(target).in_device_names in target.architecture
        return Driver(target.architecture if is_by_chip else target.name)
