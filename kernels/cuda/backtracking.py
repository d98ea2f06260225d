"""SGM's four paths as a function of the penalties, and its gradient. A thread takes a whole line."""

from typing import Any

import numpy as np

from stereoline.kernels.backtracking import Trails, follow_line, line_count, scratch_size, sweep_line
from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import kernel
from stereoline.kernels.cuda.warps import thread_index
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.types import Pointer


@kernel
def _follow(trails: Trails, costs: Pointer, penalties: Pointer, scratch: Pointer, out: Pointer) -> None:
    line = thread_index()
    if line < line_count(trails):
        follow_line(trails, line, costs, penalties, False, ptx.at(scratch, line * scratch_size(trails.labels)), out)


@kernel
def _sweep(trails: Trails, tapped: Pointer, scratch: Pointer, out: tuple[Pointer, Pointer], wants_costs: bool) -> None:
    line = thread_index()
    if line < line_count(trails):
        sweep_line(
            trails, line, tapped, ptx.at(scratch, line * scratch_size(trails.labels)), out[0], out[1], wants_costs
        )


def _scratch(workspace: CudaWorkspace, trails: Trails, like: Any) -> Any:
    return workspace.array("lines", (line_count(trails), scratch_size(trails.labels)), like.dtype)


def follow_lines(workspace: CudaWorkspace, costs: Any, penalties: Any, taps: Any, rows: int) -> tuple[Any, Any]:
    costs, penalties, taps = map(
        workspace.on_card, ("costs", "penalties", "taps"), (costs, penalties, taps), strict=True
    )
    height, width, labels = costs.shape
    trails = Trails(taps, workspace.result("back", (4, height * width, labels + 1), np.int16), height, width, labels)
    out = workspace.result("tapped", (rows, labels), penalties.dtype)
    workspace.launch(_follow, line_count(trails), trails, costs, penalties, _scratch(workspace, trails, penalties), out)
    return out, trails.back


def sweep_back(workspace: CudaWorkspace, back: Any, taps: Any, tapped: Any, wants_costs: bool) -> tuple[Any, Any]:
    back, taps, tapped = map(workspace.on_card, ("back", "taps", "tapped"), (back, taps, tapped), strict=True)
    trails = Trails(taps, back, taps.shape[1], taps.shape[2], tapped.shape[1])
    out = (
        workspace.result("by penalty", (*taps.shape, 4), tapped.dtype),
        workspace.result("by cost", (*taps.shape, trails.labels * wants_costs), tapped.dtype),
    )
    workspace.launch(_sweep, line_count(trails), trails, tapped, _scratch(workspace, trails, tapped), out, wants_costs)
    return out
