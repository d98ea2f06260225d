"""Per-pixel rules, as plain Python that every back end compiles. Only the schedules around them differ.

Casts are explicit, so that a rule means the same to Python as to Numba.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from stereoline.kernels.types import REJECTED, Flag, Integer, Pointer, Refinement, Status, Views, Winners

_rules: list[Callable[..., Any]] = []
_back_ends: list[Callable[[Callable[..., Any]], object]] = []

MISMATCHED, NO_DATA = int(Status.MISMATCHED), int(Status.NO_DATA)
NO_TAKER = 0xFFFF
NO_DISPARITY = np.float32(np.inf)
SUPPORT_REACH = 4
NOWHERE = (1 << 31) - 1  # as a column, with either sign: further away than any pixel

_OCCLUDED, _FILLED, _RANGE_END = int(Status.OCCLUDED), int(Status.FILLED), int(Status.RANGE_END)
_STEEPEST = 3  # pixels of disparity over two of the image; more is an edge
_HOLE_REACH = 8  # rows; more than any window reaches


def rule[Function: Callable[..., Any]](function: Function) -> Function:
    _rules.append(function)
    for register in _back_ends:
        register(function)
    return function


def register_rules(register: Callable[[Callable[..., Any]], object]) -> None:
    """Hand a back end every rule, now or when its module is imported."""
    _back_ends.append(register)
    for function in _rules:
        register(function)


@rule
def product(a: np.float32, b: np.float32) -> np.float32:
    """Rounded on its own. A card would fuse a plain product with the next sum, and differ in the last bit."""
    return a * b


@rule
def quantised(value: np.float32, scaling: tuple[np.float32, np.float32]) -> np.float32:
    """By `CostUnits.scaling`. Storing it as a byte drops the fraction."""
    return product(value, scaling[0]) + scaling[1]


@rule
def luma(red: np.float32, green: np.float32, blue: np.float32) -> np.float32:
    """BT.601, written around green, so that equal channels give exactly their own value."""
    return green + product(np.float32(0.299), red - green) + product(np.float32(0.114), blue - green)


@rule
def nearest_data(before: Pointer, after: Pointer, y: int, x: int, height: int, width: int) -> int:
    """The pixel whose value a hole takes, or -1. The maps hold the nearest columns with data, either way."""
    nearest, least = -1, 1 << 30
    for turn in range(2 * _HOLE_REACH + 1):
        rows = (turn + 1) >> 1
        row = y - rows if turn & 1 else y + rows
        if rows < least and 0 <= row < height:
            left, right = np.int64(before[row * width + x]), np.int64(after[row * width + x])
            column = left if x - left <= right - x else right
            if rows + abs(column - x) < least:
                nearest, least = row * width + int(column), rows + int(abs(column - x))
    return nearest


@rule
def edge_threshold(moments: Pointer, width: int, tau: float) -> np.float32:
    """`tau` deviations of an image, from each column's count, then each one's sum, then each one's sum of squares."""
    count = total = squares = 0.0
    for x in range(width):
        count, total, squares = count + moments[x], total + moments[width + x], squares + moments[2 * width + x]
    variance = (squares - total * total / count) / count if count else 0.0
    return np.float32(tau * math.sqrt(variance) if variance > 0 else math.inf)


@rule
def is_flat(here: Any, before: Any, threshold: np.float32) -> Any:
    """Whether a step crosses no edge, for the dynamic penalties."""
    return abs(np.float32(here) - np.float32(before)) < threshold


class Fit(NamedTuple):
    """How winners become disparities."""

    first: int
    labels: int
    subpixel: bool
    parabola: bool
    tolerance: int  # of the left-right check, in labels; negative for no check
    shift: int  # 1 if the winners are those of every second pixel, else 0


def fit_for(winners: Winners, views: Views, disparities: range, how: Refinement) -> Fit:
    tolerance, shift = how.check_tolerance if how.check else -1, int(winners.label.shape != views.left.shape)
    return Fit(disparities[0], len(disparities), how.subpixel != "none", how.subpixel == "parabola", tolerance, shift)


@rule
def columns_to_match(fit: Fit, label: Integer) -> Any:
    """How far left a winner's match lies, among the pixels that have winners."""
    return fit.first + np.int64(label) >> fit.shift


@rule
def _is_at_end(fit: Fit, label: int) -> bool:
    return (label == 0) | (label == fit.labels - 1)


@rule
def status_of(fit: Fit, label: int, void: int) -> int:
    at_end = _is_at_end(fit, label)
    return NO_DATA if void else _RANGE_END if at_end else 0


@rule
def disparity_of(fit: Fit, label: int, below: np.float32, best: np.float32, above: np.float32) -> np.float32:
    """Where a parabola, or else a symmetric V, through the costs around a winner is lowest."""
    steepness = below + above - best - best if fit.parabola else max(below, above) - best
    offset = (below - above) / (steepness + steepness) if steepness > 0 else np.float32(0)
    fits = fit.subpixel & (not _is_at_end(fit, label))
    return np.float32(np.int32(fit.first + np.int32(label))) + (offset if fits else np.float32(0))


