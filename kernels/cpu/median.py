"""The median filter, as a sorting network on vectors."""

import numpy as np

from stereoline.kernels.compiling import kernel
from stereoline.kernels.cpu.planes import Planes, pixel, window
from stereoline.kernels.cpu.simd import at, lanes, load_each, median_of, store
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Floats


@kernel
def _filter_rows(top: int, bottom: int, values: Planes, offsets: tuple[int, ...], spare: Floats, out: Floats) -> None:
    row = at(spare, top)
    for y in range(top, bottom):
        for x in range(0, out.shape[1], lanes(row)):
            store(row, x, median_of(load_each(pixel(values, 0, y, x), offsets, row)))
        target = at(out, y)
        for x in range(out.shape[1]):
            target[x] = row[x]


def median_filter(values: Planes, reach: int, out: Floats, workspace: CpuWorkspace) -> None:
    """Over the square `reach` pixels around each pixel. The plane's margin is filled by replicating its border."""
    height, width = out.shape
    padded = window(values, height, width, reach)[0]
    if reach == 0:
        out[:] = padded
        return
    padded[:, :reach], padded[:, -reach:] = padded[:, [reach]], padded[:, [-reach - 1]]
    padded[:reach], padded[-reach:] = padded[reach], padded[-reach - 1]
    around = range(-reach, reach + 1)
    offsets = tuple(dy * values.y_stride + dx for dy in around for dx in around)
    spare = workspace.array("median rows", (height, values.y_stride), np.float32)
    workspace.split(_filter_rows, height, values, offsets, spare, out)
