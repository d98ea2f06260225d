"""The median filter, in a thread's registers."""

import numpy as np

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import Constant, inline, kernel
from stereoline.kernels.cuda.warps import place, thread_index
from stereoline.kernels.types import Pointer

_MOST_VALUES = 25


@inline
def _order(values: Pointer, lower: int, upper: int) -> None:
    values[lower], values[upper] = min(values[lower], values[upper]), max(values[lower], values[upper])


@inline
def _median(values: Pointer, count: int) -> np.float32:
    """Of over half of the values, the least and the largest cannot be the median: drop both, and take in another."""
    half = count >> 1
    for dropped in range(half):
        spare = count - 1 - dropped  # takes the largest
        for other in range(half + 1):
            if other >= dropped:
                _order(values, other, spare)
        for other in range(half + 1):
            if other > dropped:
                _order(values, dropped, other)
    return np.float32(values[half])


@kernel
def median_filter(values: Pointer, height: int, width: int, size: Constant, out: Pointer) -> None:
    """Over a square of `size`, with the border replicated."""
    pixel, window = thread_index(), ptx.registers(_MOST_VALUES, np.float32(0))
    if pixel < height * width:
        y, x = place(pixel, width)
        for row in range(size):
            start = ptx.at(values, min(max(y + row - (size >> 1), 0), height - 1) * width)
            for column in range(size):
                window[row * size + column] = start[min(max(x + column - (size >> 1), 0), width - 1)]
        out[pixel] = _median(window, size * size)
