"""Reading image files."""

import contextlib
import io
from pathlib import Path

import numpy as np

from stereoline.errors import StereolineError
from stereoline.kernels.types import Array

MAX_PIXELS = 1 << 30  # OpenCV's limit too

IMAGE_SUFFIXES = {"png", "jpg", "jpeg", "tif", "tiff", "pgm", "ppm", "bmp", "webp"}

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise StereolineError(f"cannot read {str(path)!r}: {error.strerror}; check the path") from None


def read_text(path: Path, most: int) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(most + 1)
    except OSError as error:
        raise StereolineError(f"cannot read {str(path)!r}: {error.strerror}; check the path") from None
    except UnicodeDecodeError:
        raise StereolineError(f"{str(path)!r} is not UTF-8 text; save it as UTF-8") from None
    if len(text) > most:
        raise StereolineError(f"{str(path)!r} is over the limit of {most:,} characters; give the right file")
    return text


def _decode_tiff(content: bytes) -> Array | None:
    """OpenCV would scramble 16-bit planar files, and return damaged ones half decoded."""
    import tifffile

    with tifffile.TiffFile(io.BytesIO(content)) as file:
        page = file.pages.first
        if page.imagewidth * page.imagelength > MAX_PIXELS or page.size > 4 * MAX_PIXELS:
            return None
        image: Array = np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()
        if page.colormap is not None and page.photometric == tifffile.PHOTOMETRIC.PALETTE:
            image = page.colormap.T[image]
        no_data = page.tags.valueof("GDAL_NODATA")
        return image if no_data is None else np.ma.masked_array(image, image == float(no_data))


def _decode_other(content: bytes) -> Array | None:
    import cv2

    image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    return image if image is None or image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def image_shape(path: Path) -> tuple[int, int] | None:
    """From its header, or None. `Image.open` would refuse a large image."""
    from PIL import Image

    for load_formats in (Image.preinit, Image.init):  # the common ones first: all of them take 30 ms
        load_formats()
        with contextlib.suppress(Exception), path.open("rb") as file:  # each format has its own
            start = file.read(16)
            file.seek(0)
            read = next(read for read, accepts in Image.OPEN.values() if accepts and accepts(start))
            width, height = read(file, "").size
            return height, width
    return None


def read_image(path: Path) -> Array:
    """The pixels at their own bit depth, H x W or H x W x channels, red first; masked where a TIFF declares no data."""
    content = read_bytes(path)
    try:
        image = _decode_tiff(content) if content.startswith(_TIFF_SIGNATURES) else _decode_other(content)
    except MemoryError:
        raise
    except Exception:  # each codec has its own
        image = None
    if image is None:
        raise StereolineError(
            f"cannot decode {str(path)!r}: it is damaged, has over 2^30 pixels, or is not an image; "
            "give a whole PNG, JPEG, TIFF, PGM or PPM file"
        )
    return image
