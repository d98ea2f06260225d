"""Cross-based aggregation: each cost becomes its mean over a region of like brightness, in both views."""

from typing import NamedTuple

import numpy as np

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import DIRECTIONS, Array, Floats, Pointer

_AXES = DIRECTIONS[:4]


class _Arms(NamedTuple):
    """Each is 4 x H x W. The right view's rows are reversed, so that consecutive labels lie side by side."""

    left: Array
    right: Array
    first: int


@kernel
def _grow_arms(top: int, bottom: int, image: Floats, limit: int, tau: float, arms: Array) -> None:
    height, width = image.shape
    for direction, (dy, dx) in enumerate(_AXES):
        for y in range(top, bottom):
            for x in range(width):
                length, row, column = 0, y + dy, x + dx
                while 0 <= row < height and 0 <= column < width:
                    if length and (length + 1 >= limit or not abs(image[row, column] - image[y, x]) < tau):
                        break
                    length, row, column = length + 1, row + dy, column + dx
                arms[direction, y, x] = length


@inline
def _partnered(arms: _Arms, x: int, labels: int) -> tuple[int, int, int]:
    """The labels at which a column has a partner, and the place of label 0's in a reversed row."""
    place = arms.left.shape[2] - 1 - x + arms.first
    return max(-place, 0), min(arms.left.shape[2] - place, labels), place


@inline
def _add_within(reach: Pointer, distance: int, terms: Pointer, start: int, stop: int, sums: Pointer) -> None:
    for label in range(start, stop):
        sums[label] += terms[label] if np.int32(distance) <= reach[label] else np.float32(0)


@kernel
def _sum_along_rows(top: int, bottom: int, arms: _Arms, volume: Floats, out: Floats) -> None:
    for y in range(top, bottom):
        for x in range(volume.shape[1]):
            (start, stop, place), own, sums = _partnered(arms, x, volume.shape[2]), at(volume, y, x), at(out, y, x)
            for label in range(start, stop):
                sums[label] = own[label]
            for direction, (_, dx) in enumerate(_AXES[:2]):
                for distance in range(1, arms.left[direction, y, x] + 1):
                    terms = at(volume, y, x + dx * distance)
                    _add_within(at(arms.right, direction, y, place), distance, terms, start, stop, sums)


@kernel
def _average_down_columns(top: int, bottom: int, arms: _Arms, row_sums: Floats, scratch: Floats, out: Floats) -> None:
    counts, widths = at(scratch, top, 0), at(scratch, top, 1)
    for y in range(top, bottom):
        for x in range(out.shape[1]):
            (start, stop, place), sums = _partnered(arms, x, out.shape[2]), at(out, y, x)
            for label in range(start, stop):
                sums[label] = counts[label] = 0
            for row in range(y - arms.left[3, y, x], y + arms.left[2, y, x] + 1):
                onward, back = at(arms.right, 0, row, place), at(arms.right, 1, row, place)
                own_onward, own_back = arms.left[0, row, x], arms.left[1, row, x]
                for label in range(start, stop):
                    widths[label] = np.int32(min(onward[label], own_onward) + min(back[label], own_back) + 1)
                reach = at(arms.right, 2 if row > y else 3, y, place)
                _add_within(reach, abs(row - y), at(row_sums, row, x), start, stop, sums)
                _add_within(reach, abs(row - y), widths, start, stop, counts)
            for label in range(start, stop):
                sums[label] /= counts[label]


def aggregate(
    workspace: CpuWorkspace, volume: Floats, images: tuple[Floats, Floats], first: int, arm: int, tau: float, times: int
) -> None:
    """Change an H x W x D volume in place. An arm is shorter than `arm`, and spans differences under `tau`."""
    height, width, labels = volume.shape
    left, right = workspace.array("arms", (2, 4, height, width), np.int32)
    for image, lengths in zip(images, (left, right), strict=True):
        workspace.split(_grow_arms, height, image, arm, tau, lengths)
    arms = _Arms(left, right[..., ::-1].copy(), first)
    row_sums = workspace.array("arm sums", volume.shape, np.float32)
    scratch = workspace.array("arm counts", (height, 2, labels), np.float32)
    for _ in range(times):
        workspace.split(_sum_along_rows, height, arms, volume, row_sums)
        workspace.split(_average_down_columns, height, arms, row_sums, scratch, volume)
