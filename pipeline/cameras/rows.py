"""Whether a pair's rows correspond, judged from sparse matches; and if nearly so, how the right view is off."""

import functools
import math
from typing import NamedTuple

import numpy as np

from stereoline.kernels.cpu.images import box_sums
from stereoline.kernels.cpu.landmarks import REACH, match_corners, pick_corners
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array, Views

LEAST_SIDE = 96  # of an image that can be judged

_FINE_SIDE, _COARSE_SIDE = 2048, 400
_FEWEST, _ENOUGH_CORNERS = 12, 40  # matches and corners that mean anything
_GOOD_SCORE, _GOOD_SHARE = 0.7, 0.36  # pairs that are 1 px off reach that share by chance at best
_HARMLESS, _SCATTER = 0.4, 0.5  # pixels: the offset that is left alone, and the median that a correction may leave
_SLIGHT_PIXELS, _SCOUT_STEP = 4, 10  # the reach of a narrow search, if every so many corners show that it will do
_SMALL_SHARE, _SMALL_PIXELS = 0.04, 12  # the most that is corrected: of the height, but at least so many


class Offset(NamedTuple):
    """The left view's row y lies in the right view at y + shift + roll x + stretch y, with x and y from the centre."""

    shift: float
    roll: float
    stretch: float

    def places(self, height: int, width: int) -> Array:
        """Of the corrected right view's pixels, in the given one."""
        y, x = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in (height, width))
        places = np.empty((2, height, width), np.float32)
        np.add(x + (width - 1) / 2, -self.roll * y[:, None], out=places[0])
        np.add(self.roll * x, (y * (1 + self.stretch) + self.shift + (height - 1) / 2)[:, None], out=places[1])
        return places


class Rows(NamedTuple):
    """They correspond, once the offset is corrected if there is one."""

    disparities: Array  # of the sparse matches
    scatter: float  # the median distance between their rows, before any correction
    offset: Offset | None = None


def _reduced(views: Views, factor: int) -> Views:
    if factor == 1:
        return views
    left, right = (box_sums(CpuWorkspace(1), view, factor, factor) for view in views[:2])
    voids = (
        box_sums(CpuWorkspace(1), void, factor, factor) > 0 if void.any() else np.zeros(left.shape, bool)
        for void in views[2:]
    )
    return Views(left, right, *(void * np.uint8(255) for void in voids))


