"""SGM's four paths as a function of the penalties, and its gradient. Threads claim whole lines."""

from typing import Any

import numpy as np

from stereoline.kernels.backtracking import Trails, follow_line, line_count, scratch_size, sweep_line
from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import at, claim
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array


@inline
def _by_pointer(trails: Trails) -> Trails:
    return Trails(at(trails.taps, 0), at(trails.back, 0), trails.height, trails.width, trails.labels)


@kernel
def _follow(counter: Array, lines: int, thread: int, trails: Trails, given: Any, scratch: Array, out: Array) -> None:
    line = claim(counter)
    while line < lines:
        follow_line(_by_pointer(trails), line, at(given[0], 0), at(given[1], 0), False, at(scratch, thread), at(out, 0))
        line = claim(counter)


@kernel
def _sweep(counter: Array, lines: int, thread: int, trails: Trails, tapped: Array, scratch: Array, out: Any) -> None:
    line, by_penalty, by_cost = claim(counter), at(out[0], 0), at(out[1], 0)
    while line < lines:
        sweep_line(_by_pointer(trails), line, at(tapped, 0), at(scratch, thread), by_penalty, by_cost, out[1].size > 0)
        line = claim(counter)


@kernel
def _trace(trails: Trails, costs: Array, penalties: Array, scratch: Array, out: Array, labels: Array) -> None:
    follow_line(
        _by_pointer(trails), 0, at(costs, 0), at(penalties, 0), penalties.shape[1] > 1, at(scratch, 0), at(out, 0)
    )
    for step in range(len(labels) - 1, 0, -1):
        labels[step - 1] = trails.back[step, labels[step]]


def trace_line(costs: Array, penalties: Array, last: int) -> tuple[Array, Array]:
    """The labels of the cheapest path that ends at the label `last`, and L_r there.

    Args:
        costs: N x D float32, along the path.
        penalties: N x (1 or D) x (P1+, P1-, P2+, P2-) float32, paid on leaving each pixel for each label of the next.
    """
    length, count = costs.shape
    taps, labels, out = np.full(length, -1, np.int32), np.full(length, last), np.empty(count, np.float32)
    taps[-1] = 0
    trails, scratch = (
        Trails(taps, np.empty((length, count + 1), np.int16), 1, length, count),
        np.empty(scratch_size(count), np.float32),
    )
    _trace(trails, np.ascontiguousarray(costs), np.ascontiguousarray(penalties), scratch, out, labels)
    return labels, out


def _scratch(workspace: CpuWorkspace, labels: int, like: Array) -> Array:
    return workspace.array("lines", (workspace.threads, scratch_size(labels) + 64), like.dtype)  # no shared cache line


def follow_lines(
    workspace: CpuWorkspace, costs: Array, penalties: Array, taps: Array, rows: int
) -> tuple[Array, Array]:
    """L_r at the tapped pixels, `rows` x D, and the back-pointers. All arrays are contiguous.

    Args:
        costs: H x W x D, bytes or floats of float32's precision.
        penalties: 4 x H x W x 4, as in `PenaltyMaps`.
        taps: int32, as in `Trails`. Each row is named once.
    """
    height, width, labels = costs.shape
    trails = Trails(taps, np.empty((4, height * width, labels + 1), np.int16), height, width, labels)
    out, scratch = np.empty((rows, labels), penalties.dtype), _scratch(workspace, labels, penalties)
    workspace.share(_follow, line_count(trails), trails, (costs, penalties), scratch, out)
    return out, trails.back


def sweep_back(
    workspace: CpuWorkspace, back: Array, taps: Array, tapped: Array, wants_costs: bool
) -> tuple[Array, Array]:
    """From the gradient by the tapped rows, that by the penalties; and by each direction's costs, or an empty array."""
    trails = Trails(taps, back, taps.shape[1], taps.shape[2], tapped.shape[1])
    out = np.empty((*taps.shape, 4), tapped.dtype), np.empty((*taps.shape, trails.labels * wants_costs), tapped.dtype)
    workspace.share(_sweep, line_count(trails), trails, tapped, _scratch(workspace, trails.labels, tapped), out)
    return out
