"""`--device`."""

from argparse import ArgumentParser
from typing import TYPE_CHECKING

from clmatmul.cli.shell.console import note
from clmatmul.core.description import Description

if TYPE_CHECKING:
    import pyopencl as cl


def add_device_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        help="0, 0,1, all, platform:device or part of a name (default: PYOPENCL_CTX, else 0)",
    )


def chosen_devices(spec: str | None) -> tuple[list["cl.Device"], list[Description]]:
    """Also tells of GPUs that OpenCL does not see. Raises `ValueError` for a bad choice."""
    from clmatmul.devices import discovery, drivers, query

    for hint in drivers.hints():
        note(hint)
    devices = discovery.select_devices(spec)
    return devices, [query.describe(device) for device in devices]
