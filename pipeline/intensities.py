"""Grey images on a common scale, whatever their bit depth and offset. Pixels without data do not count."""

import math

import numpy as np

from stereoline.kernels.types import Array, Bytes, Floats

_SAMPLE = 1 << 15
_STRAY = 64  # times the span of the middle three fifths


def _known(image: Array, void: Bytes) -> Array:
    return image[void == 0] if void.any() and not void.all() else image


def moments(image: Array, void: Bytes) -> tuple[float, float]:
    """The mean, and the deviation; or 1, if there is none."""
    known = _known(image, void)
    return float(known.mean(dtype=np.float64)), float(known.std(dtype=np.float64)) or 1.0


def robust_moments(image: Array, void: Bytes) -> tuple[float, float]:
    """Of a sample, and unmoved by hot pixels, or by a value that stands for no data without saying so."""
    step = math.isqrt(image.size // _SAMPLE) | 1
    sample = np.sort(_known(image[::step, ::step], void[::step, ::step]).astype(np.float32), None).astype(np.float64)
    least, low, high, most = sample[(np.array([0.005, 0.2, 0.8, 0.995]) * sample.size).astype(int)]
    reach = _STRAY * (high - low) or math.inf
    usual = sample[(sample >= low - reach) & (sample <= high + reach)].clip(least, most)
    return float(usual.mean()), float(usual.std() or sample.std()) or 1.0


def _scaled(image: Array, offset: float, spread: float) -> Floats:
    moved = image - np.float64(offset)
    scaled: Floats = np.divide(moved, spread, out=moved).astype(np.float32)
    return scaled


def standardised(image: Array, void: Bytes) -> Floats:
    """To mean 0 and deviation 1."""
    return _scaled(image, *moments(image, void))


def standardised_channels(image: Array, void: Bytes, count: int) -> list[Floats]:
    """Each on its own scale. A grey image is repeated."""
    if image.ndim == 3:
        return [standardised(image[..., channel], void) for channel in range(count)]
    return [standardised(image, void)] * count


def in_unit_range(image: Array, void: Bytes) -> Floats:
    known = _known(image, void)
    return _scaled(image, float(known.min()), float(known.max()) - float(known.min()) or 1.0)
