"""Signs in a result that the search range, or the pair, is wrong."""

from typing import Any

import numpy as np

from stereoline.cameras.framing import Framing
from stereoline.kernels.types import Status
from stereoline.tensors import on_host

# With a range that fits, under 1 % of pixels typically lie on its ends, and under 15 % find no match.
_CROWDED_ENDS = 0.015
_MOSTLY_UNMATCHED = 0.45


def notes_on(disparity: Any, status: Any, disparities: range, is_given: bool, framing: Framing) -> tuple[str, ...]:
    disparity, status = on_host(disparity[::4]), on_host(status[::4])  # a sample is enough
    at_end, mismatched, no_data = (
        int(np.count_nonzero(status & int(flag))) for flag in (Status.RANGE_END, Status.MISMATCHED, Status.NO_DATA)
    )
    pixels, searched = max(status.size - no_data, 1), f"{disparities[0]}:{disparities[-1]}"
    notes = list(framing.notes)
    if framing.rig and not framing.rig.unit:
        notes.append("the calibration states no unit, so depths are in its own; --calibration-unit names it")
    if not is_given and not framing.rig and disparities[0] < 0 and disparities[-1] <= 0:
        notes.append("all disparities are negative; the left and right images may be swapped")
    if is_given and at_end > _CROWDED_ENDS * pixels:
        at_top = np.count_nonzero(disparity[status == Status.RANGE_END] > (disparities[0] + disparities[-1]) / 2)
        notes.append(
            f"{at_end / pixels:.1%} of the pixels lie on an end of the disparity range {searched}, mostly the "
            f"{'upper' if 2 * at_top > at_end else 'lower'} one; the scene may reach beyond it, so try a wider range"
        )
    if mismatched > _MOSTLY_UNMATCHED * pixels:
        notes.append(
            f"{mismatched / pixels:.0%} of the pixels found no match in the disparity range {searched}; "
            "unless the scene is mostly blank, check the range, and that the pair is rectified and in order"
        )
    return tuple(notes)
