"""The manifest: a line for the job, then one for each pair. A kill can cut only the last, since lines are appended."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from stereoline.data.files import remove_partial_files, write_files
from stereoline.data.pairs import MANIFEST
from stereoline.errors import StereolineError

FORMAT_VERSION = 1
SUMMARY = "summary.html"
DONE, FAILED = "done", "failed"


class Outcome(NamedTuple):
    name: str
    status: str
    inputs: dict[str, list[int] | None]  # each file's size and time, from before it was read
    outputs: dict[str, int]  # each file's size, by its path in the output folder
    products: list[str] = []  # the files that were asked for, made or not  # noqa: RUF012
    seconds: float = 0.0
    error: str | None = None
    notes: list[str] = []  # noqa: RUF012
    figures: dict[str, float] = {}  # noqa: RUF012
    disparity_range: list[int] | None = None
    entries: list[str] = []  # in the cache  # noqa: RUF012

    def is_of(self, inputs: Mapping[str, list[int] | None]) -> bool:
        """The order counts: it tells left from right."""
        return list(self.inputs.items()) == list(inputs.items())


def stamps(files: Iterable[str]) -> dict[str, list[int] | None]:
    def stamp(file: str) -> list[int] | None:
        try:
            status = os.stat(file)  # noqa: PTH116
        except OSError:
            return None
        return [status.st_size, status.st_mtime_ns]

    return {file: stamp(file) for file in files}


def _line(fields: Mapping[str, Any]) -> bytes:
    return json.dumps(fields).encode() + b"\n"


def _difference(old: Any, new: Any, path: str = "") -> str:
    if not isinstance(old, dict) or not isinstance(new, dict):
        return f"{path} was {old}, and is {new}"
    key = next(key for key in (*new, *old) if old.get(key, ...) != new.get(key, ...))
    return _difference(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))


class Manifest:
    """`outcomes` holds each pair's latest."""

    def __init__(self, folder: Path, job: Mapping[str, Any], overwrite: bool) -> None:
        self._folder, self._path, self.outcomes = folder, folder / MANIFEST, dict[str, Outcome]()
        self.header = json.loads(_line({"format": FORMAT_VERSION, **job}))
        self._unfinished = folder / ".unfinished"
        if self._path.exists() and (earlier := self._read(overwrite)) != self.header and not overwrite:
            raise StereolineError(
                f"{str(folder)!r} holds the results of another job: {_difference(earlier, self.header)}; "
                "choose another output, or add --overwrite"
            )
        self._is_replaced = overwrite

    def _read(self, overwrite: bool) -> Any:
        first, *lines = self._path.read_bytes().split(b"\n")
        for line in lines:
            with contextlib.suppress(ValueError, TypeError):  # such a pair is done again
                outcome = Outcome(**json.loads(line))
                self.outcomes[outcome.name] = outcome
        with contextlib.suppress(ValueError):
            if isinstance(header := json.loads(first), dict):
                return header
        if not overwrite:
            raise StereolineError(f"{str(self._path)!r} is damaged; add --overwrite to start again")
        return None

    def _whole(self, outputs: Mapping[str, int]) -> dict[str, int]:
        found = zip(outputs.items(), stamps(f"{self._folder}/{file}" for file in outputs).values(), strict=True)
        return {file: size for (file, size), stamp in found if stamp and stamp[0] == size}

    def is_whole(self, outcome: Outcome) -> bool:
        return self._whole(outcome.outputs) == outcome.outputs and all(map(os.path.exists, outcome.entries))

    def foreign(self, files: Iterable[str]) -> str | None:
        """One of those that is there, and not this job's. A job that was stopped may have made more than it lists."""
        if self._is_replaced or self._unfinished.exists():
            return None
        own = {file for outcome in self.outcomes.values() for file in outcome.outputs} | {
            SUMMARY if self.outcomes else ""
        }
        return next((file for file in files if file not in own and os.path.lexists(f"{self._folder}/{file}")), None)

    def _delete(self, files: Iterable[str]) -> None:
        for file in map(Path, files):
            if not file.is_absolute() and ".." not in file.parts:
                (self._folder / file).unlink(missing_ok=True)

    def _rewrite(self) -> None:
        rows = (_line(self.outcomes[name]._asdict()) for name in sorted(self.outcomes))
        write_files({self._path: b"".join([_line(self.header), *rows])})

    @contextlib.contextmanager
    def opened(self, planned: Iterable[str]) -> Iterator[None]:
        """For `add`. `planned` are the files that will be written."""
        if self._is_replaced:
            self._delete([*planned, *(file for outcome in self.outcomes.values() for file in outcome.outputs)])
            self.outcomes.clear()
        self._unfinished.touch()
        self._rewrite()
        try:
            with self._path.open("ab", buffering=0) as self._file:
                yield
        finally:
            self._rewrite()
            remove_partial_files(self._folder)
        self._unfinished.unlink()

    def add(self, outcome: Outcome) -> None:
        """A pair's earlier outputs stay with it, unless its files have changed."""
        if earlier := self.outcomes.get(outcome.name):
            if earlier.is_of(outcome.inputs) or None in outcome.inputs.values():
                kept = self._whole(earlier.outputs)
                products = sorted({*(file for file in earlier.products if file in kept), *outcome.products})
                outcome = outcome._replace(outputs=kept | outcome.outputs, products=products)
            else:
                self._delete(earlier.outputs.keys() - outcome.outputs.keys())
        self._file.write(_line(outcome._asdict()))
        self.outcomes[outcome.name] = outcome
