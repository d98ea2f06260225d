"""The gaps that the checks leave: telling occlusions from mismatches, and filling each in its own way."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.consistency import NO_TAKER
from stereoline.kernels.cpu.simd import Pointer, at
from stereoline.kernels.types import FILL_REACH, REJECTED, Array, Bytes, Maps, Status

_OCCLUDED, _MISMATCHED, _FILLED = int(Status.OCCLUDED), int(Status.MISMATCHED), int(Status.FILLED)
_NO_DATA = int(Status.NO_DATA)
_NONE = np.float32(np.inf)


class RightView(NamedTuple):
    takers: Array  # from the left-right check
    void: Bytes
    first: int


@inline
def _move_down(status: Bytes, y: int, kept_above: Pointer, kept_below: Pointer) -> None:
    """Bring each column's two words to row y. Bit i says whether the pixel i + 1 rows away is kept."""
    height, width = status.shape
    above, is_inside = at(status, max(y - 1, 0)), y >= 1
    for x in range(width):
        kept_above[x] = np.uint32(kept_above[x] << 1) | np.uint32(is_inside & (above[x] & REJECTED == 0))
    below, is_inside = at(status, min(y + FILL_REACH, height - 1)), y + FILL_REACH < height
    for x in range(width):
        kept_below[x] = (
            np.uint32(kept_below[x] >> 1) | np.uint32(is_inside & (below[x] & REJECTED == 0)) << FILL_REACH - 1
        )


@inline
def _nearest(disparity: Pointer, kept: int, pitch: int) -> np.float32:
    value = np.float32(disparity[(np.int64(trailing_zeros(kept)) + 1 if kept else 0) * pitch])
    return value if kept else _NONE


@inline
def _lower_median(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> np.float32:
    """Of those that are not `_NONE`."""
    least = min(min(a, b), min(c, d))
    middle = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return min(middle[0], middle[1]) if max(middle[0], middle[1]) < _NONE else least


@inline
def _is_occluded(y: int, x: int, disparity: np.float32, status: Pointer, right: RightView) -> bool:
    """Whether the right view cannot show a surface at that disparity: it ends, or shows a nearer, kept pixel there."""
    match, width, takers = int(np.floor(x - disparity + np.float32(0.5))), right.void.shape[1], at(right.takers, y)
    if not 0 <= match < width or at(right.void, y)[match]:
        return True
    hidden = False
    for step in range(-1, 2):
        seen = min(max(match + step, 0), width - 1)
        nearer = right.first + takers[seen]
        if (takers[seen] != NO_TAKER) & (nearer > disparity + 1):
            hidden |= status[seen + nearer] & REJECTED == 0
    return hidden


@kernel
def fill_rows(top: int, bottom: int, maps: Maps, right: RightView, fill: bool, scratch: Array) -> None:
    """Only rejected pixels are written and only kept ones are used, so bands cannot disturb each other.

    `scratch` is H x 2 x W uint32; a band uses its first row.
    """
    width, pitch = maps.status.shape[1], maps.disparity.shape[1]
    kept_above, kept_below = at(scratch, top, 0), at(scratch, top, 1)
    for x in range(width):
        kept_above[x] = kept_below[x] = 0
    for y in range(top - FILL_REACH, bottom):
        _move_down(maps.status, y, kept_above, kept_below)
        if y < top:
            continue
        disparity, confidence, status = at(maps.disparity, y), at(maps.confidence, y), at(maps.status, y)
        stop = 0
        while stop < width:
            start = stop
            while start < width and not status[start] & REJECTED:
                start += 1
            stop = start
            while stop < width and status[stop] & REJECTED:
                stop += 1
            before, after = disparity[start - 1] if start > 0 else _NONE, disparity[stop] if stop < width else _NONE
            background = min(before, after)
            for x in range(start, stop):
                occluded = background < _NONE and _is_occluded(y, x, background, status, right)
                value = background
                if not occluded:
                    here = at(disparity, x)
                    above, below = _nearest(here, kept_above[x], -pitch), _nearest(here, kept_below[x], pitch)
                    value = _lower_median(before, after, above, below)
                flags = _OCCLUDED if occluded else _MISMATCHED
                if value < _NONE:
                    disparity[x] = value
                    flags |= _FILLED if fill else 0
                status[x] = _NO_DATA if status[x] & _NO_DATA else flags
                confidence[x] = 0
