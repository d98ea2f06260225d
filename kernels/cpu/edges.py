"""Edge maps for the dynamic penalty rule."""

import math

import numpy as np

from stereoline.kernels.compiling import kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.types import DIRECTIONS, Array, Bytes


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
def _mark_edges(image: Array, threshold: np.float32, edges: Bytes) -> None:
    height, width = image.shape
    for y in range(height):
        here, out = at(image, y), at(edges, y)
        for x in range(width):
            out[x] = 255
        for direction, (dy, dx) in enumerate(DIRECTIONS):
            if 0 <= y - dy < height:
                before, bit = at(image, y - dy, -dx), np.uint8(1 << direction)
                for x in range(max(dx, 0), width + min(dx, 0)):
                    out[x] ^= bit if abs(np.float32(here[x]) - np.float32(before[x])) < threshold else np.uint8(0)


def find_edges(image: Array, void: Bytes, tau: float) -> Bytes:
    """Bit r: a step in direction r to this pixel comes from outside, or changes by `tau` deviations or more."""
    moments = np.zeros((3, image.shape[1]))
    _column_moments(image, void, moments)
    count, total, squares = moments.sum(axis=1)
    variance = (squares - total**2 / count) / count if count else 0
    edges = np.empty(image.shape, np.uint8)
    _mark_edges(image, np.float32(tau * math.sqrt(variance) if variance > 0 else math.inf), edges)
    return edges
