"""A pair with its truth, wherever it comes from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stereoline.data.maps import read_disparity
from stereoline.kernels.types import Floats

KITTI_2012, KITTI_2015 = "KITTI 2012", "KITTI 2015"
MIDDLEBURY_CLASSIC, MIDDLEBURY_2014 = "Middlebury 2001-2006", "Middlebury 2014"
ETH3D, SCENE_FLOW = "ETH3D", "Scene Flow"
PLAIN, SYNTHETIC = "Plain folder", "Synthetic"

ALL, VISIBLE = "all", "non-occluded"

# For each region of the image, its true disparities, with NaN elsewhere.
Truth = dict[str, Floats]


@dataclass(frozen=True)
class Scene:
    dataset: str
    path: Path  # identifies the scene: its folder, or its left image without the suffix
    left: Path | Callable[[], Any]  # a file, or what makes the image
    right: Path | Callable[[], Any]
    truth: Callable[[], Truth]
    disparity_range: tuple[int, int] | None = None  # where the set states one

    def pair(self) -> list[Any]:
        """As `match` takes it."""
        return [view if isinstance(view, Path) else view() for view in (self.left, self.right)]


def whole_truth(path: Path) -> Truth:
    return {ALL: read_disparity(path)}
