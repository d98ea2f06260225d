"""One entry: an HDF5 file of arrays with named axes and checksums. It appears whole, or not at all."""

import contextlib
import logging
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import xxhash
from numpy.typing import DTypeLike, NDArray

FORMAT_VERSION = 1

# What h5py raises for a file that is damaged or cannot be written.
_FAULTS = (OSError, KeyError, ValueError, RuntimeError, TypeError)


class Stored(NamedTuple):
    arrays: dict[str, NDArray[Any]]
    attributes: dict[str, Any]


def _open(path: Path | Any, mode: str) -> Any:
    import h5py

    # The 1.10 layout has checksums on its metadata. Finished files never change, so they need no locks.
    return h5py.File(path, mode, libver=("v110", "v110"), locking=False)


def _write_attributes(owner: Any, attributes: Mapping[str, Any]) -> None:
    # Strings of variable length would go to HDF5's global heap. It has no checksum, and damage there hangs the reader.
    owner.attrs.update(
        {key: np.bytes_(value.encode()) if isinstance(value, str) else value for key, value in attributes.items()}
    )


def _read_attributes(owner: Any) -> dict[str, Any]:
    return {key: value.decode() if isinstance(value, bytes) else value for key, value in owner.attrs.items()}


def read_entry(path: Path, names: Iterable[str]) -> Stored | None:
    """Those arrays, and the attributes; None if the entry is missing or damaged."""
    try:
        with _open(path, "r") as file:
            if file.attrs["format_version"] != FORMAT_VERSION:
                return None
            arrays = {name: file[name][...] for name in names}
            intact = all(
                xxhash.xxh3_64_hexdigest(array) == file[name].attrs["xxh3_64"].decode()
                for name, array in arrays.items()
            )
            return Stored(arrays, _read_attributes(file)) if intact else None
    except _FAULTS:
        return None


def read_part(path: Path, name: str, part: tuple[slice, ...]) -> NDArray[Any] | None:
    """None if the entry is missing. A part has no checksum of its own."""
    try:
        with _open(path, "r") as file:
            return np.asarray(file[name][part])
    except _FAULTS:
        return None


def read_shapes(path: Path) -> dict[str, tuple[int, ...]]:
    """Of each array; none if the entry is missing."""
    try:
        with _open(path, "r") as file:
            return {name: dataset.shape for name, dataset in file.items()}
    except _FAULTS:
        return {}


class Writer:
    """Builds an entry under a temporary name. If the disk fails, it warns and drops the entry; the caller goes on."""

    def __init__(self, path: Path, attributes: Mapping[str, Any]) -> None:
        self.path = path
        self.kept = False
        self._partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.part")
        self._checksums: dict[str, xxhash.xxh3_64] = {}
        self._fault: Exception | None = None
        with self._surviving_faults():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._file = _open(self._partial, "w-")
        self.describe(format_version=FORMAT_VERSION, **attributes)

    @contextlib.contextmanager
    def _surviving_faults(self) -> Iterator[None]:
        try:
            yield
        except _FAULTS as fault:
            self._fault = self._fault or fault

    def _attempt(self, action: Callable[[], None]) -> None:
        if self._fault is None:
            with self._surviving_faults():
                action()

    def describe(self, **attributes: Any) -> None:
        self._attempt(lambda: _write_attributes(self._file, attributes))

    def begin(
        self,
        name: str,
        shape: tuple[int, ...],
        dtype: DTypeLike,
        axes: Sequence[str],
        chunks: tuple[int, ...] | None = None,
    ) -> Callable[[NDArray[Any]], None]:
        """Start an array. The function returned takes it piece by piece, in order along the first axis."""
        checksum = self._checksums[name] = xxhash.xxh3_64()
        done = 0

        def create() -> None:
            dataset = self._file.create_dataset(name, shape, dtype, chunks=chunks, fill_time="never")
            for dimension, label in zip(dataset.dims, axes, strict=True):
                dimension.label = label

        def append(piece: NDArray[Any]) -> None:
            nonlocal done
            piece = np.ascontiguousarray(piece, dtype)
            checksum.update(piece.data)
            self._attempt(lambda: self._file[name].write_direct(piece, dest_sel=np.s_[done : done + len(piece)]))
            done += len(piece)

        self._attempt(create)
        return append

    def put(self, arrays: Mapping[str, NDArray[Any]], axes: Sequence[str]) -> None:
        for name, array in arrays.items():
            self.begin(name, array.shape, array.dtype, axes)(array)

    def _publish(self) -> None:
        for name, checksum in self._checksums.items():
            _write_attributes(self._file[name], {"xxh3_64": checksum.hexdigest()})
        self._file.close()
        self._partial.replace(self.path)
        self.kept = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        if error_type is None:
            self._attempt(self._publish)
        if self.kept:
            return
        with contextlib.suppress(AttributeError, *_FAULTS):
            self._file.close()
        with contextlib.suppress(OSError):
            self._partial.unlink()
        if self._fault:
            number = getattr(self._fault, "errno", None)
            reason = os.strerror(number) if number else "the write failed"
            logging.getLogger("stereoline").warning(
                "Could not cache in %r (%s); going on without.", str(self.path.parent), reason
            )
