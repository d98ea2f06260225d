"""Sizes that users give, and how much memory there is."""

import contextlib
import functools
from pathlib import Path

from pydantic import ByteSize, TypeAdapter, ValidationError

from stereoline.errors import StereolineError

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@functools.lru_cache
def byte_count(size: int | str, name: str) -> int:
    try:
        return int(TypeAdapter(ByteSize).validate_python(size))
    except ValidationError:
        raise StereolineError(f"the {name} cannot be {size!r}; give a size such as 500MB or 10GB") from None


@functools.cache
def total_memory() -> int:
    """The machine's, or the container's if that is less."""
    import psutil

    limits = [psutil.virtual_memory().total]
    for file in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):
            limits.append(int(Path(file).read_text()))
    return int(min(limits))


def memory_limit(size: int | str | None) -> int:
    return total_memory() // 2 if size is None else byte_count(size, "memory")


def in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"
