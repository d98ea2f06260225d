"""Small operations on whole images. OpenCV has them too, but its thread pool does not survive a fork."""

import numpy as np

from stereoline.kernels.compiling import kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.types import Array, Floats


@kernel
def _weigh_channels(colour: Array, rounding: float, grey: Array) -> None:
    source, out = at(colour, 0), at(grey, 0)
    for i in range(grey.size):
        red, green, blue = np.float32(source[3 * i]), np.float32(source[3 * i + 1]), np.float32(source[3 * i + 2])
        # Written around green, so that equal channels give exactly their own value.
        out[i] = green + np.float32(0.299) * (red - green) + np.float32(0.114) * (blue - green) + np.float32(rounding)


def grey_of(colour: Array) -> Array:
    """The BT.601 luma of H x W x RGB pixels, uint8 or float32, in their own type."""
    grey = np.empty(colour.shape[:2], colour.dtype)
    _weigh_channels(np.require(colour, requirements=["C", "A", "W"]), 0.5 if colour.dtype == np.uint8 else 0.0, grey)
    return grey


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


def box_sums(image: Array, rows: int, columns: int) -> Floats:
    """The image made smaller: the sum of each whole box of that size."""
    out = np.empty((image.shape[0] // rows, image.shape[1] // columns), np.float32)
    _sum_boxes(image, rows, columns, np.empty(image.shape[1], np.float32), out)
    return out
