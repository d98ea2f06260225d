"""Resampling an image, with Catmull and Rom's cubic. OpenCV's would use a thread pool that does not survive a fork."""

import numpy as np

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import at, convert, loader, on_stack, splat, store
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array, Bytes, Floats, Pointer

_RUN, _MARGIN = 64, 2
_new_planes, _load_four = on_stack(4 * _RUN), loader(4)


@inline
def _weights(t: np.float32) -> tuple[np.float32, np.float32, np.float32, np.float32]:
    half, u = np.float32(0.5), np.float32(1) - t
    bend = half * t * u
    return -bend * u, u + bend * (u + u - t), t + bend * (t + t - u), -bend * t


@inline
def _locate(places: Pointer, count: int, length: int, starts: Pointer, weights: Pointer) -> None:
    """Along one axis: each place's first tap in the padded image, or -1 if it lies outside; and its four weights."""
    for i in range(count):
        is_inside = (places[i] > np.float32(-0.5)) & (places[i] < np.float32(length - 0.5))
        place = places[i] if is_inside else np.float32(0)
        whole = np.floor(place)
        starts[i] = whole + np.float32(_MARGIN - 1) if is_inside else np.float32(-1)
        weights[i], weights[_RUN + i], weights[2 * _RUN + i], weights[3 * _RUN + i] = _weights(place - whole)


@kernel
def _remap_rows(top: int, bottom: int, padded: Array, void: Bytes, places: Floats, out: Array, missing: Array) -> None:
    (height, width), pitch, is_bytes = void.shape, padded.shape[1], out.itemsize == 1
    columns, lines, across, down, sums = _new_planes(), _new_planes(), _new_planes(), _new_planes(), _new_planes()
    for y in range(top, bottom):
        for x in range(0, out.shape[1], _RUN):
            count, xs, ys, row = min(out.shape[1] - x, _RUN), at(places, 0, y, x), at(places, 1, y, x), at(out, y, x)
            _locate(xs, count, width, columns, across)
            _locate(ys, count, height, lines, down)
            for i in range(count):
                column, line, total = int(columns[i]), int(lines[i]), splat(0, _load_four(sums, 0))
                is_inside = column | line >= 0
                missing[y, x + i] = not is_inside or at(void, int(ys[i] + 0.5))[int(xs[i] + 0.5)] != 0
                if is_inside:
                    for step in range(4):
                        taps = convert(_load_four(at(padded, 0), (line + step) * pitch + column), total)
                        total = total + splat(down[step * _RUN + i], total) * taps
                store(sums, 4 * i, total)
            for i in range(count):
                value = np.float32(0)
                for step in range(4):
                    value += across[step * _RUN + i] * sums[4 * i + step]
                row[i] = min(max(value + np.float32(0.5), np.float32(0)), np.float32(255)) if is_bytes else value


def remap(workspace: CpuWorkspace, image: Array, void: Bytes, places: Floats) -> tuple[Array, Array]:
    """The image at `places`, (x, y) x H x W, and where those have no data: in its void, outside it, or NaN."""
    out, missing = np.empty(places.shape[1:], image.dtype), np.empty(places.shape[1:], bool)
    padded = np.pad(np.ascontiguousarray(image), _MARGIN, "edge")
    workspace.split(_remap_rows, len(out), padded, void, places, out, missing)
    return out, missing
