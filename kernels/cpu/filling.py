"""The gaps that the checks leave: telling occlusions from mismatches, and filling each in its own way."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.rules import NO_DISPARITY, Fit, is_occluded, lower_median, status_of_gap
from stereoline.kernels.types import FILL_REACH, REJECTED, Array, Bytes, Maps, Pointer


class RightView(NamedTuple):
    takers: Array  # from the left-right check
    void: Bytes
    fit: Fit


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
    return value if kept else NO_DISPARITY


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
        right_row, stop = (at(right.takers, y), at(right.void, y), width), 0
        while stop < width:
            start = stop
            while start < width and not status[start] & REJECTED:
                start += 1
            stop = start
            while stop < width and status[stop] & REJECTED:
                stop += 1
            before = disparity[start - 1] if start > 0 else NO_DISPARITY
            after = disparity[stop] if stop < width else NO_DISPARITY
            background = min(before, after)
            for x in range(start, stop):
                occluded = is_occluded(x, background, status, right_row, right.fit)
                value = background
                if not occluded:
                    here = at(disparity, x)
                    above, below = _nearest(here, kept_above[x], -pitch), _nearest(here, kept_below[x], pitch)
                    value = lower_median(before, after, above, below)
                if value < NO_DISPARITY:
                    disparity[x] = value
                status[x] = status_of_gap(status[x], occluded, fill and value < NO_DISPARITY)
                confidence[x] = 0
