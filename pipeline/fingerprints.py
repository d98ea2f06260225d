"""Digests of code and data, from which cache keys are made."""

import functools
import re
import sys
import uuid
from pathlib import Path

import xxhash

from stereoline.kernels.types import Array
from stereoline.kernels.workspace import twin_module

_IMPORT = re.compile(
    rb"^[ \t]*(?:from (stereoline[\w.]*) import (\([^)]*\)|.*)|import (stereoline[\w.]*))", re.MULTILINE
)


def _source_file(name: str) -> Path | None:
    """Found without importing anything, since a stage may put off an import that is slow."""
    if path := getattr(sys.modules.get(name), "__file__", None):
        return Path(path)
    parent, _, member = name.rpartition(".")
    package = _source_file(parent) if parent else None
    if not package or package.name != "__init__.py":
        return None
    return next(filter(Path.is_file, (package.with_name(f"{member}.py"), package.parent / member / package.name)), None)


def _read_module(name: str) -> tuple[bytes, set[str]]:
    """Ours as they were when first read. Users' anew, since they may have been edited and reloaded."""
    return (_read_once if name.partition(".")[0] == "stereoline" else _read_once.__wrapped__)(name)


@functools.cache
def _read_once(name: str) -> tuple[bytes, set[str]]:
    """A module's source, and the modules of this package that it imports. Nothing, if it is no module."""
    path = _source_file(name)
    source = path.read_bytes() if path and path.is_file() else b""
    imported = set()
    for origin, members, whole in _IMPORT.findall(source):
        imported |= {origin or whole, *(origin + b"." + member for member in re.findall(rb"\w+", members))}
    # A key covers both back ends, whichever runs, so that an entry of one serves the other.
    return source, set(filter(_source_file, {found.decode() for found in imported} | {twin_module(name)}))


def code_fingerprint(*modules: str) -> str:
    """Covers the modules' source, and that of every module of this package that they import, however indirectly."""
    if not all(_read_module(module)[0] for module in modules):  # as in a notebook: nothing vouches for a cache entry
        return uuid.uuid4().hex
    reached, pending = set(), set(modules)
    while pending:
        reached |= pending
        pending = {name for current in pending for name in _read_module(current)[1]} - reached
    return fingerprint(*(_read_module(name)[0] for name in sorted(reached)))


def fingerprint(*parts: str | bytes | Array) -> str:
    digest = xxhash.xxh3_128()
    for part in parts:
        content = memoryview(part.encode() if isinstance(part, str) else part if isinstance(part, bytes) else part.data)
        digest.update(f"{content.shape} {content.format};".encode())
        digest.update(content)
    return digest.hexdigest()
