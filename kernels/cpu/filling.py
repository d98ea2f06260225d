"""The gaps that the checks leave: telling occlusions from mismatches, and filling each in its own way."""

import numpy as np

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.consistency import NO_TAKER
from stereoline.kernels.cpu.simd import Pointer, at
from stereoline.kernels.types import FILL_REACH, REJECTED, Array, Bytes, Maps, Status

_OCCLUDED, _MISMATCHED, _FILLED = int(Status.OCCLUDED), int(Status.MISMATCHED), int(Status.FILLED)
_NO_DATA = int(Status.NO_DATA)
_NONE = np.float32(np.inf)


@inline
def _nearest_in_column(maps: Maps, y: int, x: int, step: int) -> np.float32:
    for _ in range(min(FILL_REACH, y if step < 0 else len(maps.status) - 1 - y)):
        y += step
        if not at(maps.status, y)[x] & REJECTED:
            return np.float32(at(maps.disparity, y)[x])
    return _NONE


@inline
def _lower_median(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> np.float32:
    """Of those that are not `_NONE`."""
    least = min(min(a, b), min(c, d))
    middle = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return min(middle[0], middle[1]) if max(middle[0], middle[1]) < _NONE else least


@inline
def _is_occluded(
    x: int, disparity: np.float32, status: Pointer, takers: Pointer, void: Pointer, first: int, width: int
) -> bool:
    """Whether the right view cannot show a surface at (x, `disparity`): it ends, or shows a nearer, kept pixel there."""
    match = int(np.floor(x - disparity + np.float32(0.5)))
    if not 0 <= match < width or void[match]:
        return True
    hidden = False
    for seen in (max(match - 1, 0), match, min(match + 1, width - 1)):
        if takers[seen] != NO_TAKER:
            nearer = first + takers[seen]
            hidden |= (nearer > disparity + 1) & (status[seen + nearer] & REJECTED == 0)
    return hidden


@kernel
def fill_rows(top: int, bottom: int, maps: Maps, takers: Array, first: int, right_void: Bytes, fill: bool) -> None:
    """Only rejected pixels are written and only kept ones are read, so bands cannot disturb each other."""
    width = maps.status.shape[1]
    for y in range(top, bottom):
        disparity, confidence, status = at(maps.disparity, y), at(maps.confidence, y), at(maps.status, y)
        stop = 0
        while True:
            start = stop
            while start < width and not status[start] & REJECTED:
                start += 1
            if start == width:
                break
            stop = start
            while stop < width and status[stop] & REJECTED:
                stop += 1
            left = disparity[start - 1] if start > 0 else _NONE
            right = disparity[stop] if stop < width else _NONE
            background = min(left, right)
            for x in range(start, stop):
                occluded = background < _NONE and _is_occluded(
                    x, background, status, at(takers, y), at(right_void, y), first, width
                )
                value = background
                if not occluded:
                    value = _lower_median(
                        left, right, _nearest_in_column(maps, y, x, -1), _nearest_in_column(maps, y, x, 1)
                    )
                flags = _OCCLUDED if occluded else _MISMATCHED
                if value < _NONE:
                    disparity[x] = value
                    flags |= _FILLED if fill else 0
                status[x] = _NO_DATA if status[x] & _NO_DATA else flags
                confidence[x] = 0
