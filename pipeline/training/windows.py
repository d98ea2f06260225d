"""Crops for SWNet: a window of each view, and a band of disparities between them."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from stereoline.intensities import standardised_channels
from stereoline.kernels.types import Array, Floats
from stereoline.training.examples import Example
from stereoline.training.patches import lightings


class Window(NamedTuple):
    left: Floats  # H x W x C
    right: Floats  # it may be wider
    labels: Floats  # H x W, not rounded; NaN where the truth is unknown or outside the range


class Frame(NamedTuple):
    """What the windows of a batch share."""

    height: int
    width: int
    disparities: range  # between the windows; the right one is wider if they start below 0


def _cut(image: Array, mapping: Array, size: tuple[int, int], interpolation: int, outside: float) -> Floats:
    """`mapping` leads from the window to the image."""
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(image, mapping, size, flags=flags, borderValue=(outside,) * 4), np.float32)


def _views(example: Example, channels: int, mappings: list[Array], sizes: list[tuple[int, int]]) -> list[Floats]:
    images, voids = example.pair.images(channels > 1), example.pair.views[2:]
    whole = (np.stack(standardised_channels(*view, channels), 2) for view in zip(images, voids, strict=True))
    parts = (_cut(*view, cv2.INTER_CUBIC, 0) for view in zip(whole, mappings, sizes, strict=True))
    return list(map(np.atleast_3d, parts))


def _within(labels: Floats, count: int) -> Floats:
    return np.where((labels >= 0) & (labels < count), labels, np.float32(np.nan))


def span_start(rng: Generator, extent: float, length: int) -> float:
    """Of a span inside the image, or around it."""
    return float(rng.uniform(min(length - extent, 0), max(length - extent, 0)))


def same_window(example: Example, frame: Frame, channels: int, rng: Generator) -> Window:
    """The paper's: one window for both views, and no change to them."""
    size, (height, width) = (frame.width, frame.height), example.truth.shape
    x, y = round(span_start(rng, frame.width, width)), round(span_start(rng, frame.height, height))
    mapping = np.array([[1.0, 0, x], [0, 1, y]])
    left, right = _views(example, channels, [mapping] * 2, [size] * 2)
    truth = _cut(example.truth, mapping, size, cv2.INTER_NEAREST, np.nan)
    return Window(left, right, _within(truth - frame.disparities[0], len(frame.disparities)))


def varied_window(example: Example, frame: Frame, channels: int, strength: float, rng: Generator) -> Window:
    """The right window is moved so that the truth lies somewhere in the band. `strength` scales all other changes."""
    scale, stretch, lean, sag = strength * rng.normal(0, (0.2, 0.1, 0.07, 0.15))
    across, down, (height, width) = math.exp(scale + stretch), math.exp(scale), example.truth.shape
    x, y = span_start(rng, across * frame.width, width), span_start(rng, down * frame.height, height)
    if strength and rng.random() < 0.2:  # upside down
        y, down = y + down * (frame.height - 1), -down
    mapping, size = np.array([[across, 0, x], [0, down, y]]), (frame.width, frame.height)
    truth = _cut(example.truth, mapping, size, cv2.INTER_NEAREST, np.nan)
    truth = ((truth + lean * np.arange(frame.height)[:, None]) / across).astype(np.float32)

    count, margin = len(frame.disparities), -frame.disparities[0]
    known = truth[np.isfinite(truth)]
    least, most = np.quantile(known, (0.02, 0.98)) if known.size else (0, 0)
    lowest = least - span_start(rng, most - least, count - 1)
    moved = mapping + np.array([[0, lean, -across * (lowest + margin)], [0, 0, sag]])
    views = _views(example, channels, [mapping, moved], [size, (frame.width + margin, frame.height)])

    noise = strength * 0.03 * rng.random() ** 2
    for view, (gain, offset) in zip(views, lightings(strength, rng), strict=True):
        view[:] = view * gain + offset + noise * rng.standard_normal(view.shape, np.float32)
    return Window(views[0], views[1], _within(truth - np.float32(lowest), count))
