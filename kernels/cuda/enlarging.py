"""From the maps of every second pixel to those of all."""

from typing import Any

import numpy as np

from stereoline.kernels.cuda.compiling import inline, kernel
from stereoline.kernels.cuda.warps import place, thread_index
from stereoline.kernels.rules import between
from stereoline.kernels.types import Maps, Pointer, Views


@kernel
def thin_out(image: Pointer, width: int, shape: tuple[int, int], out: Pointer) -> None:
    pixel = thread_index()
    if pixel < shape[0] * shape[1]:
        y, x = place(pixel, shape[1])
        out[pixel] = image[2 * (y * width + x)]


@inline
def _in_even_row(small: Maps, views: Views, y: int, x: int, width: int) -> Any:
    pixel, step = y * width + x, x & 1 if x + 1 < width else 0
    first = (y >> 1) * (width + 1 >> 1) + (x >> 1)
    second, levels = first + step, (views.left[pixel - step], views.left[pixel], views.left[pixel + step])
    return between(
        (small.disparity[first], small.confidence[first], small.status[first]),
        (small.disparity[second], small.confidence[second], small.status[second]),
        levels,
        views.left_void[pixel],
    )


@kernel
def enlarge(small: Maps, views: Views, height: int, width: int, blanked: int, out: Maps) -> None:
    """Disparities with a flag in `blanked` become NaN."""
    pixel = thread_index()
    if pixel < height * width:
        y, x = place(pixel, width)
        above = y - (y & 1)
        below = y + (y & 1) if y + 1 < height else above
        levels = views.left[above * width + x], views.left[pixel], views.left[below * width + x]
        upper, lower = _in_even_row(small, views, above, x, width), _in_even_row(small, views, below, x, width)
        disparity, out.confidence[pixel], status = between(upper, lower, levels, views.left_void[pixel])
        out.disparity[pixel] = np.float32(np.nan) if np.int64(status) & blanked else disparity
        out.status[pixel] = status
