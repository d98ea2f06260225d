"""Speckle removal: small islands of similar labels are rejected. A lock-free union-find over runs of up to a warp.

A region's root is its first pixel. Links only ever move towards it, so a stale read is slower, and never wrong.
"""

from typing import Any, NamedTuple

import numpy as np

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import WARP, inline, kernel
from stereoline.kernels.cuda.warps import lane_index, last_vote_up_to, place, thread_index
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.rules import MISMATCHED
from stereoline.kernels.types import REJECTED, Pointer


class _Regions(NamedTuple):
    labels: Pointer
    status: Pointer
    parents: Pointer
    run_lengths: Pointer  # at a run's last pixel; elsewhere 0
    sizes: Pointer  # at a root; exact up to `largest`
    pixels: int
    width: int
    step: int
    largest: int


@inline
def _are_joined(regions: _Regions, one: int, other: int) -> Any:
    difference = np.int32(regions.labels[one]) - np.int32(regions.labels[other])
    return ((regions.status[one] | regions.status[other]) & REJECTED == 0) & (abs(difference) <= regions.step)


@inline
def _joins_left(regions: _Regions, pixel: int) -> Any:
    return pixel < regions.pixels and place(pixel, regions.width)[1] > 0 and _are_joined(regions, pixel, pixel - 1)


@inline
def _root(parents: Pointer, pixel: int) -> Any:
    node, parent = np.int32(pixel), parents[pixel]
    while parent != node:
        grandparent = parents[parent]
        if grandparent != parent:
            parents[node] = grandparent
        node, parent = parent, grandparent
    return node


@inline
def _unite(parents: Pointer, one: int, other: int) -> None:
    first, second = _root(parents, one), _root(parents, other)
    while first != second:
        first, second = min(first, second), max(first, second)
        seen = ptx.compare_and_swap(parents, second, second, first)
        second = first if seen == second else _root(parents, seen)


@kernel
def _find_runs(regions: _Regions) -> None:
    pixel, lane = thread_index(), lane_index()
    starts = np.int64(ptx.ballot(lane == 0 or not _joins_left(regions, pixel)))
    if pixel < regions.pixels:
        before = lane - last_vote_up_to(starts, lane)
        is_last = lane == WARP - 1 or starts >> lane + 1 & 1 != 0
        regions.parents[pixel], regions.sizes[pixel] = pixel - before, 0
        regions.run_lengths[pixel] = before + 1 if is_last else 0


@kernel
def _unite_runs(regions: _Regions) -> None:
    pixel = thread_index()
    above, joins_left = pixel - regions.width, _joins_left(regions, pixel)
    if joins_left and lane_index() == 0:
        _unite(regions.parents, pixel, pixel - 1)
    if above >= 0 and pixel < regions.pixels and _are_joined(regions, pixel, above):
        is_implied = (
            joins_left and _are_joined(regions, pixel - 1, above - 1) and _are_joined(regions, above, above - 1)
        )
        if not is_implied:
            _unite(regions.parents, pixel, above)


@kernel
def _count(regions: _Regions) -> None:
    pixel = thread_index()
    if pixel < regions.pixels and regions.run_lengths[pixel]:
        root = _root(regions.parents, pixel)
        if regions.sizes[root] <= regions.largest:  # or all of a wall's runs would queue at one address
            ptx.atomic_add(regions.sizes, root, regions.run_lengths[pixel])


@kernel
def _reject_small(regions: _Regions) -> None:
    pixel = thread_index()
    is_kept = pixel < regions.pixels and not regions.status[pixel] & REJECTED
    if is_kept and regions.sizes[_root(regions.parents, pixel)] <= regions.largest:
        regions.status[pixel] |= MISMATCHED


def reject_speckles(workspace: CudaWorkspace, labels: Any, status: Any, largest: int, step: int) -> None:
    """Both arrays are on the card."""
    parents, sizes = (
        workspace.array("parents", labels.shape, np.int32),
        workspace.array("sizes", labels.shape, np.int32),
    )
    run_lengths = workspace.array("run lengths", labels.shape, np.uint8)
    regions = _Regions(labels, status, parents, run_lengths, sizes, labels.size, labels.shape[1], step, largest)
    for phase in (_find_runs, _unite_runs, _count, _reject_small):
        workspace.launch(phase, labels.size, regions)
