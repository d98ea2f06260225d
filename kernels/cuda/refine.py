"""Refinement, from winners to the finished maps."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stereoline.kernels.cpu.refine import refine as cpu_refine
from stereoline.kernels.cuda.compiling import Constant
from stereoline.kernels.cuda.confidence import rate
from stereoline.kernels.cuda.consistency import RightView, check, measure
from stereoline.kernels.cuda.enlarging import enlarge, thin_out
from stereoline.kernels.cuda.filling import fill_gaps
from stereoline.kernels.cuda.gaps import nearest_columns
from stereoline.kernels.cuda.median import median_filter
from stereoline.kernels.cuda.speckles import reject_speckles
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.rules import Fit, fit_for
from stereoline.kernels.types import REJECTED, Maps, Refinement, Views, Winners


def new_maps(new_array: Callable[..., Any], prefix: str, shape: tuple[int, ...]) -> Maps:
    types = zip(Maps._fields, (np.float32, np.float32, np.uint8), strict=True)
    return Maps(*(new_array(prefix + name, shape, dtype) for name, dtype in types))


def _draw_maps(
    workspace: CudaWorkspace, winners: Winners, voids: list[Any], fit: Fit, how: Refinement, maps: Maps
) -> None:
    (height, width), shape, pixels = winners.label.shape, winners.label.shape, winners.label.size
    unfiltered, leads, filtered = (
        workspace.array(name, shape, np.float32) for name in ("unfiltered", "leads", "filtered")
    )
    checked = workspace.array("checked", shape, np.uint8)
    draft = Maps(unfiltered, leads, checked)

    right = RightView(workspace.filled("claims", shape, np.int64, 255), voids[1], height, width, fit)
    workspace.launch(measure, pixels, winners, voids[0], right, draft)
    if how.check:
        workspace.launch(check, pixels, winners.label, right, checked)
    if how.speckle_size:
        reject_speckles(workspace, winners.label, checked, how.speckle_size, how.speckle_step)
    workspace.launch(
        fill_gaps, pixels, draft, nearest_columns(workspace, checked, REJECTED), right, how.fill, maps.status
    )
    workspace.launch(median_filter, pixels, unfiltered, height, width, Constant(how.median), filtered)
    workspace.launch(rate, pixels, filtered, leads, height, width, 0 if fit.shift else how.blanked, maps)


def refine(workspace: CudaWorkspace, winners: Winners, views: Views, disparities: range, how: Refinement) -> Maps:
    if how.needs_cpu:
        on_host = Winners(*map(np.asarray, winners)), Views(*map(np.asarray, views))
        return cpu_refine(workspace.host, *on_host, disparities, how)
    fit = fit_for(winners, views, disparities, how)
    winners = Winners(*map(workspace.on_card, Winners._fields, winners, strict=True))
    voids = list(map(workspace.on_card, Views._fields[2:], views[2:], strict=True))
    (height, width), shape, maps = (
        views.left.shape,
        winners.label.shape,
        new_maps(workspace.result, "", views.left.shape),
    )
    if not fit.shift:
        _draw_maps(workspace, winners, voids, fit, how, maps)
        return maps
    small, thinned = new_maps(workspace.array, "small ", shape), []
    for side, void in enumerate(voids):
        thinned.append(workspace.array(f"small void {side}", shape, np.uint8))
        workspace.launch(thin_out, winners.label.size, void, width, shape, thinned[-1])
    _draw_maps(workspace, winners, thinned, fit, how, small)
    workspace.launch(enlarge, height * width, small, workspace.views_on_card(views), height, width, how.blanked, maps)
    return maps
