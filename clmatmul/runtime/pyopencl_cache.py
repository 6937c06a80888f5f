"""Turns off pyopencl's caches where they would stop every kernel in the process.

It keeps its argument setters in an SQLite file of pytools, which retries a locked file for ever.
"""

import os
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pyopencl as cl
from platformdirs import user_cache_path

from clmatmul.store.files import check_writable

_LOCK_SECONDS = 1  # a write takes milliseconds


def guarded(make_kernel: Callable[[], cl.Kernel]) -> cl.Kernel:
    try:
        if not cl._PYOPENCL_NO_CACHE:
            _try_writing()
        return make_kernel()
    except (OSError, sqlite3.Error):
        cl._PYOPENCL_NO_CACHE = True  # the variable of that name, which it reads on import
        return make_kernel()


def _try_writing() -> None:
    folder = _folder()
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder / "trial")
    python = ".".join(map(str, sys.version_info))
    for path in folder.glob(f"*pyopencl-invoker*{python}.sqlite"):
        with closing(
            sqlite3.connect(path, timeout=_LOCK_SECONDS, isolation_level=None)
        ) as database:
            database.execute("BEGIN EXCLUSIVE")  # closing rolls it back


def _folder() -> Path:
    """As pytools finds it."""
    if sys.platform == "darwin" and (home := os.environ.get("XDG_CACHE_HOME")):
        return Path(home, "pytools")
    return user_cache_path("pytools", "pytools")
