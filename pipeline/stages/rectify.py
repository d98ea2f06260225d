"""The `rectify` stage: its product is the aligned pair with its disparity range."""

import json
import math
from abc import abstractmethod

from stereoline.cache import Stored, Writer
from stereoline.cameras.choosing import choose_framing, farthest_disparity
from stereoline.cameras.framing import Framing, Request, framing_for
from stereoline.cameras.rows import Offset
from stereoline.errors import StereolineError
from stereoline.kernels.types import Views
from stereoline.stages.method import MAP_AXES, Job, Method, Pair, register
from stereoline.stages.range_estimate import estimate_range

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


def _range_of_depths(framing: Framing, depths: tuple[float, float], width: int) -> range:
    """A label wider each way, since one on an end of the range counts as no measurement."""
    assert framing.rig
    near, far = (framing.turn.sign * framing.rig.intrinsics.disparity_at(depth) for depth in depths)
    if far >= width:
        raise StereolineError(
            f"at depths up to {depths[1]:g} the two views have nothing in common; give the depth range in "
            + ("metres" if framing.rig.unit else "the calibration's unit")
        )
    return range(math.floor(far) - 1, math.ceil(min(near, width)) + 2)


def _searched(job: Job, framing: Framing, views: Views) -> range:
    given, depths = job.pair.disparities, job.pair.request.depths
    if given or depths:
        return _range_of_depths(framing, depths, views.left.shape[1]) if depths else framing.turn.range(given)
    found = estimate_range(views, job.workspace)
    return range(math.floor(min(max(found[0], farthest_disparity(framing) - 1), found[-1])), found.stop)


def _notes_on_rig(framing: Framing, request: Request) -> tuple[str, ...]:
    notes = []
    if framing.turn.mirrors:
        notes.append(
            f"the views are swapped: the second camera is {'above' if framing.turn.transposes else 'left of'} the "
            "first. The maps are the first image's, with negative disparities and positive depths"
        )
    if framing.rig and request.rigs[0].is_raw and not framing.rig.is_raw:
        notes.append("the images are rectified already, and were taken as they are")
    return tuple(notes)


class Rectifying(Method):
    stage = "rectify"
    arrays = Views._fields

    @abstractmethod
    def framed(self, job: Job) -> tuple[Framing, Views]: ...

    def run(self, job: Job, entry: Writer | None) -> Pair:
        (framing, views), request = self.framed(job), job.pair.request
        framing = framing._replace(notes=_notes_on_rig(framing, request) + framing.notes)
        height, width = views.left.shape
        disparities = _within_reach(_searched(job, framing, views), width)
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

    def framed(self, job: Job) -> tuple[Framing, Views]:
        return choose_framing(job.workspace.host, job.pair.views, job.pair.disparities, job.pair.request)


@register
class AsGiven(Rectifying):
    """The pair is taken to be rectified."""

    method = "none"

    def framed(self, job: Job) -> tuple[Framing, Views]:
        rigs, vertical, _ = job.pair.request
        rig = next((rig for rig in rigs if not rig.is_raw), None)
        if rigs and rig is None:
            raise StereolineError(
                f"{rigs[0].source} describes only raw images of this size; "
                "drop rectify.method=none, or give the rectified views' focal length and baseline"
            )
        framing = framing_for(rig, vertical)
        return framing, framing.views(job.workspace.host, job.pair.views)
