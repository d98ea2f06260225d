"""Refinement, from winners to the finished maps."""

import numpy as np

from stereoline.kernels.cpu.refine import refine as cpu_refine
from stereoline.kernels.cuda.compiling import Constant
from stereoline.kernels.cuda.confidence import rate
from stereoline.kernels.cuda.consistency import RightView, check, measure
from stereoline.kernels.cuda.filling import fill_gaps
from stereoline.kernels.cuda.gaps import nearest_columns
from stereoline.kernels.cuda.median import median_filter
from stereoline.kernels.cuda.speckles import reject_speckles
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.rules import fit_for
from stereoline.kernels.types import REJECTED, Maps, Refinement, Views, Winners


def refine(workspace: CudaWorkspace, winners: Winners, views: Views, disparities: range, how: Refinement) -> Maps:
    if how.needs_cpu:
        on_host = Winners(*map(np.asarray, winners)), Views(*map(np.asarray, views))
        return cpu_refine(workspace.host, *on_host, disparities, how)
    height, width = shape = winners.label.shape
    pixels, fit = height * width, fit_for(disparities, how)
    winners = Winners(*map(workspace.on_card, Winners._fields, winners))
    left_void, right_void = (
        workspace.on_card("left void", views.left_void),
        workspace.on_card("right void", views.right_void),
    )
    maps = Maps(*map(workspace.result, Maps._fields, [shape] * 3, (np.float32, np.float32, np.uint8)))
    unfiltered, leads, filtered = (
        workspace.array(name, shape, np.float32) for name in ("unfiltered", "leads", "filtered")
    )
    checked = workspace.array("checked", shape, np.uint8)
    draft = Maps(unfiltered, leads, checked)

    right = RightView(workspace.filled("claims", shape, np.int64, 255), right_void, height, width, disparities[0])
    workspace.launch(measure, pixels, winners, left_void, right, fit, draft)
    if how.check:
        workspace.launch(check, pixels, winners.label, right, fit, checked)
    if how.speckle_size:
        reject_speckles(workspace, winners.label, checked, how.speckle_size, how.speckle_step)
    workspace.launch(
        fill_gaps, pixels, draft, nearest_columns(workspace, checked, REJECTED), right, how.fill, maps.status
    )
    workspace.launch(median_filter, pixels, unfiltered, height, width, Constant(how.median), filtered)
    workspace.launch(rate, pixels, filtered, leads, height, width, how.blanked, maps)
    return maps
