"""A random world as an imperfect stereo camera sees it."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from stereoline.errors import StereolineError
from stereoline.kernels.cpu.raycast import Camera, render
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array, Bytes, Floats
from stereoline.synthetic.worlds import log_uniform, random_world

SHAPE, LARGEST_DISPARITY = (320, 640), 95

_PREVIEW_SCALE = 4


class SyntheticPair(NamedTuple):
    """Grey images, and for each view the exact disparity, and where the other view does not show the pixel."""

    left: Bytes
    right: Bytes
    disparity: Floats  # x_right = x_left - d
    right_disparity: Floats  # x_left = x_right + d
    occluded: Array
    right_occluded: Array


def _develop(rng: Generator, radiances: list[Floats]) -> list[Bytes]:
    """The two sensors are alike, but not the same."""
    bright, brightest = np.quantile(radiances[0][::4, ::4], [0.8, 0.92])
    exposure = min(log_uniform(rng, 0.5, 1.8) / brightest, 0.85 / bright)  # as a camera's would, it saves most pixels
    blur, gamma, noise = rng.uniform(0.3, 0.9), rng.uniform(0.45, 0.85), log_uniform(rng, 0.4, 3.5)
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in radiances[0].shape)
    falloff, mismatch, images = rng.uniform(0, 0.2), rng.choice([0.02, 0.06, 0.2]), []
    for radiance in radiances:
        gain, spread, curve = np.exp(rng.normal(0, (mismatch, 0.12, mismatch / 4))).tolist()
        light = cv2.GaussianBlur(radiance, (7, 7), blur * spread) * (1 - falloff * (x**2 + y[:, None] ** 2))
        level = (light * float(exposure * gain)) ** (gamma * curve)
        grain = cv2.GaussianBlur(rng.standard_normal(level.shape, np.float32), (3, 3), blur * 0.6)
        images.append(np.rint(255 * level + grain * float(noise) * np.sqrt(0.4 + level)).clip(0, 255).astype(np.uint8))
    return images


def synthetic_pair(
    seed: int, *, shape: tuple[int, int] = SHAPE, largest_disparity: float = LARGEST_DISPARITY, aligned: bool = False
) -> SyntheticPair:
    """The scene of that seed, H x W, with disparities from 0 to `largest_disparity` at most.

    Unless it is `aligned`, the right view is off vertically by a fraction of a pixel, as real ones are.

    Example:
        >>> from stereoline.synthetic import synthetic_pair
        >>> synthetic_pair(7).disparity.shape
        (320, 640)
    """
    if not (len(shape) == 2 and all(1 <= side <= 1 << 13 for side in shape) and 0 < largest_disparity <= 1 << 14):
        raise StereolineError(
            f"a scene cannot have the shape {shape} and disparities up to {largest_disparity}; "
            "give two sides from 1 to 8192, and a disparity above 0 and up to 16384"
        )
    rng, workspace = np.random.default_rng(seed), CpuWorkspace()
    focal = max(shape) * rng.uniform(0.6, 1.3)
    world = random_world(rng, focal, shape)
    offset, roll = rng.normal(0, rng.choice([0.05, 0.15, 0.3]), 2) * (not aligned)

    def views(baseline: float, scale: int) -> list[tuple[Floats, Floats, Array]]:
        left, right = Camera(0.0, focal / scale, (0.0, 0.0)), Camera(baseline, focal / scale, (offset, roll / shape[1]))
        size = -(-shape[0] // scale), -(-shape[1] // scale)
        return [render(workspace, world, *cameras, size) for cameras in ((left, right), (right, left))]

    baseline, reach = 0.01, largest_disparity * rng.uniform(0.35, 0.9)
    baseline *= reach / float(views(baseline, _PREVIEW_SCALE)[0][1].max() * _PREVIEW_SCALE)
    while True:  # the preview can miss the nearest point
        radiances, disparities, occlusions = zip(*views(baseline, 1), strict=True)
        if (largest := float(np.max(disparities))) <= largest_disparity:
            left, right = _develop(rng, list(radiances))
            return SyntheticPair(left, right, *disparities, *occlusions)
        baseline *= max(reach / largest, 0.5)
