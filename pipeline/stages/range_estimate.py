"""Finding the disparity range, by matching a small copy of the pair over half its width either way."""

import logging
import math

import numpy as np

from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.images import box_sums
from stereoline.kernels.cpu.refine import refine
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.types import ConstantPenalties, Floats, Refinement, Views
from stereoline.kernels.workspace import Workspace

_SMALL_WIDTH, _SMALL_HEIGHT, _MOST_COLUMNS, _MOST_REACH = 320, 256, 8, 2048
_OFFSETS = census_offsets((9, 5), sparse=True)
_PENALTIES = ConstantPenalties(8, 36)
_CHECKS = Refinement("equiangular", check=True, check_tolerance=1, speckle_size=60, speckle_step=1, fill=True, median=1)

_DENSE_SHARE = 0.4
_STRAYS = 0.001  # the share of matches ignored at either end
_NEAR_ZERO = 0.35  # in small pixels: too close to tell the sign
_RARE_SIGN = 0.025  # most cameras give one sign only, so a share below this on the other side is taken for mismatches
_FAR_MARGIN, _NEAR_MARGIN = 0.1, 0.2  # shares of the span; thin, near things are what the small copy loses


def _small_match(views: Views, workspace: Workspace) -> tuple[Floats, float, int]:
    """The reliable disparities, their share of the pixels with data, and how many times larger the pair's are."""
    height, width = views.left.shape
    columns = min(math.ceil(width / _SMALL_WIDTH), _MOST_COLUMNS)
    rows = min(max(columns, math.ceil(height / _SMALL_HEIGHT)), height)
    left, right, *voids = (workspace.run(box_sums, view, rows, columns) for view in views)
    # Holes hold their nearest data, so a box with any data at all is worth matching.
    small = Views(left, right, *((void == 255 * rows * columns) * np.uint8(255) for void in voids))
    reach = min(left.shape[1] // 2, _MOST_REACH)
    disparities = range(-reach, reach + 1)
    costs = workspace.run(census_costs, small, disparities, _OFFSETS, True)
    winners = workspace.run(semi_global_match, costs, _PENALTIES, 4, np.uint8)
    maps = workspace.run(refine, winners, small, disparities, _CHECKS)
    found = np.extract(np.asarray(maps.status) == 0, np.asarray(maps.disparity))
    return found, found.size / max(int(np.count_nonzero(np.asarray(small.left_void) == 0)), 1), columns


def matches_densely(views: Views, workspace: Workspace) -> bool:
    """As a pair does that is too noisy or repetitive for single corners."""
    return _small_match(views, workspace)[1] > _DENSE_SHARE


def estimate_range(views: Views, workspace: Workspace) -> range:
    width, (found, _, columns) = views.left.shape[1], _small_match(views, workspace)
    if not found.size:
        last = min(width // 4, _MOST_REACH)
        logging.getLogger("stereoline").warning(
            "No matches to estimate the disparity range from; searching 0:%d.", last
        )
        return range(last + 1)
    has_negative = np.mean(found < -_NEAR_ZERO) >= _RARE_SIGN
    has_positive = np.mean(found > _NEAR_ZERO) >= _RARE_SIGN or not has_negative
    floor, ceiling = -math.inf if has_negative else 0, math.inf if has_positive else 0
    low, high = np.quantile(found.clip(floor, ceiling), [_STRAYS, 1 - _STRAYS]) * columns
    low_margin, high_margin = (_FAR_MARGIN, _NEAR_MARGIN) if has_positive else (_NEAR_MARGIN, _FAR_MARGIN)
    start = max(low - low_margin * (high - low) - columns - 1, floor)
    end = min(high + high_margin * (high - low) + columns + 1, ceiling)
    return range(math.floor(start), math.ceil(end) + 1)
