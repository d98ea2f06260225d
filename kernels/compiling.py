"""How kernels are compiled, and where their machine code is kept."""

import contextlib
import functools
import logging
import os
import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import platformdirs
import xxhash
from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload

from stereoline.kernels.rules import register_rules

# Kernels allocate nothing, so they need no reference counts. No fastmath: results must not depend on the schedule.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINE = {**_OPTIONS, "forceinline": True, "no_cpython_wrapper": True}

# A child forked while another thread compiles would wait for this lock for ever.
if hasattr(os, "register_at_fork"):
    _lock = global_compiler_lock
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)


@functools.cache
def source_hash(folder: Path) -> str:
    """A digest of every Python file below `folder`."""
    return xxhash.xxh3_64_hexdigest(b"\0".join(path.read_bytes() for path in sorted(folder.rglob("*.py"))))


def machine_code_folder() -> Path:
    root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_path("stereoline"))
    return root / "kernels" / source_hash(Path(__file__).parent)


@functools.cache
def announce_compiling(device: str) -> None:
    logging.getLogger("stereoline").warning(
        "Compiling kernels for this %s: up to a minute, once for each new method.", device
    )


class _MachineCodeCache(FunctionCache):  # type: ignore[misc]
    """Numba's cache, in a folder named after all kernel sources: its own test misses a change to a callee."""

    def __init__(self, function: Callable[..., Any]) -> None:
        users_choice = numba.config.CACHE_DIR
        folder = numba.config.CACHE_DIR = str(machine_code_folder())
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = users_choice
        if not Path(self.cache_path).is_relative_to(folder):
            raise RuntimeError("Numba fell back to a folder that would outlive a change to the sources")

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, SciPy's BLAS included: 0.3 s, and no kernel calls into it.
        try:
            compiled = self._load_overload(signature, context)
        except OSError, EOFError, pickle.UnpicklingError:
            compiled = None
            with contextlib.suppress(OSError):
                self.flush()
        # Numba writes its index before the code, so after a failed write it can name another signature's file.
        if compiled is None or compiled.signature.args != tuple(signature):
            announce_compiling("CPU")
            return None
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        from filelock import FileLock

        # Unlocked, two processes can give one file name to different signatures. A full disk only costs a recompile.
        with contextlib.suppress(OSError), FileLock(Path(self.cache_path, "lock")):
            super().save_overload(signature, compiled)


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        announce_compiling("CPU")


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile an entry point that Python calls. It releases the GIL, and is kept on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    try:
        dispatcher._cache = _MachineCodeCache(function)
    except RuntimeError:  # the folder cannot be written
        dispatcher._cache = _NoCache()
    return cast(Function, dispatcher)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a piece of a kernel, to be merged into its callers."""
    return cast(Function, numba.njit(**_INLINE)(function))


def subroutine[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a piece of a kernel that is too large to repeat in each caller."""
    return cast(Function, numba.njit(**_OPTIONS, no_cpython_wrapper=True)(function))


def implements[Function: Callable[..., Any]](
    generic: Callable[..., Any], owner: type
) -> Callable[[Function], Function]:
    """Inside kernels, make `generic` run the decorated function when its first argument is the named tuple `owner`."""

    def register(function: Function) -> Function:
        @functools.wraps(function)
        def select(first: Any, *_: Any) -> Function | None:
            return function if getattr(first, "instance_class", None) is owner else None

        overload(generic, jit_options=_INLINE)(select)
        return function

    return register


register_rules(lambda rule: overload(rule, jit_options=_INLINE, strict=False, target="cpu")(lambda *_: rule))