@functools.lru_cache(8)
def _candidates(height: int, width: int, cells: int, each: int) -> Array:
    """Places in the cells of a grid."""
    columns = min(max(round(math.sqrt(cells * width / height)), 1), cells)
    grid = np.array([columns, cells // columns])
    corners = np.indices(grid.tolist()).reshape(2, -1).T[:, None]
    shares = (corners + np.random.default_rng(0).random((len(corners), each, 2))) / grid
    return np.asarray(REACH + 1 + shares * (np.array([width, height]) - 2 * REACH - 2), np.int64)


def _is_clear(matches: Array) -> Array:
    scores, rivals = matches[:, 2], matches[:, 3]
    return np.asarray((scores > _GOOD_SCORE) & (1 - scores < 0.8 * (1 - rivals)))


def _distances(points: Array) -> Array:
    x, y = points.T.astype(np.float32)
    return np.asarray(np.sqrt(np.square(x[:, None] - x) + np.square(y[:, None] - y)))


def _fit(terms: Array, rises: Array) -> Array:
    """By the least median of squares over random triples, then least squares over those that agree."""
    triples = np.random.default_rng(0).integers(len(rises), size=(64, 3))
    solvable = triples[abs(np.linalg.det(terms[triples])) > 1]
    models = np.vstack([np.linalg.solve(terms[solvable], rises[solvable, None])[..., 0], [np.median(rises), 0, 0]])
    model: Array = models[np.median(abs(models @ terms.T - rises), 1).argmin()]
    for _ in range(3):
        misses = abs(terms @ model - rises)
        near = misses <= max(3 * float(np.median(misses)), 0.2)
        model = np.linalg.lstsq(terms[near], rises[near])[0]
    return model


class Survey:
    """Searches along, near and far from the rows, each dearer than the one before. The views are on the host."""

    def __init__(self, workspace: CpuWorkspace, views: Views, disparities: range) -> None:
        """An empty range stands for half the width either way."""
        self._workspace = workspace
        self._factor = min(-(-max(views.left.shape) // _FINE_SIDE), min(views.left.shape) // LEAST_SIDE)
        self._views = _reduced(views, self._factor)
        self._height, self._width = self._views.left.shape
        ends = (disparities[0], disparities[-1]) if disparities else self._factor * self._width // 2 * np.array([-1, 1])
        self._first, self._last = (min(max(end // self._factor, -self._width), self._width) for end in ends)

    def _corners(self, cells: int, each: int) -> Array:
        views = self._views
        return pick_corners(views.left, views.left_void, _candidates(self._height, self._width, cells, each))

    def _matched(self, points: Array, least: Array, most: Array) -> Array:
        views = self._views
        return match_corners(self._workspace, views.left, views.right, views.right_void, points, least, most)

    def _in_rows(self) -> tuple[Array, Array]:
        points = self._corners(56, 8)
        return points, self._matched(points, np.array([-self._last, 0]), np.array([-self._first, 0]))

    def along_rows(self) -> Rows | None:
        """The quick test, which most rectified pairs pass."""
        points, found = self._in_rows()
        moves = (found[:, :2] - points)[_is_clear(found)]
        level = moves[abs(moves[:, 1]) <= _HARMLESS]
        if len(level) < max(_FEWEST, _GOOD_SHARE * len(points)):
            return None
        return Rows(-self._factor * level[:, 0], self._factor * float(np.sort(abs(moves[:, 1]))[len(moves) // 2]))

    @functools.cached_property
    def _coarse(self) -> tuple[int, Views, Array]:
        factor = min(
            -(-max(self._height, self._width) // _COARSE_SIDE), 2 * min(self._height, self._width) // LEAST_SIDE
        )
        views, points = _reduced(self._views, factor), self._corners(200, 24)
        inside = (points // factor >= REACH) & (points // factor < np.array(views.left.shape[::-1]) - REACH)
        return factor, views, points[inside.all(1)]

    def _rough_moves(self, points: Array, rows: int) -> tuple[Array, Array]:
        """From a search of so many rows in the coarse views; and which are clear."""
        factor, views, _ = self._coarse
        columns = max(self._width // 2, -self._first, self._last)
        small, reach = points // factor, -(-np.array([columns, rows]) // factor)
        rough = match_corners(self._workspace, views.left, views.right, views.right_void, small, -reach, reach)
        return np.rint((rough[:, :2] - small) * factor).astype(np.int64), _is_clear(rough)

    def _within(self, rows: int) -> tuple[Array, Array]:
        """The points with a clear match within so many rows, which two neighbours bear out; and how each moved."""
        factor, _, points = self._coarse
        guesses, is_clear = self._rough_moves(points, rows)
        found = self._matched(points, guesses - factor // 2 - 1, guesses + factor // 2 + 1)
        is_clear &= found[:, 2] > _GOOD_SCORE - 0.1
        points, moves = points[is_clear], (found[:, :2] - points)[is_clear]
        apart = _distances(points)
        alike = _distances(moves) < 2 + 0.15 * apart
        is_borne_out = (alike & (apart < 0.2 * max(self._height, self._width))).sum(1) > 2
        return points[is_borne_out], moves[is_borne_out]

    def near_rows(self) -> Rows | None:
        """None unless a small offset, or none, explains the matches."""
        most = max(round(_SMALL_SHARE * self._height), _SMALL_PIXELS)
        # Most offsets are slight. But a narrow search alone could take a repeating pattern's next row for its own.
        moves, is_clear = self._rough_moves(self._coarse[2][::_SCOUT_STEP], most)
        slight = np.count_nonzero(abs(moves[is_clear, 1]) <= _SLIGHT_PIXELS)
        seems_slight = slight >= max(_FEWEST // 2, 0.75 * np.count_nonzero(is_clear))
        return (self._explained(_SLIGHT_PIXELS) if seems_slight else None) or self._explained(most)

    def _explained(self, most: int) -> Rows | None:
        points, moves = self._within(most)
        if len(points) < _FEWEST:
            return None
        centre = np.array([self._width - 1, self._height - 1]) / 2
        terms = np.column_stack([np.ones(len(points)), points + moves * (1, 0) - centre])
        model = _fit(terms, moves[:, 1])
        if np.median(abs(terms @ model - moves[:, 1])) > _SCATTER or abs(model) @ (1, *centre) > most:
            return None
        offset = Offset(float(model[0] * self._factor), float(model[1]), float(model[2]))
        scatter = self._factor * float(np.median(abs(moves[:, 1])))
        return Rows(-self._factor * moves[:, 0], scatter, offset if np.median(abs(terms @ model)) > _HARMLESS else None)

    @property
    def can_judge(self) -> bool:
        """Whether a lack of clear matches means anything. It does not in a blank scene, or in a repeating one."""
        points, found = self._in_rows()
        fitting = np.count_nonzero((found[:, 2] > 0.9) & (abs(found[:, 1] - points[:, 1]) <= _HARMLESS))
        return len(self._coarse[2]) >= _ENOUGH_CORNERS and bool(2 * fitting <= len(points))

    @functools.cached_property
    def displacements(self) -> Array | None:
        """N x (dx, dy), from a search of most of the right view; None if the views have too little in common."""
        moves = self._within(self._height // 2)[1]
        return self._factor * moves if len(moves) >= _FEWEST // 2 else None

    @property
    def pixel(self) -> float:
        """The unit of tolerances, which grows with large images."""
        return max(self._factor * self._width / 1024, 1)

    def roughly_rows(self) -> Rows | None:
        """For a hard scene, or a mediocre calibration."""
        if (moves := self.displacements) is None or (across := float(np.median(abs(moves[:, 1])))) > 2 * self.pixel:
            return None
        return Rows(-moves[:, 0], across)
