"""Augmented crops for MC-CNN. A crop holds hundreds of overlapping patches, which share their convolutions."""

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from stereoline.data.scenes import Scene
from stereoline.intensities import moments
from stereoline.kernels.types import Array, Floats
from stereoline.training.examples import Example, load_example

ROWS, COLUMNS, SEARCH = 12, 32, 16  # the right crop is wider by SEARCH on either side

_HELD_PIXELS = 1 << 28  # about 2.4 GB
_STEPS_PER_SCENE = 4
_MOST_MISALIGNMENT = 0.75
_EDGE = 3  # pixels of disparity
_EDGE_TRIES = 12


class Crops(NamedTuple):
    left: Floats  # N x ROWS x COLUMNS, and a margin
    right: Floats
    matches: Floats  # each left pixel's column in the right crop, or NaN


class _Source(NamedTuple):
    example: Example
    moments: tuple[tuple[float, float], ...]  # each view's mean and deviation


class Library:
    """The scenes that a step draws from: all that fit in memory, as a window that slides over the others."""

    def __init__(self, scenes: Sequence[Scene], disparities: range) -> None:
        def load(index: int) -> _Source:
            example = load_example(scenes[index], disparities)
            views = example.pair.views
            return _Source(example, tuple(map(moments, views[:2], views[2:])))

        self._count = len(scenes)
        self.held = min(max(_HELD_PIXELS // load(0).example.truth.size, 2), len(scenes))
        self.source = functools.lru_cache(self.held + self.held // 8)(load)

    def draw(self, step: int, rng: Generator) -> _Source:
        return self.source((step // _STEPS_PER_SCENE + int(rng.integers(self.held))) % self._count)


def _distortions(rng: Generator, strength: float) -> tuple[Array, Array]:
    """From offsets in each crop to offsets in its image: mostly alike, but the right one also slants and sags."""
    angle, scale, stretch, shear, slant, lean, sag = strength * rng.normal(0, (0.03, 0.15, 0.1, 0.15, 0.03, 0.08, 0.15))
    turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    upside_down = -1 if strength and rng.random() < 0.25 else 1
    left = turn @ [[math.exp(scale + stretch), shear, 0], [0, math.exp(scale) * upside_down, 0]]
    return left, left + np.array([[slant, lean, 0], [0, 0, sag]])


def _warped(image: Array, mapping: Array, columns: int, reach: int) -> Floats:
    """Around the crop's pixel (ROWS / 2, columns / 2). Only the part that it needs is converted to floats."""
    size, (x, y) = (columns + 2 * reach, ROWS + 2 * reach), mapping[:, 2]
    half = abs(mapping[:, :2]) @ size / 2 + 3
    corner = np.maximum(np.minimum((x, y), np.array(image.shape[::-1]) - 1) - half, 0).astype(int)
    part = image[corner[1] : max(int(y + half[1]), 0) + 1, corner[0] : max(int(x + half[0]), 0) + 1].astype(np.float32)
    start = mapping[:, 2] - corner - mapping[:, :2] @ (size[0] // 2, size[1] // 2)
    matrix, flags = np.column_stack([mapping[:, :2], start]), cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(part, matrix, size, flags=flags, borderMode=cv2.BORDER_REPLICATE), np.float32)


_OFFSETS = np.stack(
    [*np.meshgrid(np.arange(COLUMNS) - COLUMNS // 2, np.arange(ROWS) - ROWS // 2), np.ones((ROWS, COLUMNS))], 2
)


def _matches(example: Example, left: Array, right: Array) -> Floats:
    points = _OFFSETS @ left.T
    nearest = np.rint(points).astype(int)
    inside = nearest.clip(0, np.array(example.truth.shape[::-1]) - 1)
    at = inside[..., 1], inside[..., 0]
    points[..., 0] -= example.truth[at]
    found: Array = (points - right[:, 2]) @ np.linalg.inv(right[:, :2]).T
    usable = (
        example.visible[at]
        & (inside == nearest).all(2)
        & (np.abs(found[..., 1] - _OFFSETS[..., 1]) < _MOST_MISALIGNMENT)
    )
    usable &= abs(found[..., 0] + 0.5) < COLUMNS // 2 + SEARCH - 2
    return np.where(usable, found[..., 0] + COLUMNS // 2 + SEARCH, np.nan).astype(np.float32)


def _centre(example: Example, rng: Generator) -> tuple[int, int]:
    """Crops with an edge in depth are favoured: that is where a patch's cost goes wrong."""
    for _ in range(_EDGE_TRIES):
        y, x = example.draw_pixel(rng)
        around = example.truth[max(y - ROWS // 2, 0) : y + ROWS // 2, max(x - ROWS // 2, 0) : x + ROWS // 2]
        if (abs(around - example.truth[y, x]) > _EDGE).any():
            break
    return y, x


def _crop(source: _Source, reach: int, strength: float, rng: Generator) -> Crops:
    example, (left, right) = source.example, _distortions(rng, strength)
    y, x = _centre(example, rng)
    left[:, 2] += x, y
    right[:, 2] += x - round(float(example.truth[y, x])) + rng.integers(-4, 5), y
    contrast, brightness = strength * rng.normal(0, (0.3, 0.4))
    crops: list[Array] = []
    for image, (mean, deviation), mapping, columns in zip(
        example.pair.views[:2], source.moments, (left, right), (COLUMNS, COLUMNS + 2 * SEARCH), strict=True
    ):
        gain, offset = strength * rng.normal(0, (0.07, 0.12))
        crop = (_warped(image, mapping, columns, reach) - mean) / deviation
        crops.append(crop * math.exp(contrast + gain) + float(brightness + offset))
    return Crops(crops[0], crops[1], _matches(example, left, right))


def draw_crops(library: Library, step: int, count: int, reach: int, strength: float, rng: Generator) -> Crops:
    """`strength` scales the augmentation: rotation, scale, shear, brightness and contrast."""
    crops = [_crop(library.draw(step, rng), reach, strength, rng) for _ in range(count)]
    return Crops(*map(np.stack, zip(*crops, strict=True)))
