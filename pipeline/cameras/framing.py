"""How a pair as it was given becomes the one that is matched, and how that one's maps are turned back.

The kernels take the second camera to lie to the right. So the views of stacked cameras are transposed, and swapped
ones mirrored.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from stereoline.cameras.rigs import Rig, raw_places
from stereoline.cameras.rows import Offset
from stereoline.kernels.cpu.images import grey_view
from stereoline.kernels.cpu.remap import remap
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array, Views


class Request(NamedTuple):
    """What is known of a pair besides its pixels."""

    rigs: tuple[Rig, ...] = ()  # those that it may be of, the likeliest first
    vertical: bool = False
    depths: tuple[float, float] | None = None


class Turn(NamedTuple):
    transposes: bool = False
    mirrors: bool = False

    @property
    def sign(self) -> int:
        """Of disparities, from the given pair's to the matched one's and back."""
        return -1 if self.mirrors else 1

    def applied(self, image: Array) -> Array:
        return (image.swapaxes(0, 1) if self.transposes else image)[:, :: self.sign]

    def undone(self, image: Any) -> Any:
        if not any(self):
            return image
        image = np.asarray(image)[:, :: self.sign]
        return np.ascontiguousarray(image.swapaxes(0, 1) if self.transposes else image)

    def disparity(self, matched: Any) -> Any:
        return -self.undone(matched) if self.mirrors else self.undone(matched)

    def range(self, disparities: range) -> range:
        return range(-disparities[-1], 1 - disparities[0]) if self.mirrors and disparities else disparities


def _resampled(workspace: CpuWorkspace, image: Array, missing: Array, places: Array) -> tuple[Array, Array]:
    void = np.ascontiguousarray(missing).view(np.uint8)
    channels = np.moveaxis(np.atleast_3d(image), 2, 0)
    made = [remap(workspace, channel, void, places) for channel in channels]
    return made[0][0] if image.ndim == 2 else np.stack([channel for channel, _ in made], 2), made[0][1]


class Framing(NamedTuple):
    rig: Rig | None = None
    turn: Turn = Turn()
    offset: Offset | None = None
    notes: tuple[str, ...] = ()

    @property
    def keeps_grid(self) -> bool:
        """Whether a map's pixels are those of the left image as it was given."""
        return not (self.rig and self.rig.is_raw)

    @property
    def farthest_disparity(self) -> float:
        """Of the matched pair."""
        if self.rig is None:
            return -math.inf
        return 0 if self.rig.starts_at_zero else -self.turn.sign * self.rig.intrinsics.doffs

    def _changes(self, side: int) -> bool:
        return not self.keeps_grid or any(self.turn) or bool(side and self.offset)

    def image(self, workspace: CpuWorkspace, side: int, image: Array, void: Array) -> tuple[Array, Array]:
        """A view, grey or in colour, and where it has no data."""
        if not self._changes(side):
            return image, void
        if self.rig and self.rig.is_raw:
            image, void = _resampled(workspace, image, void, raw_places(self.rig.lenses[side], self.rig.size))
        image, void = self.turn.applied(image), self.turn.applied(void)
        if side and self.offset:
            image, void = _resampled(workspace, image, void, self.offset.places(*void.shape))
        return image, void

    def views(self, workspace: CpuWorkspace, given: Views) -> Views:
        """Those that change come to the host."""
        made = list(given)
        for side in filter(self._changes, (0, 1)):
            image, void = self.image(workspace, side, np.asarray(given[side]), np.asarray(given[2 + side]))
            made[side], made[2 + side] = grey_view(workspace, image, void != 0)
        return Views(*made)


def framing_for(rig: Rig | None, vertical: bool) -> Framing:
    if rig is None:
        return Framing(turn=Turn(vertical))
    intrinsics = rig.intrinsics
    return Framing(rig, Turn(intrinsics.vertical, intrinsics.baseline < 0))
