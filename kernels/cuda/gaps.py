"""The nearest usable pixels along a row, found in one pass however wide the gaps are."""

from typing import Any

import numpy as np
from numba import cuda

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import WARP, kernel
from stereoline.kernels.cuda.warps import lane_index, last_vote_up_to, warp_index
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.rules import NOWHERE
from stereoline.kernels.types import Pointer

_CHUNKS = 8  # loaded together


@kernel
def _scan_rows(flags: Pointer, unusable: int, height: int, width: int, before: Pointer, after: Pointer) -> None:
    """A warp goes along a row: rightwards in the grid's first layer, leftwards in its second."""
    y, is_leftwards = warp_index(), cuda.blockIdx.y == 1
    if y >= height:
        return
    start, step = (width - 1, -1) if is_leftwards else (0, 1)
    row, out = ptx.at(flags, y * width), ptx.at(after if is_leftwards else before, y * width)
    nearest, usable = -step * NOWHERE, ptx.registers(_CHUNKS, np.int32(0))
    for done in range(0, width, _CHUNKS * WARP):
        for chunk in range(_CHUNKS):
            position = done + chunk * WARP + lane_index()
            usable[chunk] = position < width and np.int32(row[start + step * position]) & unusable == 0
        for chunk in range(_CHUNKS):
            first, votes = done + chunk * WARP, ptx.ballot(usable[chunk] != 0)
            lane = last_vote_up_to(votes, lane_index())
            if first + lane_index() < width:
                out[start + step * (first + lane_index())] = start + step * (first + lane) if lane >= 0 else nearest
            if votes:
                nearest = start + step * (first + last_vote_up_to(votes, WARP - 1))


def nearest_columns(workspace: CudaWorkspace, flags: Any, unusable: int) -> tuple[Any, Any]:
    """For each pixel, the nearest columns up to it and from it on with none of those flags; else -+`NOWHERE`."""
    height, width = flags.shape
    before, after = workspace.array("before", flags.shape, np.int32), workspace.array("after", flags.shape, np.int32)
    workspace.launch(_scan_rows, height * WARP, flags, unusable, height, width, before, after, layers=2)
    return before, after
