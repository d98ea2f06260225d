"""Finding the disparity range, by matching a small copy of the pair over half its width either way."""

import logging
import math

import numpy as np

from stereoline.kernels.types import Floats, Views
from stereoline.kernels.workspace import Workspace
from stereoline.stages.small_match import small_match, small_views

_SMALL_WIDTH, _SMALL_HEIGHT, _MOST_COLUMNS, _MOST_REACH = 320, 256, 8, 2048

_DENSE_SHARE = 0.4
_STRAYS = 0.001  # the share of matches ignored at either end
_NEAR_ZERO = 0.35  # in small pixels: too close to tell the sign
_RARE_SIGN = 0.025  # most cameras give one sign only, so a share below this on the other side is taken for mismatches
_FAR_MARGIN, _NEAR_MARGIN = 0.1, 0.2  # shares of the span; thin, near things are what the small copy loses


def _reliable_matches(views: Views, workspace: Workspace) -> tuple[Floats, float, int]:
    """The reliable disparities, their share of the pixels with data, and how many times larger the pair's are."""
    height, width = views.left.shape
    columns = min(math.ceil(width / _SMALL_WIDTH), _MOST_COLUMNS)
    rows = min(max(columns, math.ceil(height / _SMALL_HEIGHT)), height)
    small = small_views(workspace, views, rows, columns)
    reach = min(small.left.shape[1] // 2, _MOST_REACH)
    maps = small_match(workspace, small, range(-reach, reach + 1))
    found = np.extract(np.asarray(maps.status) == 0, np.asarray(maps.disparity))
    return found, found.size / max(int(np.count_nonzero(np.asarray(small.left_void) == 0)), 1), columns


def matches_densely(views: Views, workspace: Workspace) -> bool:
    """As a pair does that is too noisy or repetitive for single corners."""
    return _reliable_matches(views, workspace)[1] > _DENSE_SHARE


def estimate_range(views: Views, workspace: Workspace) -> range:
    width, (found, _, columns) = views.left.shape[1], _reliable_matches(views, workspace)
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
