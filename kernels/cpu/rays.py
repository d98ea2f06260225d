"""MC-CNN's filling of mismatches: the median of the first other pixels along 16 rays."""

import numpy as np

from stereoline.kernels.compiling import kernel
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.rules import MISMATCHED, NO_DATA, status_of_gap
from stereoline.kernels.types import Floats, Maps

RAY_REACH = 256  # steps; without a limit, an image of mismatches would take a time that grows with its width too

# In half pixels.
RAYS = tuple((dy, dx) for dy in range(-2, 3) for dx in range(-2, 3) if max(abs(dy), abs(dx)) == 2)


@kernel
def fill_along_rays(top: int, bottom: int, maps: Maps, fill: bool, scratch: Floats) -> None:
    """Only mismatches are written, and only others are used. `scratch` is H x 16; a band uses its first row."""
    (height, width), found = maps.status.shape, at(scratch, top)
    for y in range(top, bottom):
        for x in range(width):
            if not maps.status[y, x] & MISMATCHED:
                continue
            count = 0
            for dy, dx in RAYS:
                for step in range(1, RAY_REACH + 1):
                    row, column = y + (step * dy + 1 >> 1), x + (step * dx + 1 >> 1)
                    if not (0 <= row < height and 0 <= column < width):
                        break
                    if not maps.status[row, column] & (MISMATCHED | NO_DATA):
                        value = np.float32(maps.disparity[row, column])
                        for rank in range(count):
                            found[rank], value = min(found[rank], value), max(found[rank], value)
                        found[count] = value
                        count += 1
                        break
            if count:
                maps.disparity[y, x], maps.status[y, x] = found[count // 2], status_of_gap(MISMATCHED, False, fill)
