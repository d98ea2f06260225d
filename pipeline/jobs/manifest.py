"""The manifest: a line for the job, then one for each pair. A kill can cut only the last, since lines are appended."""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from stereoline.data.files import remove_partial_files, write_files
from stereoline.errors import StereolineError

FORMAT_VERSION = 1
FILE = "manifest.jsonl"
DONE, FAILED = "done", "failed"


class Outcome(NamedTuple):
    name: str
    status: str
    inputs: dict[str, list[int] | None]  # each file's size and times, from before it was read
    outputs: dict[str, int]  # each file's size, by its path in the output folder
    products: list[str] = []  # the files that were asked for, made or not  # noqa: RUF012
    seconds: float = 0.0
    error: str | None = None
    notes: list[str] = []  # noqa: RUF012
    figures: dict[str, float] = {}  # noqa: RUF012
    disparity_range: list[int] | None = None
    entries: list[str] = []  # in the cache  # noqa: RUF012


def stamps(files: Iterable[str | None]) -> dict[str, list[int] | None]:
    def stamp(file: str) -> list[int] | None:
        try:
            status = os.stat(file)  # noqa: PTH116
        except OSError:
            return None
        return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]

    return {file: stamp(file) for file in files if file}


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
        self._folder, self._path, self.outcomes = folder, folder / FILE, dict[str, Outcome]()
        self.header = json.loads(_line({"format": FORMAT_VERSION, **job}))
        self.is_new = not self._path.exists()
        if not self.is_new and (earlier := self._read(overwrite)) != self.header and not overwrite:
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

    def is_whole(self, outcome: Outcome) -> bool:
        found = stamps(f"{self._folder}/{file}" for file in outcome.outputs).values()
        return [stamp and stamp[0] for stamp in found] == list(outcome.outputs.values()) and all(
            map(os.path.exists, outcome.entries)
        )

    def _delete(self, files: Iterable[str]) -> None:
        for file in map(Path, files):
            if not file.is_absolute() and ".." not in file.parts:
                (self._folder / file).unlink(missing_ok=True)

    def _rewrite(self) -> None:
        rows = (_line(self.outcomes[name]._asdict()) for name in sorted(self.outcomes))
        write_files({self._path: b"".join([_line(self.header), *rows])})

    @contextlib.contextmanager
    def opened(self) -> Iterator[None]:
        """For `add`."""
        if self._is_replaced:
            self._delete(file for outcome in self.outcomes.values() for file in outcome.outputs)
            self.outcomes.clear()
        self._rewrite()
        try:
            with self._path.open("ab", buffering=0) as self._file:
                yield
        finally:
            self._rewrite()
            remove_partial_files(self._folder)

    def add(self, outcome: Outcome) -> None:
        """A pair's earlier outputs stay with it, unless its files have changed."""
        if earlier := self.outcomes.get(outcome.name):
            if earlier.inputs == outcome.inputs or None in outcome.inputs.values():
                kept = earlier.outputs | outcome.outputs
                products = (
                    {*earlier.products, *outcome.products} if self.is_whole(outcome._replace(outputs=kept)) else None
                )
                outcome = outcome._replace(outputs=kept, products=sorted(products)) if products else outcome
            else:
                self._delete(earlier.outputs.keys() - outcome.outputs.keys())
        self._file.write(_line(outcome._asdict()))
        self.outcomes[outcome.name] = outcome
