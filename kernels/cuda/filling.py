"""The gaps that the checks leave: telling occlusions from mismatches, and filling each in its own way."""

from typing import Any

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import inline, kernel
from stereoline.kernels.cuda.consistency import RightView
from stereoline.kernels.cuda.warps import place, thread_index
from stereoline.kernels.rules import NO_DISPARITY, is_occluded, lower_median, status_of_gap
from stereoline.kernels.types import FILL_REACH, REJECTED, Maps, Pointer


@inline
def _nearest_in_column(draft: Maps, pixel: int, pitch: int, rows: int) -> Any:
    for distance in range(1, min(rows, FILL_REACH) + 1):
        if not draft.status[pixel + distance * pitch] & REJECTED:
            return draft.disparity[pixel + distance * pitch]
    return NO_DISPARITY


@kernel
def fill_gaps(draft: Maps, kept: tuple[Pointer, Pointer], right: RightView, fill: bool, out_status: Pointer) -> None:
    """`kept` holds the `nearest_columns`. Only rejected pixels are written, and only kept ones are read."""
    pixel, width = thread_index(), right.width
    if pixel >= right.height * width:
        return
    status = draft.status[pixel]
    if status & REJECTED:
        y, x = place(pixel, width)
        row, left_column, right_column = y * width, kept[0][pixel], kept[1][pixel]
        before = draft.disparity[row + left_column] if left_column >= 0 else NO_DISPARITY
        after = draft.disparity[row + right_column] if right_column < width else NO_DISPARITY
        value, right_row = min(before, after), (ptx.at(right.claims, row), ptx.at(right.void, row), width)
        occluded = is_occluded(x, value, ptx.at(draft.status, row), right_row, right.fit)
        if not occluded:
            above = _nearest_in_column(draft, pixel, -width, y)
            value = lower_median(before, after, above, _nearest_in_column(draft, pixel, width, right.height - 1 - y))
        if value < NO_DISPARITY:
            draft.disparity[pixel] = value
        draft.confidence[pixel] = 0
        status = status_of_gap(status, occluded, fill and value < NO_DISPARITY)
    out_status[pixel] = status
