"""The rectified cameras, and the way from disparities to depths and points."""

import json
import math
from typing import NamedTuple

import numpy as np

from stereoline.kernels.types import Floats

FORMAT_VERSION = 1
METRES, NO_UNIT = "m", "the calibration's"


class Intrinsics(NamedTuple):
    """Of the rectified left view. Depth is focal x baseline / (disparity + doffs).

    Attributes:
        baseline: how far the second camera lies to the right, or below if `vertical`; negative for swapped views.
        doffs: the second view's principal point less the first's, along the baseline.
        unit: "m", or None if the calibration states none. Lengths are then in its own.
        rotation: from the raw left camera's frame to the rectified one's, row by row.
    """

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    baseline: float
    doffs: float
    vertical: bool
    unit: str | None
    rotation: tuple[float, ...]

    @property
    def focal(self) -> float:
        """Along the baseline."""
        return self.fy if self.vertical else self.fx

    def disparity_at(self, depth: float) -> float:
        return self.focal * self.baseline / depth - self.doffs

    def depth(self, disparity: Floats) -> Floats:
        """NaN at infinity and behind the camera."""
        with np.errstate(divide="ignore", over="ignore"):
            depth: Floats = np.float32(self.focal * self.baseline) / (disparity + np.float32(self.doffs))
        depth[(depth <= 0) | (depth == math.inf)] = np.nan
        return depth

    def points(self, depth: Floats) -> Floats:
        """H x W x (x right, y down, z ahead)."""
        across = ((np.arange(self.width) - self.cx) / self.fx).astype(np.float32)
        down = ((np.arange(self.height) - self.cy) / self.fy).astype(np.float32)
        return np.stack([depth * across, depth * down[:, None], depth], 2)

    def encode(self) -> bytes:
        """JSON, which is also a calibration for the rectified images."""
        first = np.array([[self.fx, 0, self.cx, 0], [0, self.fy, self.cy, 0], [0, 0, 1, 0]])
        second = first.copy()
        second[int(self.vertical), 2:] += self.doffs, -self.focal * self.baseline
        record = {"format": FORMAT_VERSION, **self._asdict(), "unit": self.unit or NO_UNIT}
        return json.dumps(record | {"P1": first.tolist(), "P2": second.tolist()}, indent=1).encode() + b"\n"
