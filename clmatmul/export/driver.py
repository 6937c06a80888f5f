"""What a script must know of the driver that it is made for."""

from dataclasses import dataclass

from clmatmul.core.description import Description


@dataclass(frozen=True)
class Driver:
    device_name: str = ""  # as OpenCL gives it, or a part of that; AMD's is the chip's
    prelude: str = ""  # before every source
    set_up: str = ""  # Python, to run once `device` is chosen

    @staticmethod
    def of_target(target: Description) -> "Driver":
        """ROCm names a device by its chip. NVIDIA's names do not tell the chip."""
        return Driver(target.architecture if target.maker == "amd" else target.name)
