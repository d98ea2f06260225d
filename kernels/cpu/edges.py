"""Edge maps for the dynamic penalty rule."""

import numpy as np

from stereoline.kernels.compiling import kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.rules import edge_threshold, is_flat
from stereoline.kernels.types import DIRECTIONS, Array, Bytes, Views


@kernel
def _column_moments(image: Array, void: Bytes, moments: Array) -> None:
    """Sums per column, which vectorise without changing the order of any addition."""
    counts, sums, squares = at(moments, 0), at(moments, 1), at(moments, 2)
    for y in range(image.shape[0]):
        row, missing = at(image, y), at(void, y)
        for x in range(image.shape[1]):
            weight = 0.0 if missing[x] else 1.0
            counts[x] += weight
            sums[x] += weight * row[x]
            squares[x] += weight * row[x] * row[x]


@kernel
def _mark_edges(image: Array, moments: Array, tau: float, edges: Bytes) -> None:
    height, width = image.shape
    threshold = edge_threshold(at(moments, 0), width, tau)
    for y in range(height):
        here, out = at(image, y), at(edges, y)
        for x in range(width):
            out[x] = 255
        for direction, (dy, dx) in enumerate(DIRECTIONS):
            if 0 <= y - dy < height:
                before, bit = at(image, y - dy, -dx), np.uint8(1 << direction)
                for x in range(max(dx, 0), width + min(dx, 0)):
                    out[x] ^= bit if is_flat(here[x], before[x], threshold) else np.uint8(0)


def find_edges(workspace: CpuWorkspace, views: Views, tau: float) -> list[Bytes]:
    """Per view, bit r: a step in direction r to this pixel comes from outside, or changes by `tau` deviations."""

    def edges_of(image: Array, void: Bytes) -> Bytes:
        moments, edges = np.zeros((3, image.shape[1])), np.empty(image.shape, np.uint8)
        _column_moments(image, void, moments)
        _mark_edges(image, moments, tau, edges)
        return edges

    return workspace.together(
        lambda: edges_of(views.left, views.left_void), lambda: edges_of(views.right, views.right_void)
    )
