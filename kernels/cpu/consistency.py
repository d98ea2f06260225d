"""From winners to disparities: the sub-pixel fit, the confidence and the left-right check."""

from typing import NamedTuple

import numpy as np

from stereoline.kernels import rules
from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import Pointer, at
from stereoline.kernels.types import Array, Bytes, Maps, Status, Winners

_subpixel_offset, _confidence_of = inline(rules.subpixel_offset), inline(rules.confidence_of)
_MISMATCHED, _NO_DATA, _RANGE_END = int(Status.MISMATCHED), int(Status.NO_DATA), int(Status.RANGE_END)
_UNCLAIMED = np.iinfo(np.int64).max

NO_TAKER = 0xFFFF


class Fit(NamedTuple):
    first: int
    labels: int
    subpixel: bool
    parabola: bool
    tolerance: int  # of the left-right check, in labels; negative for no check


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
        # One number orders bids by cost, then by label: the bits of a positive float sort as it does.
        bids[x] = np.int64(np.float32(best[x]).view(np.int32)) << 16 | label[x]
        match = x - fit.first - label[x]
        matches[x] = match if (match >= 0) & (match < width) & (status[x] != _NO_DATA) else width
    for x in range(width):
        claims[matches[x]] = min(claims[matches[x]], bids[x])
    for x in range(width):
        takers[x] = claims[x] & NO_TAKER
    if fit.tolerance >= 0:
        for x in range(width):
            bids[x] = claims[matches[x]]
        for x in range(width):
            agrees = (bids[x] >= 0) & (abs((bids[x] & NO_TAKER) - label[x]) <= fit.tolerance)
            status[x] |= 0 if agrees else _MISMATCHED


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
            at_end = (label[x] == 0) | (label[x] == fit.labels - 1)
            status[x] = _NO_DATA if void[x] else _RANGE_END if at_end else 0
        for x in range(width):
            offset = _subpixel_offset(np.float32(below[x]), np.float32(best[x]), np.float32(above[x]), fit.parabola)
            fits = fit.subpixel & (label[x] != 0) & (label[x] != fit.labels - 1)
            disparity[x] = np.float32(np.int32(fit.first + label[x])) + (offset if fits else np.float32(0))
        for x in range(width):
            confidence[x] = _confidence_of(np.float32(best[x]), np.float32(rival[x]))
        _check_row(winners, y, fit, at(right_void, y), at(claims, top), out, at(takers, y))
