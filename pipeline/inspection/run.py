"""`stereoline.inspect`: a run's products as arrays."""

import functools
import json
import operator
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stereoline.cache import Store
from stereoline.cameras.framing import Turn
from stereoline.data.maps import read_disparity
from stereoline.errors import StereolineError, unknown
from stereoline.inspection.paths import Line, line_through, traced
from stereoline.inspection.stored import Entry, RunRecord, StepRecord, read_record
from stereoline.kernels.types import DIRECTIONS, Array, Floats, for_every_pixel, strided
from stereoline.result import Result
from stereoline.stages.swnet import fraction_of

_BAND_ROWS = 32


class Slice(NamedTuple):
    """Along a line of N pixels. Costs are N x D, over `Inspection.disparities`; the rest are disparities."""

    xs: Array
    ys: Array
    at: int  # the place of the pixel that was asked for
    costs: dict[str, Floats]  # by step
    chosen: Floats | None
    truth: Floats | None
    paths: dict[tuple[int, int], Floats]  # SGM's into that pixel, by their (dx, dy); NaN beyond it
    path_costs: dict[tuple[int, int], Floats]  # D each: what they cost at that pixel


class Inspection:
    """Maps and pixels are the result's: x to the right and y down.

    Attributes:
        steps: each with its `name`, `stage`, `method`, `parameters` and `seconds`.
        entries: by name, those steps' cache entries that are there. `entries["cost"]["volume"]` is an array.
        disparities: those that the volumes' labels stand for.
    """

    def __init__(self, record: RunRecord, truth: Floats | None = None) -> None:
        self.record, self.steps, store = record, record.steps, Store(Path(record.cache or ""))
        found = ((step, step.key and store.attributes(step.key)) for step in self.steps)
        self.entries = {step.name: Entry(store, step, attributes) for step, attributes in found if attributes}
        if record.pieces > 1:
            raise StereolineError("this run was matched in pieces; match a crop of the pair, or with more --memory")
        if "rectify" not in self.entries:
            raise StereolineError(
                "this run's pair is no longer in the cache; match again"
                if self.steps[0].key
                else "this run kept no stages; match again with --stages all, and in Python with a cache_dir"
            )
        attributes = self.entries["rectify"].attributes
        framing, self._shape = json.loads(attributes["framing"]), self.entries["rectify"].shapes["left"]
        self.turn, self.notes = Turn(framing["transposes"], framing["mirrors"]), tuple(framing["notes"])
        self._labels = range(int(attributes["first_disparity"]), int(attributes["last_disparity"]) + 1)
        self.disparities = self.turn.sign * np.array(self._labels)
        self.shape, self.truth = self._shape[:: -1 if self.turn.transposes else 1], truth
        if truth is not None and truth.shape != self.shape:
            raise StereolineError(
                f"the truth is {' x '.join(map(str, truth.shape[::-1]))} and the run's maps {self.shape[1]} x "
                f"{self.shape[0]}; give truth of their size"
            )
        self._maps: dict[str, Floats | None] = {}

    def _entry(self, step: str) -> Entry:
        if step not in self.entries:
            raise unknown("cached step", step, self.entries)
        return self.entries[step]

    def map(self, step: str, name: str) -> Array:
        """An H x W array of a step's entry, such as the `confidence` of `refine`."""
        entry = self._entry(step)
        maps = [key for key, shape in entry.shapes.items() if shape == strided(self._shape, entry.stride)]
        if name not in maps:
            raise unknown("map", name, maps)
        values = for_every_pixel(entry[name], entry.stride, self._shape)
        turned: Array = self.turn.disparity(values) if name == "disparity" else self.turn.undone(values)
        return turned

    def _matched_disparity(self, step: str) -> Floats | None:
        entry = self._entry(step)
        if "disparity" in entry.shapes:
            return entry["disparity"]
        if "label" in entry.shapes:
            labels = entry["label"].astype(np.float32)
            labels += fraction_of(entry["below"], entry["above"]) if entry.step.stage == "hourglass" else 0
        elif "volume" in entry.shapes:
            bands = (slice(top, top + _BAND_ROWS) for top in range(0, entry.shapes["volume"][0], _BAND_ROWS))
            labels = np.concatenate([entry.part("volume", band).argmin(2) for band in bands]).astype(np.float32)
        else:
            return None
        labels = for_every_pixel(labels, entry.stride, self._shape)
        return np.where(self.entries["rectify"]["left_void"], np.float32(np.nan), labels + self._labels[0])

    @functools.cached_property
    def last(self) -> str | None:
        """The last cached step that has a disparity."""
        return next((name for name in reversed(self.entries) if self.disparity(name) is not None), None)

    def disparity(self, step: str | None = None) -> Floats | None:
        """That of a step, if it has one; by default, of the `last`."""
        if not (step := step or self.last):
            return None
        if step not in self._maps:
            matched = self._matched_disparity(step)
            self._maps[step] = None if matched is None else self.turn.disparity(matched)
        return self._maps[step]

    def _costs_along(self, entry: Entry, line: Line) -> Floats:
        """A coarse volume, which is padded at the top, gives each pixel its nearest cell, between its planes."""
        if entry.stride > 1:
            return entry.in_cost_units(entry.along("volume", line.ys // entry.stride, line.xs // entry.stride))
        scale, rows = round(1 / entry.attributes["image_scale"]), entry.shapes["volume"][0]
        cells = entry.along("volume", (line.ys + rows * scale - self._shape[0]) // scale, line.xs // scale)
        if scale > 1:
            places = (np.array(self._labels) - entry.attributes["first_disparity"] + 0.5) / scale - 0.5
            planes = np.arange(cells.shape[1])
            cells = cells @ np.maximum(1 - abs(planes[:, None] - places.clip(0, planes[-1])), 0)
        return entry.in_cost_units(cells)

    @functools.cached_property
    def _sgm(self) -> tuple[StepRecord, Entry, tuple[StepRecord, Entry | None]] | str:
        """What its paths need, or else why there are none."""
        by_name, sgm = {step.name: step for step in self.steps}, [step for step in self.steps if step.stage == "sgm"]
        if not sgm:
            return ""
        cost, penalty = (by_name[sgm[-1].inputs[role]] for role in ("cost", "penalty"))
        needed = (cost, sgm[-1]) if penalty.method == "fixed" else (cost, penalty, sgm[-1])
        if missing := [step.name for step in needed if step.name not in self.entries]:
            return f"SGM's paths need {' and '.join(missing)} in the cache; match again with --stages all"
        return sgm[-1], self.entries[cost.name], (penalty, self.entries[penalty.name] if penalty in needed else None)

    @property
    def why_no_paths(self) -> str:
        return self._sgm if isinstance(self._sgm, str) else ""

    def _matched_pixel(self, x: int, y: int) -> tuple[int, int]:
        if not (0 <= operator.index(x) < self.shape[1] and 0 <= operator.index(y) < self.shape[0]):
            raise StereolineError(
                f"the pixel {x},{y} lies outside the image; give x under {self.shape[1]} and y under {self.shape[0]}"
            )
        x, y = (y, x) if self.turn.transposes else (x, y)
        return y, self._shape[1] - 1 - x if self.turn.mirrors else x

    def _given_step(self, direction: int) -> tuple[int, int]:
        dy, dx = DIRECTIONS[direction]
        return (dy, self.turn.sign * dx) if self.turn.transposes else (self.turn.sign * dx, dy)

    def _slice(self, y: int, x: int, direction: int, with_paths: bool) -> Slice:
        """Of the matched pair's pixel. Only a slice along the baseline has the costs of every step."""
        line = line_through(y, x, direction, self._shape)
        volumes = [entry for entry in self.entries.values() if "volume" in entry.shapes]
        if direction and not isinstance(self._sgm, str):
            volumes = [self._sgm[1]]
        costs = {entry.step.name: self._costs_along(entry, line) for entry in volumes}
        xs = self._shape[1] - 1 - line.xs if self.turn.mirrors else line.xs
        xs, ys = (line.ys, xs) if self.turn.transposes else (xs, line.ys)
        chosen, truth = (None if values is None else values[ys, xs] for values in (self.disparity(), self.truth))
        made = Slice(xs, ys, line.at, costs, chosen, truth, {}, {})
        if with_paths and not isinstance(self._sgm, str):
            sgm, cost, penalty = self._sgm
            winners, stride = self.entries[sgm.name], cost.stride
            own = line_through(y // stride, x // stride, direction, cost.shapes["volume"][:2])
            winner = int(winners.along("label", own.ys[[own.at]], own.xs[[own.at]])[0])
            own_costs = (
                costs[cost.step.name] if stride == 1 else cost.in_cost_units(cost.along("volume", own.ys, own.xs))
            )
            for way, sign in ((direction, 1), (direction + 1, -1)):
                labels, totals = traced(sgm, cost, penalty, own, own_costs, way, winner)
                reached = np.arange(line.at + 1 if sign > 0 else len(xs) - line.at)  # counted back from the pixel
                path = made.paths[self._given_step(way)] = np.full(len(xs), np.nan, np.float32)
                path[line.at - sign * reached] = self.disparities[labels[::-1].take(reached // stride, mode="clip")]
                made.path_costs[self._given_step(way)] = totals
        return made

    def row(self, y: int) -> Slice:
        """The slice of a row; for stacked cameras, of the column of that number."""
        if y not in range(self._shape[0]):
            raise StereolineError(f"there is no row {y}; give one from 0 to {self._shape[0] - 1}")
        return self._slice(*self._matched_pixel(*((y, 0) if self.turn.transposes else (0, y))), 0, False)

    def slices(self, x: int, y: int) -> list[Slice]:
        """Through a pixel: along the baseline, then along SGM's other axes."""
        count = 2 if isinstance(self._sgm, str) else self._sgm[0].parameters["paths"]
        return [self._slice(*self._matched_pixel(x, y), direction, True) for direction in range(0, count, 2)]

    def curves(self, x: int, y: int) -> dict[str, Floats]:
        """By step, a pixel's cost at each of the `disparities`."""
        row, column = self._matched_pixel(x, y)
        pixel = Line(np.array([row]), np.array([column]), 0)
        return {name: self._costs_along(at, pixel)[0] for name, at in self.entries.items() if "volume" in at.shapes}


def inspect(run: Result | str | os.PathLike[str], truth: Array | str | os.PathLike[str] | None = None) -> Inspection:
    """Open the cached stages of a result, or of the command whose `-o` was that path.

    Args:
        truth: the true disparities, as an array with NaN where they are unknown, or as a file.
    """
    record = RunRecord(**run.record) if isinstance(run, Result) else read_record(run)
    if truth is None and record.is_demo:
        from skimage.data import stereo_motorcycle

        truth = stereo_motorcycle()[2]
    if isinstance(truth, str | os.PathLike):
        truth = read_disparity(Path(truth))
    return Inspection(record, None if truth is None else np.where(np.isfinite(truth), truth, np.nan).astype(np.float32))
