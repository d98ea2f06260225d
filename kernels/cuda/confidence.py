"""The confidence of the finished disparities."""

import numpy as np

from stereoline.kernels.cuda.compiling import kernel
from stereoline.kernels.cuda.warps import place, thread_index
from stereoline.kernels.rules import around, supported
from stereoline.kernels.types import Maps, Pointer


@kernel
def rate(disparity: Pointer, leads: Pointer, height: int, width: int, blanked: int, out: Maps) -> None:
    """It also copies the disparities. Those with a flag in `blanked` become NaN."""
    pixel = thread_index()
    if pixel < height * width:
        y, x = place(pixel, width)
        above, here, below = around(y, height)
        out.confidence[pixel] = supported(
            disparity, leads, (above * width, here * width, below * width), around(x, width)
        )
        out.disparity[pixel] = np.float32(np.nan) if np.int64(out.status[pixel]) & blanked else disparity[pixel]
