"""Resampling an image, with Catmull and Rom's cubic. OpenCV's would use a thread pool that does not survive a fork."""

import math

import numpy as np

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array, Bytes, Floats


@inline
def _weights(t: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    half, u = np.float32(0.5), np.float32(1) - t
    bend = half * t * u
    return -bend * u, u + bend * (u + u - t), t + bend * (t + t - u), -bend * t


@kernel
def _remap_rows(top: int, bottom: int, image: Array, void: Bytes, places: Floats, out: Array, missing: Array) -> None:
    (height, width), is_bytes = image.shape, out.itemsize == 1
    for y in range(top, bottom):
        xs, ys, row = at(places, 0, y), at(places, 1, y), at(out, y)
        for x in range(out.shape[1]):
            is_inside = (xs[x] > -0.5) & (xs[x] < width - 0.5) & (ys[x] > -0.5) & (ys[x] < height - 0.5)
            missing[y, x] = not is_inside or void[int(ys[x] + 0.5), int(xs[x] + 0.5)] != 0
            total = np.float32(0)
            if is_inside:
                column, line = math.floor(xs[x]), math.floor(ys[x])
                across, down = _weights(xs[x] - np.float32(column)), _weights(ys[x] - np.float32(line))
                a, b, c, d = max(column - 1, 0), max(column, 0), min(column + 1, width - 1), min(column + 2, width - 1)
                for step in range(4):
                    source = at(image, min(max(line + step - 1, 0), height - 1))
                    total += down[step] * (
                        across[0] * np.float32(source[a])
                        + across[1] * np.float32(source[b])
                        + (across[2] * np.float32(source[c]) + across[3] * np.float32(source[d]))
                    )
            row[x] = min(max(total + np.float32(0.5), np.float32(0)), np.float32(255)) if is_bytes else total


def remap(workspace: CpuWorkspace, image: Array, void: Bytes, places: Floats) -> tuple[Array, Array]:
    """The image at `places`, (x, y) x H x W, and where those have no data: in its void, outside it, or NaN."""
    out, missing = np.empty(places.shape[1:], image.dtype), np.empty(places.shape[1:], bool)
    workspace.split(_remap_rows, len(out), image, void, places, out, missing)
    return out, missing
