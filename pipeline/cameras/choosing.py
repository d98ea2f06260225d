"""Which framing makes a pair's rows correspond; or, if none does, why."""

import math
from typing import NamedTuple

import numpy as np

from stereoline.cameras.framing import Framing, Request, framing_for
from stereoline.cameras.rows import LEAST_SIDE, Rows, Survey
from stereoline.errors import StereolineError
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Views

_ANYWAY = "--set rectify.method=none matches them anyway"


class NoPairError(StereolineError):
    pass


class _Attempt(NamedTuple):
    framing: Framing
    views: Views
    survey: Survey


def farthest_disparity(framing: Framing) -> float:
    """Of the matched pair."""
    if framing.rig is None:
        return -math.inf
    return 0 if framing.rig.starts_at_zero else -framing.turn.sign * framing.rig.intrinsics.doffs


def _is_in_front(rows: Rows, framing: Framing) -> bool:
    return framing.rig is None or bool(np.median(rows.disparities) > farthest_disparity(framing) - 0.5)


def _check_range(rows: Rows, framing: Framing, disparities: range) -> None:
    """`disparities` are the given pair's."""
    found, first, last = framing.turn.sign * rows.disparities, disparities[0], disparities[-1]
    inside, opposite = (np.mean((d > first - 1) & (d < last + 1)) for d in (found, -found))
    if inside < 0.15 and opposite > 0.6:
        raise StereolineError(
            f"the views seem to be swapped: their disparities are around {np.median(found):.0f}, outside the range "
            f"{first}:{last}; exchange the images, or search {-last}:{-first}"
        )


def _lines(framing: Framing) -> str:
    return "columns" if framing.turn.transposes else "rows"


def _fault(attempt: _Attempt) -> StereolineError:
    """Of a pair whose rows do not correspond."""
    framing, moves, rig = attempt.framing, attempt.survey.displacements, attempt.framing.rig
    if moves is None:
        through = f" once rectified by {rig.source.rstrip(',')}" if rig and rig.is_raw else ""
        return NoPairError(
            f"the two images have next to nothing in common{through}, so they are no stereo pair; "
            f"give two views of one scene, taken at one time ({_ANYWAY})"
        )
    along, across = np.median(abs(moves), 0)
    if rig and attempt.survey.roughly_rows():
        return StereolineError(
            f"by {rig.source} the scene lies behind the cameras, in either order of the views; "
            "check its principal points, and that it is this rig's"
        )
    if along <= attempt.survey.pixel and not framing.turn.transposes:
        return StereolineError(
            f"the views differ by about {across:.0f} px vertically and not sideways; "
            "add --vertical if one camera is above the other, or else give this rig's --calibration"
        )
    if rig and rig.is_raw:
        return StereolineError(
            f"{rig.source} does not fit these images: their {_lines(framing)} still differ by about {across:.0f} px; "
            "give this rig's own calibration, or make one with 'stereoline calibrate'"
        )
    return StereolineError(
        f"the pair is not rectified: its {_lines(framing)} differ by about {across:.0f} px; "
        f"give a --calibration of the raw images, or make one with 'stereoline calibrate' ({_ANYWAY})"
    )


def _corrected(framing: Framing, rows: Rows) -> Framing:
    if rows.offset:
        shift, roll = rows.offset.shift, math.degrees(rows.offset.roll)
        note = f"corrected the right view for an offset of {shift:.1f} px and a roll of {roll:.2f} degrees"
        return framing._replace(offset=rows.offset, notes=(note,))
    note = (
        f"the views' {_lines(framing)} differ by about {rows.doubt:.1f} px, which costs matches; calibrate the cameras"
    )
    return framing._replace(notes=(note,)) if rows.doubt else framing


def _after_searching(attempts: list[_Attempt], disparities: range) -> tuple[_Attempt, Framing]:
    for search in (Survey.near_rows, Survey.roughly_rows):
        found = ((attempt, search(attempt.survey)) for attempt in attempts)
        if fitting := [(attempt, rows) for attempt, rows in found if rows and _is_in_front(rows, attempt.framing)]:
            attempt, rows = min(fitting, key=lambda fit: abs(fit[1].offset.shift) if fit[1].offset else fit[1].doubt)
            if disparities:
                _check_range(rows, attempt.framing, disparities)
            return attempt, _corrected(attempt.framing, rows)
    if attempts[0].survey.has_texture:
        raise _fault(attempts[0])
    return attempts[0], attempts[0].framing


def choose_framing(
    workspace: CpuWorkspace, given: Views, disparities: range, request: Request
) -> tuple[Framing, Views]:
    """A pair that is too small or too blank to judge gets the first."""
    attempts = []
    for rig in request.rigs or (None,):
        framing = framing_for(rig, request.vertical)
        views = framing.views(workspace, given)
        if min(views.left.shape) < LEAST_SIDE:
            return framing, views
        attempts.append(_Attempt(framing, views, Survey(Views(*map(np.asarray, views)))))
        rows = attempts[-1].survey.along_rows(framing.turn.range(disparities))
        if rows and _is_in_front(rows, framing):
            return framing, views
    attempt, framing = _after_searching(attempts, disparities)
    return framing, Framing(offset=framing.offset).views(workspace, attempt.views)
