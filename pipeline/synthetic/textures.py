"""A bank of procedural textures that tile, each of mean 0 and deviation 1. Scenes mix, turn and stretch them."""

import functools

import cv2
import numpy as np
from numpy.random import Generator

from stereoline.kernels.cpu.raycast import TEXTURE_LEVELS, TEXTURE_SIDE
from stereoline.kernels.types import Array, Floats

_SHAPE = TEXTURE_SIDE, TEXTURE_SIDE
_EACH = 12


def _clouds(rng: Generator, slope: float | None = None) -> Array:
    frequency = np.hypot(np.fft.fftfreq(TEXTURE_SIDE)[:, None], np.fft.rfftfreq(TEXTURE_SIDE)) + 1 / TEXTURE_SIDE
    spectrum = np.fft.rfft2(rng.standard_normal(_SHAPE)) / frequency ** (slope or rng.uniform(0.4, 1.6))
    image = np.fft.irfft2(spectrum)
    return np.asarray((image - image.mean()) / image.std())


def _blotches(rng: Generator) -> Array:
    return np.tanh(rng.uniform(2, 12) * (_clouds(rng, rng.uniform(1.2, 2)) - rng.uniform(0, 1))) + 0.15 * _clouds(rng)


def _leaves(rng: Generator) -> Array:
    """Shapes of every size that cover each other: the statistics of photographs."""
    image, corners = np.zeros(_SHAPE, np.float32), int(rng.choice([3, 4, 4, 12]))
    count, is_upright = int(rng.choice([150, 500, 1500])), rng.random() < 0.5
    for radius in np.minimum(120 / np.sqrt(count) / np.sqrt(rng.random(count)), 50):
        angles = (np.arange(corners) + (0.5 if is_upright else rng.random())) * 2 * np.pi / corners
        outline = np.stack([np.cos(angles), np.sin(angles)], 1) * radius * rng.uniform(0.3, 1, 2)
        cv2.fillConvexPoly(image, (outline + rng.uniform(0, TEXTURE_SIDE, 2)).astype(np.int32), rng.standard_normal())
    return image + 0.1 * _clouds(rng)


def _marks(rng: Generator) -> Array:
    """A few strokes on a blank ground, like cracks, print or road markings."""
    image = np.zeros(_SHAPE, np.float32)
    for _ in range(rng.choice([4, 15, 100])):
        stroke = rng.uniform(0, TEXTURE_SIDE, 2) + np.cumsum(rng.normal(0, rng.choice([3, 30]), (3, 2)), axis=0)
        cv2.polylines(image, [stroke.astype(np.int32)], False, rng.choice([-1.0, 0.7]), int(rng.integers(1, 4)))
    return image + 0.03 * _clouds(rng)


def _lattice(rng: Generator) -> Array:
    """Stripes, tiles or bricks, which repeat exactly."""
    (y, x), (height, width) = np.indices(_SHAPE), rng.choice([8, 16, 32, 64], 2)
    x = x + (y // height % 2) * rng.choice([0, width // 2])
    joints = x % width < rng.uniform(0.1, 0.5) * width
    if rng.random() < 0.7:
        joints |= y % height < rng.uniform(0.1, 0.4) * height
    return np.asarray(joints * rng.choice([-1, 1]) + rng.choice([0.01, 0.05, 0.2]) * _clouds(rng))


_KINDS = (_clouds, _blotches, _leaves, _marks, _lattice)
CLOUDS, BLOTCHES, LEAVES, MARKS, LATTICES = (range(i * _EACH, (i + 1) * _EACH) for i in range(len(_KINDS)))


@functools.cache
def texture_bank() -> Floats:
    """As `World.textures`."""
    rng, bank = np.random.default_rng(0), np.zeros((len(_KINDS) * _EACH, TEXTURE_LEVELS, *_SHAPE), np.float32)
    for index, pyramid in enumerate(bank):
        image = _KINDS[index // _EACH](rng)
        image = ((image - image.mean()) / image.std()).clip(-4, 4)
        for level in pyramid:
            side = len(image)
            level[:side, :side] = image
            image = image.reshape(side // 2, 2, side // 2, 2).mean(axis=(1, 3))
    return bank
