"""Crops for SurfaceNet, made harder to match: it learns only from the mistakes that it is shown."""

import math

import cv2
import numpy as np
from numpy.random import Generator

from stereoline.intensities import in_unit_range
from stereoline.kernels.types import Array, Floats, Views
from stereoline.stages.method import Pair
from stereoline.training.examples import Example
from stereoline.training.windows import span_start, warped

_SAME_SURFACE = 4  # pixels of disparity


def _moved_left(image: Floats, pixels: float) -> Floats:
    return warped(image, np.array([[1, 0, pixels], [0, 1, 0.0]]), image.shape, cv2.INTER_LINEAR)


def _add_reflection(left: Floats, right: Floats, truth: Floats, rng: Generator) -> None:
    """A patch of one surface shows something further away, or nothing, as glass and paint do."""
    y, x = map(int, rng.integers(truth.shape))
    if math.isnan(disparity := float(truth[y, x])):
        return
    outline, radii = np.zeros_like(left), (int(rng.uniform(6, 50)), int(rng.uniform(4, 25)))
    cv2.ellipse(outline, (x, y), radii, rng.normal(0, 25), 0, 360, (1,), -1)
    outline[abs(truth - disparity) > _SAME_SURFACE] = 0
    cover = np.asarray(cv2.GaussianBlur(outline, (0, 0), rng.uniform(0.5, 3)), np.float32) * rng.uniform(0.5, 1)
    mirrored = np.roll(left[::-1], tuple(rng.integers(truth.shape)), (0, 1))
    mirrored = (mirrored - mirrored.mean()) * rng.uniform(0, 0.7) + left[y, x] * rng.uniform(0.3, 1.4)
    left += cover * (mirrored - left)
    right += _moved_left(cover, disparity) * (_moved_left(mirrored, disparity - rng.uniform(2, 25)) - right)


def _developed(views: list[Floats], strength: float, rng: Generator) -> list[Array]:
    exposure, noise = strength * rng.normal(-0.15, 0.45), strength * math.exp(rng.uniform(-1.5, 1))
    blur, images = rng.uniform(0.3, 1.3) * (rng.random() < 0.3 * strength), []
    for view in views:
        light = cv2.GaussianBlur(view, (0, 0), blur * rng.uniform(0.85, 1.15)) if blur else view
        level = np.asarray(light, np.float32) * math.exp(exposure + strength * rng.normal(0, 0.05))
        images.append(
            np.rint(level + noise * rng.standard_normal(view.shape, np.float32)).clip(0, 255).astype(np.uint8)
        )
    return images


def hard_crop(example: Example, size: tuple[int, int], strength: float, rng: Generator) -> Example:
    """Scaled, slanted, misaligned and noisy by `strength`. The right view moves to start the range at 0."""
    (height, width), views = example.truth.shape, example.pair.views
    shape = min(size[0], height), min(size[1], width)
    scale, stretch, lean, sag = strength * rng.normal(0, (0.2, 0.1, 0.05, 0.3))
    across, down = min(math.exp(scale + stretch), width / shape[1]), min(math.exp(scale), height / shape[0])
    x, y = math.floor(span_start(rng, across * shape[1], width)), math.floor(span_start(rng, down * shape[0], height))
    mapping = np.array([[across, 0, x], [0, down, y]])
    if rng.random() < 0.1 * strength:  # upside down
        mapping[1] = 0, -down, y + down * (shape[0] - 1)
    nearest, smooth = (warped(example.truth, mapping, shape, way) for way in (cv2.INTER_NEAREST, cv2.INTER_LINEAR))
    truth = (np.where(abs(nearest - smooth) < 0.3, smooth, nearest) + lean * np.arange(shape[0])[:, None]) / across
    visible = (warped(example.visible, mapping, shape) > 0) & np.isfinite(truth)
    least, most = np.quantile(truth[visible], (0.001, 0.999)) if visible.any() else (0, 0)
    lowest = least - rng.uniform(0, 12)
    truth, count = (truth - lowest).astype(np.float32), int(most - lowest + rng.uniform(4, 50))

    mappings, images, voids = (mapping, mapping + np.array([[0, lean, -across * lowest], [0, 0, sag]])), [], []
    for view, void, own in zip(views[:2], views[2:], mappings, strict=True):
        levels = view if view.dtype == np.uint8 else 255 * in_unit_range(view, void)
        images.append(warped(levels, own, shape, cv2.INTER_CUBIC))
        voids.append(warped(void, own, shape).astype(np.uint8))
    for _ in range(rng.binomial(6, strength / 4)):
        _add_reflection(images[0], images[1], truth, rng)
    # The confidence must also learn what it looks like when the truth is not on offer.
    if (mishap := rng.random()) < 0.02 * strength:
        images[1], truth = np.flip(images[1]) * np.float32(rng.random() < 0.7), truth + 2 * count
    elif mishap < 0.07 * strength:
        count = max(int((most - lowest) * rng.uniform(0.4, 1)), 2)
    else:
        visible &= np.arange(shape[1]) >= truth
    pair = Pair(Views(*_developed(images, strength, rng), *voids), range(count))
    return Example.of(pair, truth, visible)
