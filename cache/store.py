"""A folder of entries with a size limit. Other files in it are never touched."""

import contextlib
import math
import os
import re
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from stereoline.cache.entries import Stored, Writer, read_entry, read_part, read_shapes

_SUFFIX = ".stereoline.h5"
_OWN_FILE = re.compile(rf"(?P<key>[\w.-]+-[0-9a-f]{{32}}){re.escape(_SUFFIX)}(?P<partial>\.[0-9a-f]{{32}}\.part)?")
_ABANDONED_SECONDS = 600  # a writer that is alive touches its file far more often


class Entry(NamedTuple):
    key: str
    path: Path
    size: int
    last_used: float
    is_partial: bool


class Store:
    """Keys are a word, a hyphen and 32 hexadecimal digits. Any number of processes may share the folder."""

    def __init__(self, folder: Path, limit: float = math.inf) -> None:
        self.folder, self.limit = folder, limit

    def path(self, key: str) -> Path:
        if not _OWN_FILE.fullmatch(key + _SUFFIX):
            raise ValueError(f"{key!r} is not a cache key")
        return self.folder / (key + _SUFFIX)

    def read(self, key: str, names: Iterable[str]) -> Stored | None:
        stored = read_entry(self.path(key), names)
        if stored:
            with contextlib.suppress(OSError):
                os.utime(self.path(key))
        return stored

    def read_part(self, key: str, name: str, part: tuple[slice, ...]) -> NDArray[Any] | None:
        """Unchecked, so for an entry that has been written or `read` before."""
        return read_part(self.path(key), name, part)

    def attributes(self, key: str) -> dict[str, Any] | None:
        """A look at an entry that does not count as a use."""
        stored = read_entry(self.path(key), ())
        return stored.attributes if stored else None

    def shapes(self, key: str) -> dict[str, tuple[int, ...]]:
        return read_shapes(self.path(key))

    def write(self, key: str, attributes: Mapping[str, Any]) -> Writer:
        return Writer(self.path(key), attributes)

    def entries(self) -> list[Entry]:
        """From the least recently used on, unfinished ones included."""
        found = []
        for path in self.folder.glob(f"*{_SUFFIX}*"):
            if (name := _OWN_FILE.fullmatch(path.name)) and path.is_file():
                with contextlib.suppress(OSError):  # another process may have evicted it
                    status = path.lstat()
                    found.append(Entry(name["key"], path, status.st_size, status.st_mtime, bool(name["partial"])))
        return sorted(found, key=lambda entry: entry.last_used)

    def make_room(self, size: int, pinned: Collection[str] = ()) -> None:
        """Evict the least recently used entries, but no pinned or unfinished one, until `size` more bytes fit."""
        entries = self.entries()
        excess = sum(entry.size for entry in entries) + size - self.limit
        for entry in entries:
            abandoned = entry.is_partial and time.time() - entry.last_used > _ABANDONED_SECONDS
            if abandoned or (excess > 0 and not entry.is_partial and entry.key not in pinned):
                with contextlib.suppress(OSError):
                    entry.path.unlink()
                excess -= entry.size

    def clear(self) -> list[Entry]:
        """Delete every entry, and return them."""
        entries = self.entries()
        for entry in entries:
            entry.path.unlink(missing_ok=True)
        return entries
