"""From winners to disparities: the sub-pixel fit, the confidence and the left-right check."""

import numpy as np

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.rules import (
    MISMATCHED,
    NO_DATA,
    NO_TAKER,
    Fit,
    bid_of,
    columns_to_match,
    disparity_of,
    is_consistent,
    lead_of,
    status_of,
)
from stereoline.kernels.types import Array, Bytes, Maps, Pointer, Winners

_UNCLAIMED = np.iinfo(np.int64).max


@inline
def _check_row(
    winners: Winners, y: int, fit: Fit, right_void: Pointer, claims: Pointer, out: Maps, takers: Pointer
) -> None:
    """Each right pixel is taken by the cheapest left pixel that chose it. Those that disagree with it are rejected."""
    label, best, status, width = at(winners.label, y), at(winners.best, y), at(out.status, y), winners.label.shape[1]
    bids, matches = at(claims, width + 1), at(claims, 2 * width + 1)
    for x in range(width):
        claims[x] = -1 if right_void[x] else _UNCLAIMED
    claims[width] = -1  # where all matches go that cannot be
    for x in range(width):
        bids[x] = bid_of(best[x], label[x])
        match = x - columns_to_match(fit, label[x])
        matches[x] = match if (match >= 0) & (match < width) & (status[x] != NO_DATA) else width
    for x in range(width):
        claims[matches[x]] = min(claims[matches[x]], bids[x])
    for x in range(width):
        takers[x] = claims[x] & NO_TAKER
    if fit.tolerance >= 0:
        for x in range(width):
            bids[x] = claims[matches[x]]
        for x in range(width):
            status[x] |= 0 if is_consistent(fit, label[x], bids[x]) else MISMATCHED


@kernel
def measure_rows(
    top: int,
    bottom: int,
    winners: Winners,
    left_void: Bytes,
    right_void: Bytes,
    fit: Fit,
    claims: Array,
    out: Maps,
    takers: Array,
) -> None:
    """`takers` gets the right view's labels. `claims` is scratch, H x (3 W + 1) int64: a band uses its first row."""
    width = winners.label.shape[1]
    for y in range(top, bottom):
        label, void = at(winners.label, y), at(left_void, y)
        best, below, above, rival = (
            at(winners.best, y),
            at(winners.below, y),
            at(winners.above, y),
            at(winners.rival, y),
        )
        disparity, confidence, status = at(out.disparity, y), at(out.confidence, y), at(out.status, y)
        for x in range(width):
            status[x] = status_of(fit, label[x], void[x])
        for x in range(width):
            disparity[x] = disparity_of(fit, label[x], np.float32(below[x]), np.float32(best[x]), np.float32(above[x]))
        for x in range(width):
            confidence[x] = lead_of(np.float32(best[x]), np.float32(rival[x]))
        _check_row(winners, y, fit, at(right_void, y), at(claims, top), out, at(takers, y))
