"""What users are told about a pair's rows: notes on one that passes, and the fault of one that does not."""

import math
from collections.abc import Iterator

import numpy as np

from stereoline.cameras.framing import Framing
from stereoline.cameras.rigs import Rig
from stereoline.cameras.rows import Rows, Survey
from stereoline.errors import StereolineError

_ANYWAY = "--set rectify.check=false matches them anyway"
_RECALIBRATE = "make one with 'stereoline calibrate'"


class NoPairError(StereolineError):
    pass


def _lines(framing: Framing) -> str:
    return "columns" if framing.turn.transposes else "rows"


def misfit(framing: Framing, across: float) -> StereolineError:
    assert framing.rig
    rig, hint = framing.rig, ""
    if rig.implied_size:
        hint = "; it states no size, its principal point suggests {} x {}, and these are {} x {}"
        hint = hint.format(*rig.implied_size, *rig.size)
    return StereolineError(
        f"{rig.source} does not fit these images: their {_lines(framing)} still differ by about {across:.0f} px{hint}; "
        f"give this rig's own calibration, at this size, or {_RECALIBRATE}"
    )


def rectified_elsewhere(rig: Rig) -> StereolineError:
    return StereolineError(
        f"the images are rectified already, and {rig.source} describes only raw ones; give the raw images, or the "
        "rectified ones' --focal and --baseline (--set rectify.images=raw takes them as raw)"
    )


def fault(framing: Framing, survey: Survey) -> StereolineError:
    moves, rig = survey.displacements, framing.rig
    if moves is None:
        through = f" once rectified by {rig.source}" if rig and rig.is_raw else ""
        return NoPairError(
            f"the two images have next to nothing in common{through}, so they are no stereo pair; "
            f"give two views of one scene, taken at one time ({_ANYWAY})"
        )
    along, across = np.median(abs(moves), 0)
    if rig and survey.roughly_rows():
        return StereolineError(
            f"by {rig.source} the scene lies behind the cameras, in either order of the views; "
            "check its principal points, and that it is this rig's"
        )
    if rig and rig.is_raw:
        return misfit(framing, across)
    if along <= survey.pixel:
        advice = "drop --vertical" if framing.turn.transposes else "add --vertical if one camera is above the other"
        return StereolineError(
            f"the views' {_lines(framing)} differ by about {across:.0f} px, with no disparity along them; "
            f"{advice}, or give this rig's --calibration"
        )
    return StereolineError(
        f"the pair is not rectified: its {_lines(framing)} differ by about {across:.0f} px; "
        f"give a --calibration of the raw images, or {_RECALIBRATE} ({_ANYWAY})"
    )


def _on_range(framing: Framing, rows: Rows, searched: range) -> Iterator[str]:
    """Raises if only the opposite range would hold the scene."""
    inside, opposite = (
        np.mean((found > searched[0] - 1) & (found < searched[-1] + 1))
        for found in (rows.disparities, -rows.disparities)
    )
    given, typical = (
        framing.turn.range(searched),
        np.full(1, framing.turn.sign * np.median(rows.disparities), np.float32),
    )
    if inside < 0.15 and opposite > 0.6:
        raise StereolineError(
            f"the views seem to be swapped: their disparities are around {typical[0]:.0f}, outside the range "
            f"{given[0]}:{given[-1]}; exchange the images, or search {-given[-1]}:{-given[0]}"
        )
    if inside < 0.15:
        depth = f" and a depth of {framing.rig.intrinsics.depth(typical)[0]:.3g}" if framing.rig else ""
        yield f"most of the scene is outside the range, at a disparity of {typical[0]:.0f}{depth}, and comes out wrong"


def notes_on_rows(framing: Framing, survey: Survey, rows: Rows, searched: range) -> Iterator[str]:
    if rows.offset:
        shift, roll, stretch = rows.offset
        has_moved = framing.rig and abs(shift) > survey.pixel
        yield (
            f"corrected the right view for an offset of {shift:z.1f} px, a roll of {math.degrees(roll):z.2f} degrees "
            f"and a stretch of {stretch:z.1%}" + ("; the rig has moved, so depths may be off too" if has_moved else "")
        )
    elif rows.scatter > survey.pixel:
        yield f"the views' {_lines(framing)} differ by about {rows.scatter:.1f} px; calibrate the cameras"
    if searched:
        yield from _on_range(framing, rows, searched)
    if (behind := np.mean(rows.disparities < framing.farthest_disparity - 1)) > 0.25:
        yield f"{behind:.0%} of the matches lie beyond infinity; check doffs, the principal points' difference"
    elif framing.rig and not searched and np.median(rows.disparities) < -1:
        yield "the disparities are negative, as doffs allows; if the views are swapped instead, the depths are wrong"
