"""Scenes in memory, ready to be trained on."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from stereoline.data.scenes import ALL, VISIBLE, Scene
from stereoline.errors import StereolineError
from stereoline.inputs import colours_of, grey_views, read_pair
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array, Floats, Views, for_every_pixel
from stereoline.stages.method import Pair
from stereoline.training.job import Settings

_RANGE_STEP = 16
_EDGE = 3  # pixels of disparity
_EDGE_TRIES = 12


class Example(NamedTuple):
    pair: Pair
    truth: Floats  # NaN where it is unknown
    visible: Array  # bool: known, and shown by both views
    rows: Array  # how many visible pixels lie in the rows up to each

    @classmethod
    def of(cls, pair: Pair, truth: Floats, visible: Array) -> Example:
        return cls(pair, truth, visible, visible.sum(axis=1).cumsum())

    def draw_pixel(self, rng: Generator) -> tuple[int, int]:
        """A visible one; all are as likely."""
        index = int(rng.integers(self.rows[-1]))
        y = int(self.rows.searchsorted(index, "right"))
        return y, int(np.flatnonzero(self.visible[y])[index - self.rows[y]])

    def draw_near_edge(self, rng: Generator, reach: int) -> tuple[int, int]:
        """Pixels with an edge in depth within reach are favoured: that is where a patch's cost goes wrong."""
        for _ in range(_EDGE_TRIES):
            y, x = self.draw_pixel(rng)
            around = self.truth[max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach]
            if (abs(around - self.truth[y, x]) > _EDGE).any():
                break
        return y, x

    def errors(self, labels: Array, threshold: float) -> int:
        """How many visible pixels those labels miss by more."""
        if labels.shape != self.truth.shape:  # those of every second pixel
            labels = for_every_pixel(labels, 2, self.truth.shape)
        disparities = labels[self.visible].astype(np.float32) + self.pair.disparities[0]
        return int(np.count_nonzero(abs(disparities - self.truth[self.visible]) > threshold))


def span_around(centre: int, size: int, length: int) -> slice:
    start = max(min(centre - size // 2, length - size), 0)
    return slice(start, min(start + size, length))


def _unoccluded(truth: Floats) -> Array:
    """A pixel is hidden if one further right in its row matches clearly left of its own match."""
    matches = np.arange(truth.shape[1]) - truth
    leftmost = np.fmin.accumulate(matches[:, ::-1], axis=1)[:, ::-1]
    return np.asarray(matches - leftmost < 0.5)


def _visible(views: Views, regions: dict[str, Floats]) -> Array:
    truth, width = regions.get(VISIBLE, regions.get(ALL)), views.left.shape[1]
    assert truth is not None
    matches = np.rint(np.arange(width) - truth)
    inside = (matches >= 0) & (matches < width)
    right_void = np.take_along_axis(views.right_void, np.where(inside, matches, 0).astype(int), axis=1)
    return np.asarray(inside & (views.left_void == 0) & (right_void == 0) & (VISIBLE in regions or _unoccluded(truth)))


def _range_around(disparities: Floats) -> range:
    least, most = np.quantile(disparities, [0.0001, 0.9999])
    return range(
        min(math.floor(least / _RANGE_STEP), 0) * _RANGE_STEP, math.floor(most / _RANGE_STEP + 1.25) * _RANGE_STEP
    )


def load_example(scene: Scene, given: range, in_colour: bool = False) -> Example:
    """The disparities are those given, else those that the set states, else a range around the truth."""
    try:
        pictures = read_pair(*scene.pair())
        views, regions = grey_views(CpuWorkspace(1), *pictures), scene.truth()
        truth = regions[ALL if ALL in regions else VISIBLE]
        if truth.shape != views.left.shape:
            raise StereolineError("its disparity map and its images differ in size; make them the same size")
    except StereolineError as error:
        raise StereolineError(f"{str(scene.path)!r}: {error}") from None
    visible, stated = _visible(views, regions), scene.disparity_range
    disparities = given or (range(stated[0], stated[1] + 1) if stated else range(0))
    if visible.any():
        disparities = disparities or _range_around(truth[visible])
        visible &= (truth >= disparities[0] - 0.5) & (truth < disparities[-1] + 0.5)
    if not visible.any():
        raise StereolineError(
            f"{str(scene.path)!r} has no true disparity that lies in the range and points into the right image; "
            "check the range and the map's units, or remove the pair"
        )
    colours = colours_of(*pictures, views) if in_colour else None
    return Example.of(Pair(views, disparities, colours), truth, visible)


def split(scenes: Sequence[Scene], settings: Settings, seed: int, most: int | None) -> tuple[list[Scene], list[Scene]]:
    """Those to train on, and those to validate on, each in a random order."""
    shuffled = [scenes[index] for index in np.random.default_rng(seed).permutation(len(scenes))[:most]]
    if len(shuffled) < 2:
        raise StereolineError("training needs at least 2 pairs, since one is kept for validation; add more")
    held = min(max(round(settings.validation * len(shuffled)), 1), len(shuffled) - 1, settings.most_validation_scenes)
    return shuffled[held:], shuffled[:held]
