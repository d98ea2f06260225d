"""The `rectify` stage: its product is the aligned pair with its disparity range."""

from stereoline.cache import Stored, Writer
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


@register
class AsGiven(Method):
    """The pair is already rectified."""

    stage, method = "rectify", "none"
    arrays = Views._fields

    def run(self, job: Job, entry: Writer | None) -> Pair:
        views, given, _ = job.pair
        height, width = views.left.shape
        disparities = _within_reach(given or estimate_range(views, job.workspace), width)
        if len(disparities) > MAX_LABELS or height * width * len(disparities) > MAX_CELLS:
            raise StereolineError(
                f"{width} x {height} pixels at {len(disparities)} disparities is over the limit of {MAX_LABELS} "
                "disparities or 2^36 cells; narrow the disparity range, or scale the images down"
            )
        if entry:
            entry.describe(first_disparity=disparities[0], last_disparity=disparities[-1])
            entry.put(views._asdict(), MAP_AXES)
        return job.pair._replace(disparities=disparities)

    def restore(self, pair: Pair, stored: Stored) -> Pair:
        first, last = (int(stored.attributes[f"{end}_disparity"]) for end in ("first", "last"))
        return Pair(Views(**stored.arrays), range(first, last + 1), pair.colours)

    def bytes_per_pixel(self, labels: int) -> int:
        return 10
