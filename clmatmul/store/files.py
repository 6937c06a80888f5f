"""Reads a user's files within bounds, and writes so that a reader never sees a part."""

import errno
import json
import os
import re
import stat
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

MAX_TEXT_BYTES = 4 << 20
_ARCHIVES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how they start; workbooks too
_WINDOWS_PAUSES = (0.01, 0.03, 0.1, 0.3, 1)  # seconds


def write_atomically(path: Path, content: str | bytes) -> None:
    """Text is written as UTF-8. A symbolic link is followed; an old file's permissions are kept."""
    target = Path(os.path.realpath(path))
    draft = _draft_for(target)
    try:
        with draft.open("xb") as file:
            file.write(content.encode(errors="replace") if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(stat.S_IMODE(target.stat().st_mode))
        _replace(draft, target)
    finally:
        draft.unlink(missing_ok=True)


def _draft_for(target: Path) -> Path:
    """In the same folder, which keeps the rename atomic.

    Not from `tempfile`: only their owner can read its files, and on Windows it retries a folder
    that cannot be written two billion times.
    """
    return target.with_name(f".{uuid.uuid4().hex}.tmp")


def _replace(draft: Path, target: Path) -> None:
    """Windows refuses while another program, such as a virus scanner, has either file open."""
    for pause in _WINDOWS_PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            draft.replace(target)
            return
        time.sleep(pause)
    draft.replace(target)


def read_at_most(path: str | Path, limit: int) -> bytes:
    """Raises `ValueError` for a larger file, without reading it all. `limit` is whole MiB."""
    with Path(path).open("rb") as file:
        # A pipe has no size until it is read.
        if os.fstat(file.fileno()).st_size > limit or len(data := file.read(limit + 1)) > limit:
            raise ValueError(f"it is larger than {limit >> 20} MiB")
    return data


def read_text(path: str | Path, if_binary: str = "") -> str:
    """With \\n ending each line. Raises `ValueError` with the cause, and the advice `if_binary`."""
    try:
        data = read_at_most(path, MAX_TEXT_BYTES)
    except (OSError, ValueError) as error:
        raise ValueError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    # Older files have comments and names in local code pages, which mean nothing to us.
    text = data.decode(json.detect_encoding(data), "replace")
    if "\0" in text or data.startswith(_ARCHIVES):
        raise ValueError(f"cannot read {path}: it is not text{if_binary}")
    return re.sub(r"\r\n?", "\n", text)


def check_writable(path: Path) -> None:
    """Raise `OSError` unless a file may be written at `path`. Leaves nothing behind."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, "its folder does not exist")
    if target.is_dir():
        raise OSError(errno.EISDIR, "it is a directory")
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise OSError(errno.EACCES, "it is not a writable file")
    # Only an attempt tells: permission bits say nothing of quotas or special file systems.
    draft = _draft_for(target)
    draft.touch(exist_ok=False)
    draft.unlink()
