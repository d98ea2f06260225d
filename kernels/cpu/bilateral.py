"""MC-CNN's bilateral filter: a Gaussian-weighted mean of the neighbours whose disparity is near the centre's."""

import math

import numpy as np

from stereoline.kernels.compiling import kernel
from stereoline.kernels.cpu.planes import Planes, empty_planes, paste, pixel
from stereoline.kernels.cpu.simd import at, lanes, load, maximum, splat, store, where
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Floats


@kernel
def _filter_rows(
    top: int, bottom: int, values: Planes, weights: Floats, step: float, spare: Floats, out: Floats
) -> None:
    row, reach = at(spare, top), len(weights) // 2
    zero, limit = splat(0, row), splat(step, row)
    for y in range(top, bottom):
        for x in range(0, out.shape[1], lanes(row)):
            centre, offsets, total = load(pixel(values, 0, y, x), 0), zero, zero
            for i in range(len(weights)):
                neighbours, row_weights = pixel(values, 0, y + i - reach, x - reach), at(weights, i)
                for j in range(len(weights)):
                    offset, weight = load(neighbours, j) - centre, splat(row_weights[j], row)
                    is_near = maximum(offset, zero - offset) < limit
                    offsets, total = (
                        offsets + where(is_near, weight * offset, zero),
                        total + where(is_near, weight, zero),
                    )
            store(row, x, centre + offsets / total)
        for x in range(out.shape[1]):
            out[y, x] = row[x]


def bilateral_filter(workspace: CpuWorkspace, disparity: Floats, sigma: float, step: float) -> None:
    """In place, over the square of 3 `sigma` around each pixel. NaN stays NaN, and is no one's neighbour."""
    (height, width), reach = disparity.shape, math.ceil(3 * sigma)
    values = empty_planes(workspace, "unsmoothed", (1, height, width), np.float32, reach=reach)
    paste(disparity, values, 0, np.nan)
    bell = np.exp(-0.5 * (np.arange(-reach, reach + 1) / max(sigma, 1e-3)) ** 2)
    spare = workspace.array("smoothed rows", (height, values.y_stride), np.float32)
    workspace.split(_filter_rows, height, values, np.outer(bell, bell).astype(np.float32), step, spare, disparity)