@rule
def lead_of(best: np.float32, rival: np.float32) -> np.float32:
    """The winner's lead over its best rival, as a share of the rival's cost."""
    return (rival - best) / rival if rival > best else np.float32(0)


@rule
def around(place: int, length: int) -> tuple[int, int, int]:
    return max(place - SUPPORT_REACH, 0), place, min(place + SUPPORT_REACH, length - 1)


@rule
def supported(disparity: Pointer, leads: Pointer, rows: tuple[int, int, int], columns: tuple[int, int, int]) -> Any:
    """The confidence: the mean lead of nine pixels, halved where the surface through them bends by half a pixel."""
    (above, here, below), (left, x, right) = rows, columns
    own, twice = leads[here + x], disparity[here + x] + disparity[here + x]
    total = (
        (leads[above + left] + leads[above + x] + leads[above + right])
        + (leads[here + left] + own + leads[here + right])
        + (leads[below + left] + leads[below + x] + leads[below + right])
    )
    bends = (
        abs(disparity[above + left] + disparity[below + right] - twice)
        + abs(disparity[above + x] + disparity[below + x] - twice)
        + abs(disparity[above + right] + disparity[below + left] - twice)
        + abs(disparity[here + left] + disparity[here + right] - twice)
    )
    share = total / product(np.float32(4.5), np.float32(2) + bends)
    return share if own > 0 else np.float32(0)


@rule
def bid_of(best: Any, label: int) -> Any:
    """A right pixel goes to the least bid: by cost, then by label. The bits of a positive float sort as it does."""
    return np.int64(np.float32(best).view(np.int32)) << 16 | np.int64(label)


@rule
def is_consistent(fit: Fit, label: int, least_bid: int) -> Any:
    """The left-right check. The bid is negative where the match is no pixel."""
    return (least_bid >= 0) & (abs((least_bid & NO_TAKER) - np.int64(label)) <= fit.tolerance)


@rule
def is_occluded(x: int, disparity: np.float32, status: Pointer, right: tuple[Pointer, Pointer, int], fit: Fit) -> bool:
    """Whether the right view cannot show a surface at that disparity: it ends, or shows a nearer, kept pixel there.

    `right` is the row's takers (labels, or bids), its void mask and its width.
    """
    takers, void, width = right
    if disparity == NO_DISPARITY:
        return False
    match = math.floor(x - np.float64(disparity) * (0.5 if fit.shift else 1.0) + 0.5)
    if not 0 <= match < width or void[int(match)]:
        return True
    hidden = False
    for step in range(-1, 2):
        seen = min(max(int(match) + step, 0), width - 1)
        taker = np.int64(takers[seen]) & NO_TAKER
        if (taker != NO_TAKER) & (fit.first + taker > np.float64(disparity) + (1 << fit.shift)):
            hidden |= status[seen + columns_to_match(fit, taker)] & REJECTED == 0
    return hidden


@rule
def lower_median(a: np.float32, b: np.float32, c: np.float32, d: np.float32) -> np.float32:
    """Of those that are not `NO_DISPARITY`."""
    least = min(min(a, b), min(c, d))
    middle = max(min(a, b), min(c, d)), min(max(a, b), max(c, d))
    return min(middle[0], middle[1]) if max(middle[0], middle[1]) < NO_DISPARITY else least


@rule
def status_of_gap(status: Integer, occluded: Flag, filled: Flag) -> int:
    return NO_DATA if status & NO_DATA else (_OCCLUDED if occluded else MISMATCHED) | (_FILLED if filled else 0)


@rule
def _doubt(status: Any, is_smooth: Any) -> Any:
    return np.int32(2 if status == NO_DATA else 1 if is_smooth & (status & REJECTED != 0) else 0)


@rule
def between(first: Any, second: Any, levels: tuple[Any, Any, Any], void: Any) -> tuple[Any, Any, Any]:
    """A pixel's (disparity, confidence, status), from those of its two neighbours. `levels` are the three in the image.

    On one surface it lies halfway, and is measured if either is. At an edge it goes with the one that looks more alike.
    """
    level, half, is_smooth = np.float32(levels[1]), np.float32(0.5), abs(first[0] - second[0]) <= np.float32(_STEEPEST)
    is_nearer = abs(np.float32(levels[0]) - level) <= abs(np.float32(levels[2]) - level)
    doubts = _doubt(first[2], is_smooth), _doubt(second[2], is_smooth)
    takes_first = (doubts[0] < doubts[1]) | ((doubts[0] == doubts[1]) & is_nearer)
    disparity = product(first[0] + second[0], half) if is_smooth else first[0] if takes_first else second[0]
    confidence = product(first[1] + second[1], half) if is_smooth else first[1] if takes_first else second[1]
    status = first[2] if takes_first else second[2]
    return (
        disparity,
        np.float32(0) if void else confidence,
        np.uint8(NO_DATA if void else MISMATCHED | _FILLED if status == NO_DATA else status),
    )
