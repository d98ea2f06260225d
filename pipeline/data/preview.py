"""Maps and images as pictures."""

import numpy as np

from stereoline.kernels.types import Array, Bytes, Floats


def usual_span(values: Floats) -> tuple[float, float]:
    """Of all but a few strays."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, [0.5, 99.5]) if known.size else (0, 1)
    return float(low), float(high)


def as_bytes(image: Array) -> Bytes:
    """An image of floats is stretched over its range, and black where it has no data."""
    if image.dtype == np.uint8:
        return image
    low, high = usual_span(image)
    return np.asarray(np.nan_to_num((image - low) * (255 / (high - low or 1))).clip(0, 255), np.uint8)


def preview(disparity: Floats, span: tuple[float, float] | None = None) -> Bytes:
    """RGB, from blue (low, or far) to red (high, or near); black where there is no value."""
    import cv2

    known = ~np.isnan(disparity)
    low, high = span or usual_span(disparity)
    levels = (np.nan_to_num(disparity) - np.float32(low)) * np.float32(235 / max(high - low, 1e-30 if span else 1)) + 10
    colours = cv2.applyColorMap(levels.clip(10, 245).astype(np.uint8), cv2.COLORMAP_TURBO)[..., ::-1]
    return np.asarray(colours * known[..., None], np.uint8)
