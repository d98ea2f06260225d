"""SGM for training, one line at a time: the paths with back-pointers, and the sweep back that gives their gradients.

These are rules, which every back end compiles. They work in the penalties' type, float32 or float64.
"""

from typing import Any, NamedTuple

import numpy as np

from stereoline.kernels.rules import rule
from stereoline.kernels.types import Pointer

_MARGIN = 2  # labels on either side of a scratch row
_SCRATCH_ROWS = 6


class Trails(NamedTuple):
    """Four directions' paths over one volume."""

    taps: Pointer  # 4 x H x W: the row of the tapped costs that each pixel's L_r goes to, or -1
    back: (
        Pointer  # 4 x (H W, line by line) x (D + 1): each label's back-pointer, then the label whose cost was taken off
    )
    height: int
    width: int
    labels: int


@rule
def scratch_size(labels: int) -> int:
    """Of one line."""
    return _SCRATCH_ROWS * (labels + 2 * _MARGIN)


@rule
def line_count(trails: Trails) -> int:
    return 2 * (trails.height + trails.width)


@rule
def _line(trails: Trails, index: int) -> tuple[int, int, int, int, int]:
    """Its direction's first cell in a 4 x H x W array, its first pixel, its stride, its length, and its first trail."""
    height, width = trails.height, trails.width
    is_back = index & 1
    if index < 2 * height:
        direction, line, length, stride, first = is_back, index >> 1, width, 1, (index >> 1) * width
    else:
        direction, line, length, stride, first = (
            2 + is_back,
            (index >> 1) - height,
            height,
            width,
            (index >> 1) - height,
        )
    plane = direction * height * width
    return plane, first + is_back * (length - 1) * stride, stride * (1 - 2 * is_back), length, plane + line * length


@rule
def _running_minima(labels: int, scratch: Pointer, path: int, below: int, above: int, pitch: int) -> None:
    """The least cost up to each label, and from it on. A `pitch` further lies the label that has it."""
    low, high = scratch[path], scratch[path + labels - 1]
    # Labels are floats here, which a CPU selects without a branch.
    low_label = rising = np.float32(0)
    high_label = falling = np.float32(labels - 1)
    for up in range(labels):
        down = labels - 1 - up
        low_label = rising if scratch[path + up] < low else low_label
        high_label = falling if scratch[path + down] < high else high_label
        low, high = min(low, scratch[path + up]), min(high, scratch[path + down])
        scratch[below + up], scratch[below + pitch + up] = low, low_label
        scratch[above + down], scratch[above + pitch + down] = high, high_label
        rising, falling = rising + np.float32(1), falling - np.float32(1)


@rule
def _cheaper(best: tuple[Any, Any], cost: Any, label: Any) -> tuple[Any, Any]:
    return (cost if cost < best[0] else best[0]), (np.int32(label) if cost < best[0] else best[1])


@rule
def _prices(penalties: Pointer, paid: int) -> tuple[Any, Any, Any, Any]:
    return penalties[4 * paid], penalties[4 * paid + 1], penalties[4 * paid + 2], penalties[4 * paid + 3]


@rule
def follow_line(
    trails: Trails, index: int, costs: Pointer, penalties: Pointer, by_label: bool, scratch: Pointer, out: Pointer
) -> None:
    """Fill in a line's back-pointers, and its tapped rows of `out`. Penalties are by pixel, or also by label."""
    (plane, pixel, stride, length, trail), labels = _line(trails, index), trails.labels
    pitch = labels + 2 * _MARGIN
    path, following, below, above = _MARGIN, _MARGIN + pitch, _MARGIN + 2 * pitch, _MARGIN + 4 * pitch
    for cell in range(scratch_size(labels)):
        scratch[cell] = np.inf if cell < 3 * pitch or 4 * pitch <= cell < 5 * pitch else 0
    for label in range(labels):
        scratch[path + label] = costs[pixel * labels + label]
    for step in range(length):
        if step:
            paid, back = plane + pixel, (trail + step) * (labels + 1)
            p1_up, p1_down, p2_up, p2_down = _prices(penalties, paid)
            pixel += stride
            _running_minima(labels, scratch, path, below, above, pitch)
            least, trails.back[back + labels] = scratch[above], np.int32(scratch[above + pitch])
            for label in range(labels):
                if by_label:
                    p1_up, p1_down, p2_up, p2_down = _prices(penalties, paid * labels + label)
                best = _cheaper((scratch[path + label], np.int32(label)), scratch[path + label - 1] + p1_up, label - 1)
                best = _cheaper(best, scratch[path + label + 1] + p1_down, label + 1)
                best = _cheaper(best, scratch[below + label - 2] + p2_up, scratch[below + pitch + label - 2])
                best = _cheaper(best, scratch[above + label + 2] + p2_down, scratch[above + pitch + label + 2])
                scratch[following + label] = np.float32(costs[pixel * labels + label]) + (best[0] - least)
                trails.back[back + label] = best[1]
            path, following = following, path
        tap = trails.taps[plane + pixel]
        for label in range(labels if tap >= 0 else 0):
            out[tap * labels + label] = scratch[path + label]


@rule
def sweep_line(
    trails: Trails,
    index: int,
    tapped: Pointer,
    scratch: Pointer,
    by_penalty: Pointer,
    by_cost: Pointer,
    wants_costs: bool,
) -> None:
    """From the gradient by the `tapped` rows, those by a line's penalties and, if wanted, by its costs."""
    (plane, pixel, stride, length, trail), labels = _line(trails, index), trails.labels
    here, before, pixel = 0, labels, pixel + (length - 1) * stride
    for label in range(labels):
        scratch[here + label] = 0
    for slot in range(4):
        by_penalty[4 * (plane + pixel) + slot] = 0
    for step in range(length - 1, -1, -1):
        tap = trails.taps[plane + pixel]
        for label in range(labels if tap >= 0 else 0):
            scratch[here + label] += tapped[tap * labels + label]
        for label in range(labels if wants_costs else 0):
            by_cost[(plane + pixel) * labels + label] = scratch[here + label]
        if step:
            pixel -= stride
            paid, back = 4 * (plane + pixel), (trail + step) * (labels + 1)
            for label in range(labels):
                scratch[before + label] = 0
            for slot in range(4):
                by_penalty[paid + slot] = 0
            for label in range(labels):
                weight = scratch[here + label]
                if weight != 0:  # seldom: paths soon merge
                    source = np.int64(trails.back[back + label])
                    scratch[before + source] += weight
                    scratch[before + np.int64(trails.back[back + labels])] -= weight
                    if source != label:
                        by_penalty[paid + (2 if abs(label - source) > 1 else 0) + (1 if label < source else 0)] += (
                            weight
                        )
            here, before = before, here
