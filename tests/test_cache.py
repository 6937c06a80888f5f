from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from descriptions import NVIDIA
from filelock import FileLock

from clmatmul.store import cache
from clmatmul.store.cache import CacheWarning, Entry


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CLMATMUL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_variable_overrides_the_users_folder(folder, monkeypatch):
    assert cache.folder() == folder
    monkeypatch.setenv("CLMATMUL_CACHE", "")
    assert "clmatmul" in cache.folder().parts


def test_an_entry_belongs_to_its_kind_device_and_driver():
    assert Entry.of("kind", NVIDIA, 1).write({"a": 1})
    assert Entry.of("kind", replace(NVIDIA, pci_address=None), 1).read(dict) == {"a": 1}
    assert Entry.of("other", NVIDIA, 1).read(dict) is None
    for change in {"name": "NVIDIA"}, {"driver": "1-2"}, {"compute_units": 16}:
        assert Entry.of("kind", replace(NVIDIA, **change), 1).read(dict) is None


def test_any_name_stays_inside_the_folder(folder):
    entry = Entry.of("kind", replace(NVIDIA, name="../a/" * 100, driver=""), 1)
    assert entry.write([]) and entry.path.resolve().parents[2] == folder.resolve()


def test_entries_of_other_drivers_can_be_found():
    Entry.of("kind", NVIDIA, 1).write("old")
    entry = Entry.of("kind", replace(NVIDIA, driver="2"), 1)
    entry.write("new")
    assert [other.read(str) for other in entry.of_other_drivers()] == ["old"]


@pytest.mark.parametrize("text", ["", '{"format": 1, "con', "[]", '{"format": 1, "content": 3}'])
def test_a_damaged_entry_is_a_warning_and_is_replaced(text):
    entry = Entry.of("kind", NVIDIA, 1)
    entry.write({})
    entry.path.write_text(text)
    with pytest.warns(CacheWarning, match="damaged"):
        assert entry.read(dict) is None
    assert entry.write({"a": 1}) and entry.read(dict) == {"a": 1}


def test_a_newer_format_is_left_alone_and_an_older_one_replaced():
    messages = []
    old, new = (Entry.of("kind", NVIDIA, format, messages.append) for format in (1, 2))
    assert old.write("old") and new.read(str) is None and new.write("new") and not messages
    assert old.read(str) is None and not old.write("old") and new.read(str) == "new"
    assert len(messages) == 2 and all("newer" in message for message in messages)


def test_a_folder_that_cannot_be_written_is_a_warning(folder):
    folder.touch()  # permission bits would not stop root
    entry = Entry.of("kind", NVIDIA, 1)
    assert entry.read(dict) is None and entry.of_other_drivers() == []
    with pytest.warns(CacheWarning, match="cannot save"):
        assert not entry.write({})


def test_readers_never_see_a_part_of_a_write():
    messages = []
    entry = Entry.of("kind", NVIDIA, 1, messages.append)
    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(lambda n: entry.write([n] * 999) and entry.read(set), range(16)))
    assert all(len(values) == 1 for values in seen) and not messages


def test_an_update_gives_up_on_a_lock_that_is_never_released(monkeypatch):
    monkeypatch.setattr(cache, "LOCK_SECONDS", 0.05)
    entry = Entry.of("kind", NVIDIA, 1)
    assert entry.update(list, lambda stored: [*(stored or ()), 1])
    with FileLock(entry.path.with_suffix(".lock")), pytest.warns(CacheWarning, match="its lock"):
        assert not entry.update(list, lambda stored: [])
    assert entry.read(list) == [1]


def test_clearing_covers_every_driver_and_part_of_one_kind_and_device():
    own = Entry.of("kind", NVIDIA, 1)
    gone = own, own.part("one"), Entry.of("kind", replace(NVIDIA, driver="2"), 1)
    kept = Entry.of("other", NVIDIA, 1), Entry.of("kind", replace(NVIDIA, name="other"), 1)
    assert all(entry.write("here") for entry in (*gone, *kept))
    for _ in range(2):
        cache.clear("kind", NVIDIA)
    assert [entry.read(str) for entry in (*gone, *kept)] == [None] * 3 + ["here"] * 2


def on_mesa(versions, card="RX 7900 XT"):
    return replace(NVIDIA, name=f"AMD Radeon {card} (radeonsi, navi31, {versions})")


def stored_by_0_1_0(folder, device, content):
    model = cache.file_name(device.name, device.platform, device.architecture, device.compute_units)
    Entry(folder / "kind" / model / f"{cache.file_name(device.driver)}.json", 1).write(content)


def test_entries_outlive_the_versions_in_mesas_name():
    Entry.of("kind", on_mesa("LLVM 19.1.7, DRM 3.59, 6.11.0-9-generic"), 1).write("kept")
    assert Entry.of("kind", on_mesa("ACO, DRM 3.61, 6.14.2-arch1-1"), 1).read(str) == "kept"
    assert Entry.of("kind", on_mesa("ACO, DRM 3.61", "RX 7900 XTX"), 1).read(str) is None


def test_what_an_earlier_release_stored_under_mesas_name_is_found(folder):
    before, after = on_mesa("LLVM 19.1.7, DRM 3.59, 6.11.0"), on_mesa("ACO, DRM 3.61, 6.14.2")
    stored_by_0_1_0(folder, before, "old")
    stored_by_0_1_0(folder, on_mesa("LLVM 19.1.7, DRM 3.59, 6.11.0", "RX 7900 XTX"), "another's")
    assert Entry.of("kind", before, 1).read(str) == "old"
    Entry.of("kind", after, 1).write("new")
    assert [other.read(str) for other in Entry.of("kind", after, 1).of_other_drivers()] == ["old"]
    cache.clear("kind", after)
    assert len(list((folder / "kind").iterdir())) == 1
