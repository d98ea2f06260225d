"""Refinement, from winners to the finished maps."""

import numpy as np

from stereoline.kernels.cpu.bilateral import bilateral_filter
from stereoline.kernels.cpu.confidence import rate_rows
from stereoline.kernels.cpu.consistency import measure_rows
from stereoline.kernels.cpu.enlarging import enlarge
from stereoline.kernels.cpu.filling import RightView, fill_rows
from stereoline.kernels.cpu.median import median_filter
from stereoline.kernels.cpu.planes import empty_planes
from stereoline.kernels.cpu.rays import fill_along_rays
from stereoline.kernels.cpu.speckles import reject_speckles
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.rules import Fit, fit_for
from stereoline.kernels.types import Bytes, Maps, Refinement, Views, Winners


def new_maps(height: int, width: int) -> Maps:
    """In one allocation, which malloc recycles from frame to frame. Three smaller ones it hands back, page by page."""
    memory = np.empty(9 * height * width, np.uint8)
    disparity, confidence = memory[: 8 * height * width].view(np.float32).reshape(2, height, width)
    return Maps(disparity, confidence, memory[8 * height * width :].reshape(height, width))


def _maps_of_winners(workspace: CpuWorkspace, winners: Winners, voids: list[Bytes], fit: Fit, how: Refinement) -> Maps:
    (height, width), reach = winners.label.shape, how.median // 2
    maps = new_maps(height, width)
    # Until the median, the disparities live inside the margin that it needs; their rows are longer than the image's.
    unfiltered = empty_planes(workspace, "unfiltered", (1, height, width), np.float32, reach=max(reach, 1))
    rows = unfiltered.data.ravel()[unfiltered.origin :][: height * unfiltered.y_stride].reshape(height, -1)
    draft = Maps(rows, workspace.array("leads", (height, width), np.float32), maps.status)

    claims = workspace.array("claims", (height, 3 * width + 1), np.int64)
    right = RightView(workspace.array("takers", (height, width), np.uint16), voids[1], fit)
    workspace.split(measure_rows, height, winners, *voids, fit, claims, draft, right.takers)
    if how.speckle_size:
        reject_speckles(workspace, winners.label, maps.status, how.speckle_size, how.speckle_step)
    # Gaps are filled even if they are to stay gaps, so that the median sees no wild values.
    workspace.split(fill_rows, height, draft, right, how.fill, workspace.array("kept", (height, 2, width), np.uint32))
    if how.rays == 16:
        workspace.split(fill_along_rays, height, draft, how.fill, workspace.array("rays", (height, 16), np.float32))
    median_filter(unfiltered, reach, maps.disparity, workspace)
    workspace.split(rate_rows, height, maps.disparity, draft.confidence, maps.confidence)
    return maps


def refine(workspace: CpuWorkspace, winners: Winners, views: Views, disparities: range, how: Refinement) -> Maps:
    """New maps of the views' size, which the caller owns. The winners are those of every pixel, or of every second."""
    fit = fit_for(winners, views, disparities, how)
    voids = [np.ascontiguousarray(void[:: 1 << fit.shift, :: 1 << fit.shift]) for void in views[2:]]
    maps = _maps_of_winners(workspace, winners, voids, fit, how)
    if fit.shift:
        small, maps = maps, new_maps(*views.left.shape)
        enlarge(workspace, small, views, maps)
    if not how.fill or np.count_nonzero(views.left_void):
        maps.disparity[maps.status & how.blanked != 0] = np.nan
    if how.bilateral:
        bilateral_filter(workspace, maps.disparity, how.bilateral, how.bilateral_step)
    return maps
