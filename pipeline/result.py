"""What matching a pair gives."""

import functools
from dataclasses import dataclass, field
from typing import Any

from stereoline.advice import notes_on
from stereoline.cameras.framing import Framing
from stereoline.cameras.geometry import Intrinsics
from stereoline.kernels.types import Array
from stereoline.runner import StepReport
from stereoline.tensors import beside, is_on_card, on_host


@dataclass(frozen=True)
class Result:
    """The maps of the rectified left view, each H x W; empty if the stages that were named make no disparity.

    They are NumPy arrays, or tensors on the card if the images were.

    Attributes:
        disparity: float32 pixels, with x_right = x_left - d. NaN only where the input has no data, unless
            `refine.fill` is off.
        confidence: float32 from 0 to 1, to rank pixels by.
        status: uint8 flags of `Status`; 0 is a plain measurement.
        depth: with a calibration, float32 metres ahead of the rectified left camera; NaN where it was not measured.
        intrinsics: with a calibration, those of the rectified left camera, and the unit of `depth` and `points`.
        disparity_range: the range that was searched, both ends included.
        right_disparity: on request, the right view's map, with x_left = x_right + d.
        rectified: on request, the two images as they were matched, in colour if they have it.
        steps: each step's time, whether it came from the cache, and the energies and bounds of `crf`.
        device: where it ran, "cpu" or "cuda".
    """

    disparity: Any
    confidence: Any
    status: Any
    depth: Any
    disparity_range: tuple[int, int]
    right_disparity: Any
    rectified: tuple[Array, Array] | None
    steps: tuple[StepReport, ...]
    device: str
    framing: Framing = field(repr=False)
    record: dict[str, Any] = field(repr=False)  # for `inspect`
    _range_was_given: bool = field(repr=False)

    def __post_init__(self) -> None:
        if not is_on_card(self.status):
            _ = self.notes  # before the caller can change the maps

    @property
    def intrinsics(self) -> Intrinsics | None:
        return self.framing.rig and self.framing.rig.intrinsics

    @functools.cached_property
    def points(self) -> Any:
        """With a calibration, H x W x (x right, y down, z ahead); NaN where `depth` is."""
        if self.depth is None or self.intrinsics is None:
            return None
        points = self.intrinsics.points(on_host(self.depth))
        return beside(self.depth, points) if is_on_card(self.depth) else points

    @functools.cached_property
    def notes(self) -> tuple[str, ...]:
        """Advice, such as that the range seems too narrow. For tensors, it waits for the card when first read."""
        first, last = self.disparity_range
        # A cost's own winners are too noisy to judge a range by.
        status = self.status[:0] if self.record["steps"][-1]["stage"] in ("cost", "penalty") else self.status
        return notes_on(self.disparity, status, range(first, last + 1), self._range_was_given, self.framing)
