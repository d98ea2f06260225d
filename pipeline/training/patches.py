"""Augmented crops for MC-CNN. A crop holds hundreds of overlapping patches, which share their convolutions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from stereoline.data.scenes import Scene
from stereoline.intensities import moments
from stereoline.kernels.types import Array, Floats
from stereoline.training.examples import Example
from stereoline.training.library import Library

ROWS, COLUMNS, SEARCH = 12, 32, 16  # the right crop is wider by SEARCH on either side

_MOST_MISALIGNMENT = 0.75


class Crops(NamedTuple):
    left: Floats  # N x ROWS x COLUMNS, and a margin
    right: Floats
    matches: Floats  # each left pixel's column in the right crop, or NaN


class _Source(NamedTuple):
    example: Example
    moments: tuple[tuple[float, float], ...]  # each view's mean and deviation


def patch_library(scenes: Sequence[Scene], disparities: range) -> Library[_Source]:
    def prepare(example: Example) -> _Source:
        views = example.pair.views
        return _Source(example, tuple(map(moments, views[:2], views[2:], strict=True)))

    return Library(scenes, disparities, prepare)


def lightings(strength: float, rng: Generator) -> list[tuple[float, float]]:
    """A gain and an offset for each standardised view: mostly alike."""
    contrast, brightness = strength * rng.normal(0, (0.3, 0.4))
    own = (strength * rng.normal(0, (0.07, 0.12)) for _ in range(2))
    return [(math.exp(contrast + gain), float(brightness + offset)) for gain, offset in own]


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


def _crop(source: _Source, reach: int, strength: float, rng: Generator) -> Crops:
    example, (left, right) = source.example, _distortions(rng, strength)
    y, x = example.draw_near_edge(rng, ROWS // 2)
    left[:, 2] += x, y
    right[:, 2] += x - round(float(example.truth[y, x])) + rng.integers(-4, 5), y
    crops: list[Array] = []
    widths, images = (COLUMNS, COLUMNS + 2 * SEARCH), example.pair.views[:2]
    for image, (mean, deviation), mapping, columns, (gain, offset) in zip(
        images, source.moments, (left, right), widths, lightings(strength, rng), strict=True
    ):
        crops.append((_warped(image, mapping, columns, reach) - mean) / deviation * gain + offset)
    return Crops(crops[0], crops[1], _matches(example, left, right))


def draw_crops(library: Library[_Source], step: int, count: int, reach: int, strength: float, rng: Generator) -> Crops:
    """`strength` scales the augmentation: rotation, scale, shear, brightness and contrast."""
    crops = [_crop(library.draw(step, rng), reach, strength, rng) for _ in range(count)]
    return Crops(*map(np.stack, zip(*crops, strict=True)))
