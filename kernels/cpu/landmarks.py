"""Sparse matching in two dimensions: corners, and where their patches correlate best in the other view."""

import functools
import math

import numpy as np

from stereoline.kernels.compiling import kernel, subroutine
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array, Bytes, Floats, Pointer

REACH = 5
_SIDE = 2 * REACH + 1
_CORNER_SIDE = 8
_MOST_CLIMBS = 3


@subroutine
def _touches_void(void: Bytes, y: int, x: int) -> bool:
    top, middle, bottom = at(void, y - REACH, x - REACH), at(void, y, x), at(void, y + REACH, x - REACH)
    return bool(top[0] | top[_SIDE - 1] | middle[0] | bottom[0] | bottom[_SIDE - 1])


@kernel
def _pick_corners(image: Array, void: Bytes, candidates: Array, sums: Floats, out: Array) -> None:
    xx, xy, yy, half = at(sums, 0), at(sums, 1), at(sums, 2), _CORNER_SIDE // 2
    for cell in range(len(candidates)):
        strongest, out[cell, 0], out[cell, 1] = 0.0, -1, -1
        for index in range(candidates.shape[1]):
            x, y = candidates[cell, index, 0], candidates[cell, index, 1]
            a = b = c = np.float32(0)
            for column in range(_CORNER_SIDE):
                xx[column] = xy[column] = yy[column] = 0
            for row in range(y - half, y + half):
                above, here, below = (
                    at(image, row - 1, x - half),
                    at(image, row, x - half - 1),
                    at(image, row + 1, x - half),
                )
                for column in range(_CORNER_SIDE):
                    across = np.float32(here[column + 2]) - np.float32(here[column])
                    down = np.float32(below[column]) - np.float32(above[column])
                    xx[column] += across * across
                    xy[column] += across * down
                    yy[column] += down * down
            for column in range(_CORNER_SIDE):
                a, b, c = a + xx[column], b + xy[column], c + yy[column]
            strength = (np.float64(a) * c - np.float64(b) * b) / (a + c + 1e-30)
            if strength > strongest and not _touches_void(void, y, x):
                strongest, out[cell, 0], out[cell, 1] = strength, x, y


def pick_corners(image: Array, void: Bytes, candidates: Array) -> Array:
    """Of each row of `candidates`, N x K x (x, y) and `REACH` inside the image, the strongest corner, if it has one."""
    out = np.empty((len(candidates), 2), np.int64)
    _pick_corners(image, void, candidates, np.empty((3, _CORNER_SIDE), np.float32), out)
    return np.asarray(out[out[:, 0] >= 0])


@subroutine
def _take_patch(image: Array, y: int, x: int, patch: Pointer) -> None:
    """With mean 0 and length 1."""
    total = squares = 0.0
    for row in range(_SIDE):
        for column in range(_SIDE):
            patch[row * _SIDE + column] = image[y + row - REACH, x + column - REACH]
            total += patch[row * _SIDE + column]
    for index in range(_SIDE**2):
        patch[index] -= total / _SIDE**2
        squares += np.float64(patch[index]) ** 2
    for index in range(_SIDE**2):
        patch[index] *= 1 / math.sqrt(squares + 1e-60)


