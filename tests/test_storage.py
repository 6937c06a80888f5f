import os
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from clmatmul.store.files import check_writable, read_text, write_atomically


def test_text_and_bytes_replace_the_old_content(tmp_path):
    path = tmp_path / "file"
    write_atomically(path, b"\x00\xff")
    assert path.read_bytes() == b"\x00\xff"
    write_atomically(path, "Radeon™\n")
    assert path.read_bytes() == "Radeon™\n".encode()
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("fault", [OSError, KeyboardInterrupt])
def test_a_write_cut_short_leaves_only_the_old_file(tmp_path, monkeypatch, fault):
    def fail(descriptor):
        raise fault

    path = tmp_path / "file"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(fault):
        write_atomically(path, "new")
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_racing_writers_never_show_a_mixture(tmp_path):
    def write_then_read(content):
        write_atomically(tmp_path / "file", content)
        return (tmp_path / "file").read_text()

    contents = [letter * 100_000 for letter in "abcdefgh"]
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(write_then_read, contents)) <= set(contents)


def test_permissions_are_those_of_a_plain_write(tmp_path):
    plain, atomic = tmp_path / "plain", tmp_path / "atomic"
    plain.write_text("")
    write_atomically(atomic, "")
    assert atomic.stat().st_mode == plain.stat().st_mode
    atomic.chmod(0o640)
    write_atomically(atomic, "")
    assert stat.S_IMODE(atomic.stat().st_mode) == 0o640


def test_a_link_is_followed(tmp_path):
    link = tmp_path / "latest"
    link.symlink_to("target")
    write_atomically(link, "new")
    assert link.is_symlink()
    assert (tmp_path / "target").read_text() == "new"


def test_checking_leaves_nothing_behind(tmp_path):
    check_writable(tmp_path / "file")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing/file", "does not exist"),
        (".", "directory"),
        ("pipe", "not a writable file"),
    ],
)
def test_checking_names_the_obstacle(tmp_path, name, cause):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(OSError, match=cause):
        check_writable(tmp_path / name)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_folder_is_refused(tmp_path):
    tmp_path.chmod(0o500)
    with pytest.raises(PermissionError):
        check_writable(tmp_path / "file")


def test_windows_gets_time_to_let_go_of_the_old_file(tmp_path, monkeypatch):
    replace, refusals = Path.replace, [PermissionError()] * 2

    def scanned(draft, target):
        if refusals:
            raise refusals.pop()
        replace(draft, target)

    monkeypatch.setattr(Path, "replace", scanned)
    monkeypatch.setattr("sys.platform", "win32")
    write_atomically(tmp_path / "file", "new")
    assert (tmp_path / "file").read_text() == "new"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_text_is_read_however_an_editor_saved_it(tmp_path, encoding):
    (tmp_path / "file").write_bytes("one\r\ntwo\rthrée\n".encode(encoding))
    assert read_text(tmp_path / "file") == "one\ntwo\nthrée\n"


@pytest.mark.parametrize("data", [b"PK\x03\x04", b"\x7fELF\x02\x01\x01\x00"])
def test_what_is_not_text_is_refused(tmp_path, data):
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(ValueError, match="file: it is not text; try this"):
        read_text(tmp_path / "file", if_binary="; try this")
