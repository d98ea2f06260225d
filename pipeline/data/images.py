"""Reading image files."""

from pathlib import Path

import numpy as np

from stereoline.errors import StereolineError
from stereoline.kernels.types import Array


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise StereolineError(f"cannot read {str(path)!r}: {error.strerror}; check the path") from None


def read_image(path: Path) -> Array:
    """The pixels at their own bit depth, H x W or H x W x RGB, turned upright. Alpha is dropped."""
    import cv2

    # Decoding from memory, since OpenCV's own reader fails on non-ASCII paths in Windows.
    encoded = np.frombuffer(read_bytes(path), np.uint8)
    try:
        image = cv2.imdecode(encoded, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except cv2.error:
        image = None
    if image is None:
        raise StereolineError(
            f"cannot decode {str(path)!r}: it is damaged, has over 2^30 pixels, or is not an image; "
            "give a whole PNG, JPEG, TIFF, PGM or PPM file"
        )
    return image if image.ndim == 2 else image[..., 2::-1]
