"""A run's steps, from its record, and their cache entries. Nothing is recomputed."""

import json
import os
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from stereoline.cache import Store
from stereoline.data.images import read_text
from stereoline.errors import StereolineError, unknown
from stereoline.kernels.types import Array, CostUnits, Floats
from stereoline.runner import RECORD_FILE, RECORD_VERSION

_MOST_CHARACTERS = 1 << 20
_PIECE = 64  # pixels of a slanted line that are read as one box


class StepRecord(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    stage: str
    method: str
    parameters: dict[str, Any]
    inputs: dict[str, str]  # the step in each role that it needs
    seconds: float | None  # None if the run did not need it
    cached: bool
    key: Annotated[str, Field(pattern=r"^[\w.-]+-[0-9a-f]{32}$")] | None


class RunRecord(BaseModel):
    model_config = ConfigDict(defer_build=True)

    cache: str | None
    steps: Annotated[list[StepRecord], Field(min_length=1)]
    pieces: int = 1
    images: list[str] = []
    outputs: list[str] = []
    is_demo: bool = False


def read_record(given: str | os.PathLike[str]) -> RunRecord:
    """From the record's file, the run's output folder, or its one output file."""
    path = Path(os.path.expanduser(given))
    if path.is_dir() or not path.name.endswith(RECORD_FILE):
        path = path / RECORD_FILE if path.is_dir() else Path(f"{path}.{RECORD_FILE}")
    if not path.is_file():
        raise StereolineError(f"{str(given)!r} has no record of a run; match with --stages all, and give its -o path")
    try:
        fields = json.loads(read_text(path, _MOST_CHARACTERS))
        if fields["format"] != RECORD_VERSION:
            raise StereolineError(f"{str(path)!r} has format {fields['format']!r}, not {RECORD_VERSION}; upgrade")
        return RunRecord(**fields)
    except json.JSONDecodeError, RecursionError, ValidationError, KeyError, TypeError:
        raise StereolineError(f"{str(path)!r} is damaged, or no record of a run; match again") from None


class Entry:
    """One step's, as the cache holds it: of the pair as it was matched."""

    def __init__(self, store: Store, step: StepRecord, attributes: dict[str, Any]) -> None:
        self.step, self.attributes, self._store, self._key = step, attributes, store, step.key or ""
        self.shapes = store.shapes(self._key)

    def _lost(self) -> StereolineError:
        return StereolineError(f"the entry of {self.step.name} has left the cache, or is damaged; match again")

    def __getitem__(self, name: str) -> Array:
        if name not in self.shapes:
            raise unknown("array", name, self.shapes)
        if not (stored := self._store.read(self._key, [name])):
            raise self._lost()
        return stored.arrays[name]

    def part(self, name: str, *part: slice) -> Array:
        if (values := self._store.read_part(self._key, name, part)) is None:
            raise self._lost()
        return values

    def along(self, name: str, ys: Array, xs: Array, *leading: int) -> Array:
        """At the pixels of a line, of an array whose axes y and x follow the `leading` ones."""
        size, pieces = _PIECE if np.ptp(ys) and np.ptp(xs) else len(ys), []
        for start in range(0, len(ys), size):
            y, x = ys[start : start + size], xs[start : start + size]
            corner = (slice(index, index + 1) for index in leading)
            box = self.part(name, *corner, slice(y.min(), y.max() + 1), slice(x.min(), x.max() + 1))
            pieces.append(box[(0,) * len(leading)][y - y.min(), x - x.min()])
        return np.concatenate(pieces)

    @property
    def stride(self) -> int:
        """2 if it holds every second pixel of every second row."""
        return int(self.attributes.get("stride", 1))

    @property
    def units(self) -> CostUnits:
        return CostUnits(float(self.attributes.get("largest_cost", 1)), float(self.attributes.get("byte_scale", 1)))

    def in_cost_units(self, values: Array) -> Floats:
        return np.asarray(values / np.float32(self.units.byte_scale if values.dtype.kind == "u" else 1), np.float32)
