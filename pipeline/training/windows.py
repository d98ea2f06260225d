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


def warped(
    image: Array,
    mapping: Array,
    shape: tuple[int, ...],
    interpolation: int = cv2.INTER_NEAREST,
    outside: float | None = None,
) -> Floats:
    """`mapping` leads from the result to the image. Without a value for `outside`, the border goes on."""
    flags, border = (
        interpolation | cv2.WARP_INVERSE_MAP,
        cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT,
    )
    source, value = np.asarray(image, np.float32), (outside or 0,) * 4
    return np.asarray(cv2.warpAffine(source, mapping, shape[::-1], flags=flags, borderMode=border, borderValue=value))


def _views(example: Example, channels: int, mappings: list[Array], shapes: list[tuple[int, int]]) -> list[Floats]:
    images, voids = example.pair.images(channels > 1), example.pair.views[2:]
    whole = (np.stack(standardised_channels(*view, channels), 2) for view in zip(images, voids, strict=True))
    parts = (warped(*view, cv2.INTER_CUBIC, 0) for view in zip(whole, mappings, shapes, strict=True))
    return list(map(np.atleast_3d, parts))


def _within(labels: Floats, count: int) -> Floats:
    return np.where((labels >= 0) & (labels < count), labels, np.float32(np.nan))


def span_start(rng: Generator, extent: float, length: int) -> float:
    """Of a span inside the image, or around it."""
    return float(rng.uniform(min(length - extent, 0), max(length - extent, 0)))


def same_window(example: Example, frame: Frame, channels: int, rng: Generator) -> Window:
    """The paper's: one window for both views, and no change to them."""
    shape, (height, width) = (frame.height, frame.width), example.truth.shape
    x, y = round(span_start(rng, frame.width, width)), round(span_start(rng, frame.height, height))
    mapping = np.array([[1.0, 0, x], [0, 1, y]])
    left, right = _views(example, channels, [mapping] * 2, [shape] * 2)
    truth = warped(example.truth, mapping, shape, outside=np.nan)
    return Window(left, right, _within(truth - frame.disparities[0], len(frame.disparities)))


def varied_window(example: Example, frame: Frame, channels: int, strength: float, rng: Generator) -> Window:
    """The right window is moved so that the truth lies somewhere in the band. `strength` scales all other changes."""
    scale, stretch, lean, sag = strength * rng.normal(0, (0.2, 0.1, 0.07, 0.15))
    across, down, (height, width) = math.exp(scale + stretch), math.exp(scale), example.truth.shape
    x, y = span_start(rng, across * frame.width, width), span_start(rng, down * frame.height, height)
    if strength and rng.random() < 0.2:  # upside down
        y, down = y + down * (frame.height - 1), -down
    mapping, shape = np.array([[across, 0, x], [0, down, y]]), (frame.height, frame.width)
    truth = warped(example.truth, mapping, shape, outside=np.nan)
    truth = ((truth + lean * np.arange(frame.height)[:, None]) / across).astype(np.float32)

    count, margin = len(frame.disparities), -frame.disparities[0]
    known = truth[np.isfinite(truth)]
    least, most = np.quantile(known, (0.02, 0.98)) if known.size else (0, 0)
    lowest = least - span_start(rng, most - least, count - 1)
    moved = mapping + np.array([[0, lean, -across * (lowest + margin)], [0, 0, sag]])
    views = _views(example, channels, [mapping, moved], [shape, (frame.height, frame.width + margin)])

    noise = strength * 0.03 * rng.random() ** 2
    for view, (gain, offset) in zip(views, lightings(strength, rng), strict=True):
        view[:] = view * gain + offset + noise * rng.standard_normal(view.shape, np.float32)
    return Window(views[0], views[1], _within(truth - np.float32(lowest), count))
