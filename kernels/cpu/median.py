"""The median filter, as a sorting network on vectors."""

import numpy as np

from stereoline.kernels.compiling import kernel
from stereoline.kernels.cpu.simd import at, lanes, load_each, median_of, store
from stereoline.kernels.cpu.workspace import Workspace, pitch_for
from stereoline.kernels.types import Floats


@kernel
def _filter_rows(top: int, bottom: int, padded: Floats, offsets: tuple[int, ...], spare: Floats, out: Floats) -> None:
    row = at(spare, top)
    for y in range(top, bottom):
        for x in range(0, out.shape[1], lanes(row)):
            store(row, x, median_of(load_each(at(padded, y, x), offsets, row)))
        target = at(out, y)
        for x in range(out.shape[1]):
            target[x] = row[x]


def median_filter(values: Floats, size: int, workspace: Workspace) -> None:
    """Filter in place over `size` x `size` pixels. The border is replicated."""
    (height, width), reach = values.shape, size // 2
    pitch = pitch_for(pitch_for(width, np.float32) + 2 * reach, np.float32)
    padded = workspace.array("median input", (height + 2 * reach, pitch), np.float32)
    inner = padded[reach : reach + height]
    inner[:, :reach], inner[:, reach : reach + width], inner[:, reach + width :] = values[:, :1], values, values[:, -1:]
    padded[:reach], padded[reach + height :] = inner[0], inner[-1]
    offsets = tuple(dy * pitch + dx for dy in range(size) for dx in range(size))
    workspace.split(
        _filter_rows, height, padded, offsets, workspace.array("median rows", (height, pitch), np.float32), values
    )
