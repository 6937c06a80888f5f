"""What can go wrong, apart from plain bad arguments (`ValueError` and `TypeError`)."""


class Error(Exception):
    """The device or its driver cannot do what was asked. The message says why."""


class NoDevice(Error):
    """No OpenCL device can run kernels. The message says how to get one."""


class Unsuitable(Error):
    """The device lacks a feature or the room for this work. The bench skips such a row."""


class BrokenConstraint(ValueError):
    """Kernel parameters that cannot work together, or not on this device."""
