"""The `rectify` stage: its product is the aligned pair with its disparity range."""

import functools
import json
import math
from abc import abstractmethod
from typing import Literal

from stereoline.cache import Stored, Writer
from stereoline.cameras.choosing import Chooser
from stereoline.cameras.framing import Framing, Request, framing_for
from stereoline.cameras.rows import Offset
from stereoline.cameras.verdicts import NoPairError, rectified_elsewhere
from stereoline.errors import StereolineError
from stereoline.kernels.types import Views
from stereoline.kernels.workspace import Workspace
from stereoline.stages.method import MAP_AXES, Job, Method, Pair, register
from stereoline.stages.range_estimate import estimate_range, matches_densely

MAX_LABELS = 1 << 14
MAX_CELLS = 1 << 36

_MOST_OVERSHOOT = 1024  # a camera's range still works on a small crop


def _within_reach(disparities: range, width: int) -> range:
    """Without the disparities at which no pixel has a partner."""
    first, last = max(disparities[0], 1 - width), min(disparities[-1], width - 1)
    if first <= last:
        return range(first, last + 1)
    nearest = min(disparities[0], disparities[-1], key=abs)
    if abs(nearest) > width + _MOST_OVERSHOOT:
        raise StereolineError(
            f"the disparity range {disparities[0]}:{disparities[-1]} lies far outside an image {width} pixels wide; "
            "give one in pixels that fits it"
        )
    return range(nearest, nearest + 1)


def _range_of_depths(framing: Framing, depths: tuple[float, float]) -> range:
    """A label wider each way, since one on an end of the range counts as no measurement."""
    assert framing.rig
    width = framing.rig.size[framing.turn.transposes]
    near, far = (framing.turn.sign * framing.rig.intrinsics.disparity_at(depth) for depth in depths)
    if far >= width:
        raise StereolineError(
            f"at depths up to {depths[1]:g} the two views have nothing in common; give the depth range in "
            + ("metres" if framing.rig.unit else "the calibration's unit")
        )
    return range(math.floor(far) - 1, math.ceil(min(near, width)) + 2)


def _asked_for(pair: Pair, framing: Framing) -> range:
    """The matched pair's range; empty if it is to be estimated."""
    depths = pair.request.depths
    return _range_of_depths(framing, depths) if depths else framing.turn.range(pair.disparities)


def _estimated(views: Views, framing: Framing, workspace: Workspace) -> range:
    found = estimate_range(views, workspace)
    return range(math.floor(min(max(found[0], framing.farthest_disparity - 1), found[-1])), found.stop)


def _noting_swap(framing: Framing) -> Framing:
    note = (
        f"the views are swapped: the second camera is {'above' if framing.turn.transposes else 'left of'} the "
        "first. The maps are the first image's, with negative disparities and positive depths"
    )
    return framing._replace(notes=(note, *framing.notes)) if framing.turn.mirrors else framing


def _framings(request: Request, images: str) -> list[Framing]:
    rigs = [rig for rig in request.rigs if images in ("either", "raw" if rig.is_raw else "rectified")]
    if request.rigs and not rigs:
        raise StereolineError(f"{request.rigs[0].source} describes no {images} images of this size; give the others")
    return [framing_for(rig, request.vertical) for rig in rigs or (None,)]


class Rectifying(Method):
    stage = "rectify"
    arrays = Views._fields

    @abstractmethod
    def framed(self, job: Job) -> tuple[Framing, Views]: ...

    def run(self, job: Job, entry: Writer | None) -> Pair:
        (framing, views), request = self.framed(job), job.pair.request
        if framing.rig and framing.keeps_grid and not framing.rig.is_stated:
            raise rectified_elsewhere(framing.rig)
        framing, (height, width) = _noting_swap(framing), views.left.shape
        disparities = _within_reach(_asked_for(job.pair, framing) or _estimated(views, framing, job.workspace), width)
        if len(disparities) > MAX_LABELS or height * width * len(disparities) > MAX_CELLS:
            raise StereolineError(
                f"{width} x {height} pixels at {len(disparities)} disparities is over the limit of {MAX_LABELS} "
                "disparities or 2^36 cells; narrow the disparity range, or scale the images down"
            )
        if entry:
            rig = framing.rig and request.rigs.index(framing.rig)
            chosen = {"rig": rig, **framing.turn._asdict(), "offset": framing.offset, "notes": framing.notes}
            entry.describe(first_disparity=disparities[0], last_disparity=disparities[-1], framing=json.dumps(chosen))
            entry.put(views._asdict(), MAP_AXES)
        return job.pair.framed(framing, views, disparities, job.workspace.host)

    def restore(self, pair: Pair, stored: Stored) -> Pair:
        first, last = (int(stored.attributes[f"{end}_disparity"]) for end in ("first", "last"))
        chosen, request = json.loads(stored.attributes["framing"]), pair.request
        framing = framing_for(None if chosen["rig"] is None else request.rigs[chosen["rig"]], request.vertical)
        framing = framing._replace(offset=chosen["offset"] and Offset(*chosen["offset"]), notes=tuple(chosen["notes"]))
        return pair.framed(framing, Views(**stored.arrays), range(first, last + 1))

    def bytes_per_pixel(self, labels: int) -> int:
        return 10


@register
class Automatic(Rectifying):
    """By the calibration if there is one. Then the rows are checked, and a small offset is corrected."""

    method = "auto"

    images: Literal["either", "raw", "rectified"] = "either"
    check: bool = True

    def framed(self, job: Job) -> tuple[Framing, Views]:
        first, *_ = framings = _framings(job.pair.request, self.images)
        host, given = job.workspace.host, job.pair.views
        if not self.check:
            return first, first.views(host, given)
        try:
            return Chooser(host, given, functools.partial(_asked_for, job.pair)).choose(framings)
        except NoPairError:
            if not matches_densely(views := first.views(host, given), job.workspace):
                raise
        return first, views


@register
class AsGiven(Rectifying):
    """The pair is taken to be rectified."""

    method = "none"

    def framed(self, job: Job) -> tuple[Framing, Views]:
        return Automatic(images="rectified", check=False).framed(job)
