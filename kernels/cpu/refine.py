"""Refinement, from winners to the finished maps."""

import numpy as np

from stereoline.kernels.cpu.consistency import Fit, measure_rows
from stereoline.kernels.cpu.filling import fill_rows
from stereoline.kernels.cpu.median import median_filter
from stereoline.kernels.cpu.speckles import reject_speckles
from stereoline.kernels.cpu.workspace import Workspace
from stereoline.kernels.types import REJECTED, Maps, Refinement, Status, Views, Winners


def _new_maps(shape: tuple[int, ...]) -> Maps:
    """In one allocation, which malloc recycles from frame to frame. Three smaller ones it hands back, page by page."""
    pixels = shape[0] * shape[1]
    memory = np.empty(9 * pixels, np.uint8)
    disparity, confidence = memory[: 8 * pixels].view(np.float32).reshape(2, *shape)
    return Maps(disparity, confidence, memory[8 * pixels :].reshape(shape))


def refine(winners: Winners, views: Views, disparities: range, how: Refinement, workspace: Workspace) -> Maps:
    """New maps, which the caller owns."""
    shape = winners.label.shape
    maps = _new_maps(shape)
    tolerance = how.check_tolerance if how.check else -1
    fit = Fit(disparities[0], len(disparities), how.subpixel != "none", how.subpixel == "parabola", tolerance)
    claims = workspace.array("claims", (shape[0], 3 * shape[1] + 1), np.int64)
    takers = workspace.array("takers", shape, np.uint16)
    workspace.split(measure_rows, shape[0], winners, views.left_void, views.right_void, fit, claims, maps, takers)
    if how.speckle_size:
        reject_speckles(winners.label, maps.status, how.speckle_size, how.speckle_step, workspace)
    # Gaps are filled even if they are to stay gaps, so that the median sees no wild values.
    workspace.split(fill_rows, shape[0], maps, takers, fit.first, views.right_void, how.fill)
    if how.median > 1:
        median_filter(maps.disparity, how.median, workspace)
    if not how.fill or views.left_void.any():
        maps.disparity[maps.status & (int(Status.NO_DATA) if how.fill else REJECTED) != 0] = np.nan
    return maps
