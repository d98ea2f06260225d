"""Small operations on whole images. OpenCV has them too, but its thread pool does not survive a fork."""

import numpy as np

from stereoline.kernels.compiling import kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.rules import NOWHERE, luma, nearest_data
from stereoline.kernels.types import Array, Bytes, Floats, rounding_for


@kernel
def _weigh_channels(colour: Array, rounding: np.float32, grey: Array) -> None:
    source, out = at(colour, 0), at(grey, 0)
    for i in range(grey.size):
        out[i] = (
            luma(np.float32(source[3 * i]), np.float32(source[3 * i + 1]), np.float32(source[3 * i + 2])) + rounding
        )


@kernel
def _fill_holes(grey: Array, void: Bytes, before: Array, after: Array) -> None:
    (height, width), values = grey.shape, at(grey, 0)
    for y in range(height):
        left, right = -NOWHERE, NOWHERE
        for x in range(width):
            back = width - 1 - x
            left, right = left if void[y, x] else x, right if void[y, back] else back
            before[y, x], after[y, back] = left, right
    for y in range(height):
        for x in range(width):
            if void[y, x]:
                source = nearest_data(at(before, 0), at(after, 0), y, x, height, width)
                grey[y, x] = values[source] if source >= 0 else 0


def grey_view(workspace: CpuWorkspace, pixels: Array, missing: Array | None) -> tuple[Array, Bytes]:
    """The luma and the void mask of uint8 or float32 pixels, H x W or H x W x RGB, with no data where `missing`.

    The image goes on into its holes as over its border, so that a hole's outline is no feature to match.
    """
    grey = np.require(pixels, requirements=["C", "A", "W"])
    if grey.ndim == 3:
        colour, grey = grey, np.empty(grey.shape[:2], grey.dtype)
        _weigh_channels(colour, rounding_for(grey.dtype), grey)
    holes = ~np.isfinite(grey) if grey.dtype == np.float32 else np.zeros(grey.shape, bool)
    if missing is not None:
        holes |= missing
    if not holes.any():
        return grey, holes.view(np.uint8)
    grey, void = grey.copy(), holes * np.uint8(255)
    _fill_holes(grey, void, *np.empty((2, *grey.shape), np.int32))
    return grey, void


def mirrored(workspace: CpuWorkspace, image: Array) -> Array:
    return image[:, ::-1].copy()


@kernel
def _sum_boxes(image: Array, rows: int, columns: int, column_sums: Floats, out: Floats) -> None:
    sums = at(column_sums, 0)
    for y in range(out.shape[0]):
        for x in range(image.shape[1]):
            sums[x] = 0
        for source_y in range(y * rows, (y + 1) * rows):
            row = at(image, source_y)
            for x in range(image.shape[1]):
                sums[x] += row[x]
        for x in range(out.shape[1]):
            total = np.float32(0)
            for source_x in range(x * columns, (x + 1) * columns):
                total += sums[source_x]
            out[y, x] = total


def box_sums(workspace: CpuWorkspace, image: Array, rows: int, columns: int) -> Floats:
    """The image made smaller: the sum of each whole box of that size."""
    out = np.empty((image.shape[0] // rows, image.shape[1] // columns), np.float32)
    _sum_boxes(image, rows, columns, np.empty(image.shape[1], np.float32), out)
    return out
