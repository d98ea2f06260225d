"""The confidence of the finished disparities."""

from stereoline.kernels.compiling import kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.rules import SUPPORT_REACH, around, supported
from stereoline.kernels.types import Floats


@kernel
def rate_rows(top: int, bottom: int, disparity: Floats, leads: Floats, out: Floats) -> None:
    height, width = out.shape
    values, lead = at(disparity, 0), at(leads, 0)
    for y in range(top, bottom):
        above, here, below = around(y, height)
        rows, target = (above * width, here * width, below * width), at(out, y)
        for x in range(SUPPORT_REACH, width - SUPPORT_REACH):
            target[x] = supported(values, lead, rows, (x - SUPPORT_REACH, x, x + SUPPORT_REACH))
        for step in range(min(2 * SUPPORT_REACH, width)):
            x = width - 1 - step // 2 if step & 1 else step // 2
            target[x] = supported(values, lead, rows, around(x, width))
