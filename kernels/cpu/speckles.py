"""Speckle removal: small islands of similar labels are rejected. A union-find over the runs of each row."""

from typing import NamedTuple

import numpy as np

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.rules import MISMATCHED
from stereoline.kernels.types import REJECTED, Array, Bytes, Pointer

_GAP = -(1 << 20)  # the key of a rejected pixel, far from every label


class _Runs(NamedTuple):
    """Row y's k-th run has the number y * (W + 1) + k."""

    keys: Array  # H x W: labels, or `_GAP`
    starts: Array  # H x (W + 1): each run's first column, then W
    parents: Array  # H x (W + 1): a run of the same region, or minus the region's size
    step: int


@inline
def _root(parents: Pointer, run: int) -> int:
    while parents[run] >= 0:
        parent = parents[run]
        if parents[parent] >= 0:
            parents[run] = parents[parent]
        run = parent
    return run


@inline
def _find_runs(runs: _Runs, y: int) -> None:
    keys, starts, parents, width = at(runs.keys, y), at(runs.starts, y), at(runs.parents, y), runs.keys.shape[1]
    starts[0], count = 0, 1
    for x in range(1, width):
        starts[count] = x
        count += abs(keys[x] - keys[x - 1]) > runs.step
    starts[count] = width
    for run in range(count):
        parents[run] = starts[run] - starts[run + 1]


@kernel
def _join_to_row_above(runs: _Runs, y: int) -> None:
    keys, keys_above, starts, parents = at(runs.keys, y), at(runs.keys, y - 1), at(runs.starts, 0), at(runs.parents, 0)
    width = runs.keys.shape[1]
    run, run_above, x = y * (width + 1), (y - 1) * (width + 1), 0
    while x < width:
        stop = min(starts[run + 1], starts[run_above + 1])
        if keys[x] != _GAP and keys_above[x] != _GAP:
            while x < stop and abs(keys[x] - keys_above[x]) > runs.step:
                x += 1
            if x < stop:
                one, other = _root(parents, run), _root(parents, run_above)
                if one != other:
                    larger, smaller = (one, other) if parents[one] < parents[other] else (other, one)
                    parents[larger] += parents[smaller]
                    parents[smaller] = larger
        x = stop
        run += starts[run + 1] == stop
        run_above += starts[run_above + 1] == stop


@kernel
def _find_regions(top: int, bottom: int, labels: Array, status: Bytes, runs: _Runs) -> None:
    for y in range(top, bottom):
        keys, label, flags = at(runs.keys, y), at(labels, y), at(status, y)
        for x in range(labels.shape[1]):
            own = np.int32(label[x])
            keys[x] = np.int32(_GAP) if flags[x] & REJECTED else own
        _find_runs(runs, y)
        if y > top:
            _join_to_row_above(runs, y)


@kernel
def _reject_small(top: int, bottom: int, runs: _Runs, largest: int, status: Bytes) -> None:
    starts, parents, width = at(runs.starts, 0), at(runs.parents, 0), runs.keys.shape[1]
    for y in range(top, bottom):
        run, keys, flags = y * (width + 1), at(runs.keys, y), at(status, y)
        while starts[run] < width:
            if keys[starts[run]] != _GAP:
                root = run
                while parents[root] >= 0:  # other threads read these links too, so none is shortened
                    root = parents[root]
                if -parents[root] <= largest:
                    for x in range(starts[run], starts[run + 1]):
                        flags[x] |= MISMATCHED
            run += 1


def reject_speckles(workspace: CpuWorkspace, labels: Array, status: Bytes, largest: int, step: int) -> None:
    """Flag the regions of up to `largest` pixels. Neighbours in a row or column join if at most `step` labels apart."""
    height, width = labels.shape
    starts, parents = workspace.array("runs", (2, height, width + 1), np.int32)
    runs = _Runs(workspace.array("run keys", (height, width), np.int32), starts, parents, step)
    workspace.split(_find_regions, height, labels, status, runs)
    for band in workspace.bands(height)[1:]:
        _join_to_row_above(runs, band.start)
    workspace.split(_reject_small, height, runs, largest, status)
