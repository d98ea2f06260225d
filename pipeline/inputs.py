"""From what users pass to the grey views that stages work on."""

import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from stereoline.data.images import MAX_PIXELS, read_image
from stereoline.errors import StereolineError, unknown
from stereoline.kernels.cpu.images import grey_view, mirrored
from stereoline.kernels.types import Array, Views
from stereoline.kernels.workspace import Workspace
from stereoline.tensors import beside, converted, is_bytes, is_on_card, on_host

type Image = ArrayLike | str | os.PathLike[str]

SPLITS = ("top-bottom", "side-by-side")  # by axis


class Picture(NamedTuple):
    """One view, checked. Its arrays are NumPy's, or tensors on a card."""

    pixels: Any  # uint8 or float32; H x W, or H x W x RGB
    missing: Any  # H x W, true where there is no data; or None

    def on_host(self) -> Picture:
        return Picture(*map(on_host, self))


def _pixels(image: Any, role: str) -> Any:
    """H x W, or H x W x RGB."""
    if is_on_card(image):
        pixels, is_real = image.detach(), not image.is_complex()
    else:
        pixels = read_image(Path(image)) if isinstance(image, str | os.PathLike) else np.asanyarray(image)
        is_real = pixels.dtype.kind in "buif"
    shape = tuple(pixels.shape)
    if not is_real:
        raise StereolineError(f"the {role} holds {pixels.dtype} values; give an array of numbers, or a path")
    if 0 in shape or not (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)):
        raise StereolineError(f"the {role} has the shape {shape}; give H x W, H x W x 3 (RGB) or H x W x 4")
    if shape[0] * shape[1] > MAX_PIXELS:
        raise StereolineError(f"the {role} is {_size(pixels)}, over the limit of 2^30 pixels; crop it or scale it down")
    if len(shape) == 2:
        return pixels
    return pixels[..., :3] if shape[2] >= 3 else pixels[..., 0]


def _size(pixels: Any) -> str:
    return f"{pixels.shape[1]} x {pixels.shape[0]}"


def _every_channel(flags: Any) -> Any:
    return flags if flags.ndim == 2 else flags.all(2)


def _picture(pixels: Any, mask: Image | None, side: str, dtype: type) -> Picture:
    missing = _every_channel(np.ma.getmaskarray(pixels)) if isinstance(pixels, np.ma.MaskedArray) else None
    if mask is not None:
        keep = _pixels(mask, f"{side} mask")
        if keep.shape[:2] != pixels.shape[:2]:
            raise StereolineError(
                f"the {side} mask is {_size(keep)} and its image {_size(pixels)}; make them the same size"
            )
        keep = keep if is_on_card(keep) else np.ma.filled(keep, 0)
        masked = _every_channel((keep == 0) | (keep != keep))
        masked = beside(pixels, masked) if is_on_card(pixels) else on_host(masked)
        missing = masked if missing is None else missing | masked
    return Picture(converted(pixels, dtype), missing)


def _halves(pixels: Any, split: str) -> tuple[Any, Any]:
    if split not in SPLITS:
        raise unknown("split", split, SPLITS)
    half, odd = divmod(pixels.shape[SPLITS.index(split)], 2)
    if odd:
        raise StereolineError(f"an image of {_size(pixels)} alone is no pair of two {split} halves; give both views")
    return (pixels[:, :half], pixels[:, half:]) if SPLITS.index(split) else (pixels[:half], pixels[half:])


def read_pair(
    left: Image,
    right: Image | None,
    left_mask: Image | None = None,
    right_mask: Image | None = None,
    split: str | None = None,
) -> tuple[Picture, Picture]:
    """A pixel has no data where its mask is 0, or its value is not finite. Without `right`, `left` holds both views."""
    if right is None:
        pair = _halves(_pixels(left, "image"), split or SPLITS[1])
    elif split:
        raise StereolineError("a split is for one image that holds both views; drop it, or the second image")
    else:
        pair = _pixels(left, "left image"), _pixels(right, "right image")
    if pair[0].shape[:2] != pair[1].shape[:2]:
        raise StereolineError(
            f"the left image is {_size(pair[0])} and the right one {_size(pair[1])}; give a pair of one size"
        )
    places = [f"cuda:{pixels.get_device()}" if is_on_card(pixels) else "the CPU" for pixels in pair]
    if places[0] != places[1]:
        raise StereolineError(f"the left image is on {places[0]} and the right one on {places[1]}; put both on one")
    dtype = np.uint8 if all(is_bytes(pixels) for pixels in pair) else np.float32
    return _picture(pair[0], left_mask, "left", dtype), _picture(pair[1], right_mask, "right", dtype)


def grey_views(workspace: Workspace, left: Picture, right: Picture) -> Views:
    left_grey, left_void = workspace.scoped("left input ").run(grey_view, *left)
    right_grey, right_void = workspace.scoped("right input ").run(grey_view, *right)
    return Views(left_grey, right_grey, left_void, right_void)


def colours_of(left: Picture, right: Picture, views: Views) -> tuple[Array, Array] | None:
    """On the host, if both views have colour. Where there is no data, all channels hold the filled-in grey."""
    if left.pixels.ndim != 3 or right.pixels.ndim != 3:
        return None

    def filled(picture: Picture, grey: Any, void: Any) -> Array:
        return np.ascontiguousarray(
            np.where(np.asarray(void)[..., None], np.asarray(grey)[..., None], on_host(picture.pixels))
        )

    return filled(left, views.left, views.left_void), filled(right, views.right, views.right_void)


def seen_from_the_right(workspace: Workspace, views: Views) -> Views:
    """The pair swapped and mirrored: its left map, mirrored back, is the original's right map."""
    swapped = views.right, views.left, views.right_void, views.left_void
    return Views(*(workspace.scoped(f"view {index} ").run(mirrored, view) for index, view in enumerate(swapped)))
