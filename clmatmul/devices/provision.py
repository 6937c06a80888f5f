"""`python -m clmatmul.devices.provision`: the set-up step that sees to a working device."""

import os
import shutil
import subprocess
import sys

from clmatmul.core.errors import NoDevice
from clmatmul.devices import advice, drivers
from clmatmul.devices.discovery import select_devices


def main() -> int:
    try:
        select_devices(0)
    except NoDevice as problem:
        print(*drivers.hints(), problem, sep="\n", file=sys.stderr)
        return _install_pocl() if shutil.which("apt-get") and os.geteuid() == 0 else 2
    return 0


def _install_pocl() -> int:
    print("Already root, so running that command.", file=sys.stderr, flush=True)
    return subprocess.call(
        advice.INSTALL_POCL,
        shell=True,
        env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"},
    )


if __name__ == "__main__":
    sys.exit(main())
