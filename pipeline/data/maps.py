"""Disparity maps as files. In memory a map is float32, with NaN where it is unknown."""

import io
import itertools
import re
import struct
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stereoline.data.images import read_bytes, read_image
from stereoline.errors import StereolineError, unknown
from stereoline.kernels.types import Array, Floats

_KITTI_SCALE = 256
_GDAL_NODATA_TAG = 42113
_GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)  # scale, tie points, matrix, keys, their values, RPC
_PFM_HEADER = re.compile(rb"Pf\s+(\d+)\s+(\d+)\s+([-+.\deE]+)[ \t]*\r?\n")


def _encode_pfm(values: Floats) -> bytes:
    height, width = values.shape
    return (
        b"Pf\n%d %d\n-1\n" % (width, height) + np.where(np.isnan(values), np.inf, values)[::-1].astype("<f4").tobytes()
    )


def _read_pfm(path: Path) -> Array:
    """Only the scale's sign counts. Middlebury means nothing by its size, yet OpenCV's reader divides by it."""
    content = read_bytes(path)
    header = _PFM_HEADER.match(content)
    if not header:
        raise ValueError("it has no one-channel PFM header")
    order = "<" if float(header[3]) < 0 else ">"
    return np.frombuffer(content, f"{order}f4", offset=header.end()).reshape(int(header[2]), int(header[1]))[::-1]


def encode_png(pixels: Array) -> bytes:
    """Grey or RGB pixels of 8 or 16 bits. With libdeflate it takes half the time of OpenCV's or libpng's own way."""
    from imagecodecs import deflate_encode

    (height, width), step = pixels.shape[:2], pixels[:1, :1].nbytes
    values = np.ascontiguousarray(pixels, pixels.dtype.newbyteorder(">")).view(np.uint8).reshape(height, -1)
    rows = np.empty((height, 1 + width * step), np.uint8)
    rows[:, 0], rows[:, 1 : 1 + step] = 1, values[:, :step]  # the filter Sub
    np.subtract(values[:, step:], values[:, :-step], out=rows[:, 1 + step :])
    header = struct.pack(">IIBBxxx", width, height, 8 * pixels.itemsize, 0 if pixels.ndim == 2 else 2)
    chunks = b"IHDR" + header, b"IDAT" + deflate_encode(rows.tobytes(), level=1), b"IEND"
    parts = ((struct.pack(">I", len(chunk) - 4), chunk, struct.pack(">I", zlib.crc32(chunk))) for chunk in chunks)
    return b"".join([b"\x89PNG\r\n\x1a\n", *itertools.chain(*parts)])


def _encode_kitti_png(values: Floats) -> bytes:
    low, high = np.fmin.reduce(values, None, initial=0), np.fmax.reduce(values, None, initial=0)
    if low < 0 or high >= 256:
        raise StereolineError(
            f"a KITTI PNG holds disparities from 0 to under 256, and this map has {low if low < 0 else high:.2f}; "
            "write pfm, tif or npy, or give a disparity range that fits"
        )
    steps = values * np.float32(_KITTI_SCALE)
    np.fmax(np.rint(steps, out=steps).clip(1, 65535, out=steps), 0, out=steps)  # which takes NaN to 0
    return encode_png(steps.astype(np.uint16))


def _read_kitti_png(path: Path) -> Array:
    stored = read_image(path)
    if stored.dtype != np.uint16:
        raise ValueError("it is not 16-bit, so its scale is unknown")
    return np.where(stored == 0, np.nan, stored / np.float32(_KITTI_SCALE))


def geo_tags(path: Path) -> list[Any]:
    """Those that place an image on the globe, as `encode_tiff` takes them; none unless it is a GeoTIFF."""
    import tifffile

    try:
        with tifffile.TiffFile(path) as file:
            tags = file.pages.first.tags
            return [(tag.code, tag.dtype, tag.count, tag.value, True) for tag in tags if tag.code in _GEO_TAGS]
    except tifffile.TiffFileError:
        return []


def encode_tiff(values: Floats, tags: Sequence[Any] = ()) -> bytes:
    import tifffile

    buffer, colours = io.BytesIO(), "minisblack" if values.ndim == 2 else "rgb"
    tifffile.imwrite(buffer, values, photometric=colours, extratags=[(_GDAL_NODATA_TAG, "s", 0, "nan", True), *tags])
    return buffer.getvalue()


def _read_tiff(path: Path) -> Array:
    stored = read_image(path)
    if stored.dtype.kind != "f":
        raise ValueError("it holds integers, so its scale is unknown")
    return stored


def _encode_npy(values: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, values)
    return buffer.getvalue()


class MapFormat(NamedTuple):
    encode: Callable[[Floats], bytes]
    read: Callable[[Path], Array]


FORMATS = {
    "pfm": MapFormat(_encode_pfm, _read_pfm),
    "png": MapFormat(_encode_kitti_png, _read_kitti_png),
    "tif": MapFormat(encode_tiff, _read_tiff),
    "tiff": MapFormat(encode_tiff, _read_tiff),
    "npy": MapFormat(_encode_npy, lambda path: np.load(io.BytesIO(read_bytes(path)))),
}


def format_name(path: Path) -> str:
    return path.suffix[1:].lower()


def map_format(name: str) -> MapFormat:
    if name not in FORMATS:
        raise unknown("map format", name, FORMATS)
    return FORMATS[name]


def read_disparity(path: str | Path) -> Floats:
    """Read a PFM, KITTI PNG, float TIFF or NPY file as float32, H x W, with NaN where the disparity is unknown."""
    path = Path(path)
    try:
        values: Floats = np.ma.filled(map_format(format_name(path)).read(path).astype(np.float32), np.nan)
        if values.ndim != 2:
            raise ValueError(f"its shape is {values.shape}")
    except StereolineError:
        raise
    except (ValueError, EOFError) as error:
        raise StereolineError(
            f"{str(path)!r} is not a usable disparity map ({error}); write it again, as PFM if in doubt"
        ) from None
    values[np.isinf(values)] = np.nan
    return values
