"""From winners to disparities: the sub-pixel fit, the confidence and the left-right check."""

from typing import Any, NamedTuple

import numpy as np

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import inline, kernel
from stereoline.kernels.cuda.warps import place, thread_index
from stereoline.kernels.rules import (
    MISMATCHED,
    NO_DATA,
    Fit,
    bid_of,
    columns_to_match,
    disparity_of,
    is_consistent,
    lead_of,
    status_of,
)
from stereoline.kernels.types import Maps, Pointer, Winners


class RightView(NamedTuple):
    claims: Pointer  # each right pixel's least bid, or all ones
    void: Pointer
    height: int
    width: int
    fit: Fit


@inline
def _match(right: RightView, pixel: int, label: int) -> Any:
    """The right pixel that a left one chose, or -1."""
    disparity = columns_to_match(right.fit, label)
    is_inside = 0 <= place(pixel, right.width)[1] - disparity < right.width
    return pixel - disparity if is_inside and not right.void[pixel - disparity] else -1


@kernel
def measure(winners: Winners, left_void: Pointer, right: RightView, out: Maps) -> None:
    pixel, fit = thread_index(), right.fit
    if pixel < right.height * right.width:
        label, best = winners.label[pixel], np.float32(winners.best[pixel])
        below, above = np.float32(winners.below[pixel]), np.float32(winners.above[pixel])
        out.disparity[pixel] = disparity_of(fit, label, below, best, above)
        out.confidence[pixel] = lead_of(best, np.float32(winners.rival[pixel]))
        out.status[pixel] = status = status_of(fit, label, left_void[pixel])
        match = _match(right, pixel, label)
        if match >= 0 and status != NO_DATA:
            ptx.atomic_unsigned_min(right.claims, match, bid_of(best, label))


@kernel
def check(labels: Pointer, right: RightView, status: Pointer) -> None:
    pixel, fit = thread_index(), right.fit
    if pixel < right.height * right.width:
        match = _match(right, pixel, labels[pixel])
        if match < 0 or not is_consistent(fit, labels[pixel], right.claims[match]):
            status[pixel] |= MISMATCHED