@subroutine
def _correlate(patch: Pointer, image: Array, y: int, x: int, count: int, scratch: Floats, scores: Pointer) -> None:
    """With the windows around `count` pixels of a row."""
    values, sums, squares = at(scratch, 0), at(scratch, 1), at(scratch, 2)
    pivot, length = np.float32(image[y, x + count // 2]), count + _SIDE - 1  # for the precision of the sums
    for i in range(length):
        sums[i] = squares[i] = 0
    for i in range(count):
        scores[i] = 0
    for row in range(_SIDE):
        source, weights = at(image, y + row - REACH, x - REACH), at(patch, row * _SIDE)
        for i in range(length):
            value = np.float32(source[i]) - pivot
            values[i], sums[i], squares[i] = value, sums[i] + value, squares[i] + value * value
        for i in range(count):
            total = scores[i]
            for column in range(_SIDE):
                total += weights[column] * values[i + column]
            scores[i] = total
    for i in range(count):
        total = energy = np.float32(0)
        for column in range(_SIDE):
            total, energy = total + sums[i + column], energy + squares[i + column]
        spread = energy - total * total * np.float32(1 / _SIDE**2)
        scores[i] = scores[i] / np.sqrt(spread) if spread > energy * np.float32(1e-5) else np.float32(0)


@subroutine
def _best(scores: Pointer, rows: int, count: int, shunned: int) -> int:
    """The index of the highest score that is not beside the one at `shunned`, or -1."""
    best, highest = -1, np.float32(-2)
    for index in range(rows * count):
        if scores[index] > highest and (
            shunned < 0 or abs(index // count - shunned // count) > 2 or abs(index % count - shunned % count) > 2
        ):
            best, highest = index, scores[index]
    return best


@subroutine
def _climb(patch: Pointer, image: Array, void: Bytes, y: int, x: int, scratch: Floats, out: Pointer) -> None:
    """To the nearest peak. Its place is that of the paraboloid through the nine scores around it."""
    s = at(scratch, 3)
    for _ in range(_MOST_CLIMBS):
        if not (REACH < y < image.shape[0] - REACH - 1 and REACH < x < image.shape[1] - REACH - 1):
            return
        for row in range(3):
            _correlate(patch, image, y + row - 1, x - 1, 3, scratch, at(s, 3 * row))
        best = _best(s, 3, 3, -1)
        if s[best] > s[4]:
            y, x = y + best // 3 - 1, x + best % 3 - 1
            continue
        across, down, both = s[3] + s[5] - 2 * s[4], s[1] + s[7] - 2 * s[4], (s[0] + s[8] - s[2] - s[6]) / 4
        slope_x, slope_y, determinant = (s[5] - s[3]) / 2, (s[7] - s[1]) / 2, across * down - both * both
        if determinant > 0 and not _touches_void(void, y, x):
            dx, dy = (both * slope_y - down * slope_x) / determinant, (both * slope_x - across * slope_y) / determinant
            if max(abs(dx), abs(dy)) < 1:
                out[0], out[1], out[2] = x + dx, y + dy, s[4]
        return


@kernel
def _match(
    start: int,
    stop: int,
    left: Array,
    right: Array,
    void: Bytes,
    points: Array,
    boxes: Array,
    scratch: Floats,
    scores: Floats,
    out: Floats,
) -> None:
    patch, every = at(scratch, 4), at(scores, 0)
    for point in range(start, stop):
        x, y, stop_x, stop_y = boxes[point, 0], boxes[point, 1], boxes[point, 2], boxes[point, 3]
        rows, count = stop_y - y, stop_x - x
        if rows > 0 and count > 0:
            _take_patch(left, points[point, 1], points[point, 0], patch)
            for row in range(rows):
                _correlate(patch, right, y + row, x, count, scratch, at(every, row * count))
            best = _best(every, rows, count, -1)
            rival = _best(every, rows, count, best)
            out[point, 3] = every[rival] if rival >= 0 else 0
            _climb(patch, right, void, y + best // count, x + best % count, scratch, at(out, point))


def match_corners(
    workspace: CpuWorkspace, left: Array, right: Array, right_void: Bytes, points: Array, least: Array, most: Array
) -> Floats:
    """N x (x, y, score, rival): each point's place in the right view, its correlation there, and the best elsewhere.

    The search covers the displacements (dx, dy) from `least` to `most`. The score is 0 where it finds no peak.
    """
    height, width = right.shape
    starts = np.maximum(points + least, REACH)
    stops = np.minimum(points + most + 1, (width - REACH, height - REACH))
    boxes, room = np.hstack([starts, stops]), np.maximum(stops - starts, 0).prod(1).max(initial=0) + 1
    out = np.zeros((len(points), 4), np.float32)

    def match(band: range) -> None:
        scratch, scores = np.empty((5, max(width, _SIDE**2)), np.float32), np.empty(room, np.float32)
        _match(band.start, band.stop, left, right, right_void, points, boxes, scratch, scores, out)

    workspace.together(*(functools.partial(match, band) for band in workspace.bands(len(points))))
    return out
