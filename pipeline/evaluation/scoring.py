"""Error rates, by each dataset's own rule."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from stereoline.data import scenes
from stereoline.errors import StereolineError
from stereoline.kernels.types import Floats

MEAN_ERROR, COVERAGE, PIXELS = "mean error", "coverage", "pixels"

# Figures by name. Rates and coverage are in percent, the mean error is in pixels.
Score = dict[str, float]


class Threshold(NamedTuple):
    """A pixel is bad when it is off by more than `pixels` and by more than `share` of the truth."""

    name: str
    pixels: float
    share: float = 0.0


class Rule(NamedTuple):
    description: str
    thresholds: tuple[Threshold, ...]
    pools_pixels: bool = False
    fills_gaps: bool = True
    half_weight: frozenset[str] = frozenset()


def _bad(*pixels: float) -> tuple[Threshold, ...]:
    return tuple(Threshold(f"bad-{limit:g}", limit) for limit in pixels)


RULES = {
    scenes.KITTI_2015: Rule(
        "D1: off by over 3 px and over 5 %; pixels pooled; gaps filled", (Threshold("D1", 3, 0.05),), pools_pixels=True
    ),
    scenes.KITTI_2012: Rule("bad-n: off by over n px; pixels pooled; gaps filled", _bad(2, 3, 4, 5), pools_pixels=True),
    scenes.MIDDLEBURY_CLASSIC: Rule("bad-n: off by over n px; mean of scenes; gaps filled", _bad(0.5, 1, 2)),
    scenes.MIDDLEBURY_2014: Rule(
        "bad-n: off by over n px at the images' size; mean of scenes, MiddEval3's half weights; gaps filled",
        _bad(0.5, 1, 2, 4),
        half_weight=frozenset({"PianoL", "Playroom", "Playtable", "Shelves", "Vintage"}),
    ),
    scenes.ETH3D: Rule(
        "bad-n: off by over n px; mean of scenes; gaps count only in the coverage", _bad(0.5, 1, 2, 4), fills_gaps=False
    ),
    scenes.SCENE_FLOW: Rule("bad-n: off by over n px; mean of scenes; gaps filled", _bad(1, 3)),
    **dict.fromkeys(
        (scenes.PLAIN, scenes.SYNTHETIC),
        Rule("bad-n: off by over n px; pixels pooled; gaps filled", _bad(0.5, 1, 2, 3), pools_pixels=True),
    ),
}


def _row_neighbours(values: Floats) -> tuple[Floats, Floats]:
    """The nearest known value to the left of each pixel, and to its right; NaN where there is none."""

    def from_left(rows: Floats) -> Floats:
        last_known = np.maximum.accumulate(np.where(np.isnan(rows), 0, np.arange(rows.shape[1])), axis=1)
        return np.take_along_axis(rows, last_known, axis=1)

    return from_left(values), from_left(values[:, ::-1])[:, ::-1]


def fill_gaps(disparity: Floats) -> Floats:
    """KITTI's rule: a gap in a row takes the smaller neighbour, then the ends of rows and columns are extended."""
    if not np.isnan(disparity).any():
        return disparity
    filled: Floats = np.fmin(*_row_neighbours(disparity))
    above, below = (neighbour.T for neighbour in _row_neighbours(filled.T))
    return np.where(np.isnan(above), below, np.where(np.isnan(below), above, filled))


def score(disparity: Floats, truth: Floats, rule: Rule) -> Score:
    """One map's figures over the pixels where `truth` is known. With none to judge, only the counts."""
    if disparity.shape != truth.shape:
        raise StereolineError(
            f"the map is {disparity.shape[1]} x {disparity.shape[0]} "
            f"and its truth {truth.shape[1]} x {truth.shape[0]}; give maps of the images' size"
        )
    labelled = ~np.isnan(truth)
    if not labelled.any():
        return {PIXELS: 0}
    figures = {PIXELS: int(labelled.sum()), COVERAGE: 100 * float(np.mean(~np.isnan(disparity[labelled])))}
    errors = np.abs((fill_gaps(disparity) if rule.fills_gaps else disparity)[labelled] - truth[labelled])
    given = ~np.isnan(errors)
    judged = slice(None) if rule.fills_gaps else given
    if errors[judged].size:
        for name, pixels, share in rule.thresholds:
            good = errors <= np.maximum(pixels, share * np.abs(truth[labelled]))
            figures[name] = 100 * float(np.mean(~good[judged]))
    if given.any():
        figures[MEAN_ERROR] = float(errors[given].mean(dtype=np.float64))
    return figures


def combine(scores: Iterable[tuple[str, Score]], rule: Rule) -> Score:
    """A set's figures, from those of its scenes by name."""
    values: dict[str, list[tuple[float, float]]] = {}
    for scene, figures in scores:
        weight = figures[PIXELS] if rule.pools_pixels else 0.5 if scene in rule.half_weight else 1.0
        for name, value in figures.items():
            values.setdefault(name, []).append((value, weight))
    pixels = sum(value for value, _ in values.pop(PIXELS))
    means = {name: sum(v * w for v, w in pairs) / sum(w for _, w in pairs) for name, pairs in values.items()}
    return {PIXELS: pixels, **means}
