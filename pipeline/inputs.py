"""From what users pass to the grey views that stages work on."""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from stereoline.data.images import MAX_PIXELS, read_image
from stereoline.errors import StereolineError
from stereoline.kernels.cpu.images import grey_of
from stereoline.kernels.types import Array, Bytes, Views

Image: TypeAlias = ArrayLike | str | os.PathLike[str]


def _pixels(image: Image, role: str) -> Array:
    """H x W, or H x W x RGB."""
    pixels = read_image(Path(image)) if isinstance(image, str | os.PathLike) else np.asanyarray(image)
    if pixels.dtype.kind not in "buif":
        raise StereolineError(f"the {role} holds {pixels.dtype} values; give an array of numbers, or a path")
    if not pixels.size or not (pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)):
        raise StereolineError(f"the {role} has the shape {pixels.shape}; give H x W, H x W x 3 (RGB) or H x W x 4")
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise StereolineError(f"the {role} is {_size(pixels)}, over the limit of 2^30 pixels; crop it or scale it down")
    if pixels.ndim == 2:
        return pixels
    return pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0]


def _size(pixels: Array) -> str:
    return f"{pixels.shape[1]} x {pixels.shape[0]}"


def _any_channel(flags: Array) -> Array:
    return flags if flags.ndim == 2 else np.asarray(flags.any(axis=2))


def _nearest_data(grey: Array, missing: Array) -> Array:
    """Continue the image into its holes as over its border, so that a hole's outline is no feature to match."""
    import cv2

    if missing.all():
        return np.zeros_like(grey)
    _, labels = cv2.distanceTransformWithLabels(
        missing.astype(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest = np.asarray(labels, np.int32)
    values = np.zeros(nearest.max() + 1, grey.dtype)
    values[nearest[~missing]] = grey[~missing]
    return np.asarray(values[nearest])


def _view(pixels: Array, mask: Image | None, side: str, dtype: type) -> tuple[Array, Bytes]:
    with np.errstate(over="ignore"):
        grey: Array = np.asarray(pixels, dtype)
    grey = grey_of(grey) if grey.ndim == 3 else np.require(grey, requirements=["C", "A", "W"])
    missing = ~np.isfinite(grey) if dtype is np.float32 else np.zeros(grey.shape, bool)
    if isinstance(pixels, np.ma.MaskedArray):
        missing |= ~_any_channel(~np.ma.getmaskarray(pixels))
    if mask is not None:
        keep = _pixels(mask, f"{side} mask")
        if keep.shape[:2] != grey.shape:
            raise StereolineError(
                f"the {side} mask is {_size(keep)} and its image {_size(grey)}; make them the same size"
            )
        missing |= ~_any_channel(np.nan_to_num(np.ma.filled(keep, 0)) != 0)
    if not missing.any():
        return grey, missing.view(np.uint8)
    return _nearest_data(grey, missing), missing * np.uint8(255)


def load_views(left: Image, right: Image, left_mask: Image | None = None, right_mask: Image | None = None) -> Views:
    """A pixel has no data where its mask is 0, or its value is not finite."""
    pair = _pixels(left, "left image"), _pixels(right, "right image")
    if pair[0].shape[:2] != pair[1].shape[:2]:
        raise StereolineError(
            f"the left image is {_size(pair[0])} and the right one {_size(pair[1])}; give a rectified pair of one size"
        )
    dtype = np.uint8 if all(pixels.dtype == np.uint8 for pixels in pair) else np.float32
    left_grey, left_void = _view(pair[0], left_mask, "left", dtype)
    right_grey, right_void = _view(pair[1], right_mask, "right", dtype)
    return Views(left_grey, right_grey, left_void, right_void)


def seen_from_the_right(views: Views) -> Views:
    """The pair swapped and mirrored: its left map, mirrored back, is the original's right map."""
    return Views(*(view[:, ::-1].copy() for view in (views.right, views.left, views.right_void, views.left_void)))
