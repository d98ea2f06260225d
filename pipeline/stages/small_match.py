"""A quick match of a smaller copy of the pair."""

import numpy as np

from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.images import box_sums
from stereoline.kernels.cpu.refine import refine
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.types import ConstantPenalties, Maps, Refinement, Views
from stereoline.kernels.workspace import Workspace

_OFFSETS = census_offsets((9, 5), sparse=True)
_PENALTIES = ConstantPenalties(8, 36)
_CHECKS = Refinement("equiangular", check=True, check_tolerance=1, speckle_size=60, speckle_step=1, fill=True, median=1)


def small_views(workspace: Workspace, views: Views, rows: int, columns: int) -> Views:
    """One pixel for each box of that size."""
    left, right, *voids = (workspace.run(box_sums, view, rows, columns) for view in views)
    # Holes hold their nearest data, so a box with any data at all is worth matching.
    return Views(left, right, *((void == 255 * rows * columns) * np.uint8(255) for void in voids))


def small_match(workspace: Workspace, small: Views, disparities: range, median: int = 1) -> Maps:
    costs = workspace.run(census_costs, small, disparities, _OFFSETS, True)
    winners = workspace.run(semi_global_match, costs, _PENALTIES, 4, np.uint8)
    return workspace.run(refine, winners, small, disparities, _CHECKS._replace(median=median))
