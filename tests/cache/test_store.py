import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from stereoline.cache import Store

VALUES = np.arange(60_000, dtype=np.uint16).reshape(100, 20, 30)


def key(number):
    return f"cost-{number:032x}"


def put(store, number):
    with store.write(key(number), {"method": "test"}) as entry:
        append = entry.begin("volume", VALUES.shape, VALUES.dtype, ("y", "x", "disparity"))
        append(VALUES[:70])
        append(VALUES[70:])
    return entry


def run_writer(folder, before, during):
    program = f"""
import os, pathlib, resource, signal, numpy as np
from stereoline.cache import Store
{before}
with Store(pathlib.Path({str(folder)!r})).write({key(1)!r}, {{}}) as entry:
    append = entry.begin("volume", (2, 500_000), np.uint8, "yx")
    append(np.ones((1, 500_000)))
    {during}
    append(np.ones((1, 500_000)))
"""
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


def test_plain_h5py_opens_an_entry(tmp_path):
    with h5py.File(put(Store(tmp_path), 1).path) as file:
        assert dict(file.attrs) == {"format_version": 1, "method": b"test"}
        assert [dimension.label for dimension in file["volume"].dims] == ["y", "x", "disparity"]
        np.testing.assert_array_equal(file["volume"], VALUES)


def test_damage_anywhere_is_a_miss_or_harmless(tmp_path):
    store = Store(tmp_path)
    path = put(store, 1).path
    whole, misses = path.read_bytes(), 0
    for place in (*range(0, 3000, 37), *range(3000, len(whole), 5001)):
        path.write_bytes(whole[:place])
        assert store.read(key(1), ["volume"]) is None
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        stored = store.read(key(1), ["volume"])
        misses += stored is None
        assert stored is None or np.array_equal(stored.arrays["volume"], VALUES)
    assert misses > 20


def test_damage_to_the_unchecked_heap_cannot_hang_a_reader(tmp_path):
    program = f"""
import pathlib
from stereoline.cache import Store
store, path = Store(pathlib.Path({str(tmp_path)!r})), pathlib.Path({str(put(Store(tmp_path), 1).path)!r})
whole = path.read_bytes()
for place in range(whole.index(b"GCOL"), whole.index(b"GCOL") + 400):
    path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
    assert store.read({key(1)!r}, ["volume"]).attributes["method"] == "test"
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_another_format_version_is_a_miss(tmp_path):
    with h5py.File(put(Store(tmp_path), 1).path, "r+") as file:
        file.attrs["format_version"] = 2
    assert Store(tmp_path).read(key(1), []) is None


def test_a_kill_in_mid_write_leaves_no_entry_and_its_remains_are_swept_up(tmp_path):
    assert run_writer(tmp_path, "", "os.kill(os.getpid(), signal.SIGKILL)").returncode == -signal.SIGKILL
    store = Store(tmp_path)
    assert store.read(key(1), []) is None
    (remains,) = store.entries()
    Store(tmp_path, 0).make_room(1)
    assert remains.path.exists()
    os.utime(remains.path, (0, 0))
    store.make_room(0)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("room", [0, 700_000])
def test_a_full_disk_costs_only_the_entry(tmp_path, room):
    done = run_writer(tmp_path, f"resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))", "")
    assert done.returncode == 0
    assert done.stderr.startswith("Could not cache") and done.stderr.count("\n") == 1
    assert not list(tmp_path.iterdir())


def test_an_error_of_the_caller_passes_through_and_leaves_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError), Store(tmp_path).write(key(1), {}):
        raise ZeroDivisionError
    assert not list(tmp_path.iterdir())


def test_writers_readers_and_evictions_at_once(tmp_path):
    def work(number):
        store = Store(tmp_path, 300_000)
        store.make_room(130_000)
        put(store, number % 3)
        return store.read(key(number % 3), ["volume"])

    with ThreadPoolExecutor(4) as pool:
        hits = [stored for stored in pool.map(work, range(60)) if stored]
    assert hits
    assert all(np.array_equal(stored.arrays["volume"], VALUES) for stored in hits)


def test_eviction_takes_the_least_recently_used_that_is_not_pinned(tmp_path):
    store = Store(tmp_path, 520_000)
    for number in range(4):
        os.utime(put(store, number).path, (number, number))
    store.read(key(1), [])
    store.make_room(125_000, pinned=[key(0)])
    assert {entry.key for entry in store.entries()} == {key(0), key(1), key(3)}


def test_only_its_own_files_are_deleted(tmp_path):
    others = {
        tmp_path / name for name in ("notes.h5", "a.stereoline.h5", f"{key(1)}.h5", f"{key(1)}.stereoline.h5.bak")
    }
    for other in others:
        other.write_text("mine")
    store = Store(tmp_path, 0)
    put(store, 1)
    store.make_room(1)
    put(store, 2)
    assert [entry.key for entry in store.clear()] == [key(2)]
    assert set(tmp_path.iterdir()) == others
