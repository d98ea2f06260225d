"""Seeded inputs for tests."""

import numpy as np
from hypothesis import strategies

from stereoline.kernels.types import Views
from stereoline.tensors import on_host

# Sizes are drawn from the seed, since Hypothesis favours small numbers and vector boundaries lie at large ones.
generators = strategies.integers(0, 2**32).map(np.random.default_rng)


def random_shape(rng, height=150, width=200):
    return tuple(
        int(rng.choice([1, 2, rng.integers(1, 20), 64, *rng.integers(1, most, 4)])) for most in (height, width)
    )


def random_range(rng, most=24):
    first = int(rng.choice([0, *rng.integers(-30, 30, 4), rng.integers(-250, 250)]))
    return range(first, first + int(rng.choice([1, 2, 3, *rng.integers(1, most, 5)])))


def random_views(rng, shape, dtype=np.uint8):
    """Few grey levels make ties; a third of the pairs have holes."""
    images = rng.integers(0, rng.choice([2, 6, 256]), (2, *shape)).astype(dtype)
    voids = (rng.random((2, *shape)) < rng.choice([0, 0, 0.1])) * np.uint8(255)
    return Views(*images, *voids)


def plain_views(left, right):
    return Views(left, right, *np.zeros((2, *left.shape), np.uint8))


def assert_same_maps(actual, expected):
    for name in ("disparity", "confidence", "status", "right_disparity", "disparity_range", "notes"):
        np.testing.assert_array_equal(on_host(getattr(actual, name)), getattr(expected, name), name, strict=True)


def box_scene(height=96, width=160, background=4, foreground=14, seed=0):
    """A textured box before a textured wall: left, right, and the left view's disparities."""
    wall, box = np.random.default_rng(seed).integers(0, 256, (2, height, width), np.uint8)
    inside = np.zeros((height, width), bool)
    inside[height // 4 : 3 * height // 4, 3 * width // 8 : 3 * width // 4] = True
    covered = np.roll(inside, -foreground, axis=1)
    right = np.where(covered, np.roll(box, -foreground, axis=1), np.roll(wall, -background, axis=1))
    return np.where(inside, box, wall), right, np.where(inside, foreground, background).astype(np.float32)
