"""Depth maps in millimetres, and point clouds, as files."""

import os
from pathlib import Path

import numpy as np

from stereoline.data.files import write_files
from stereoline.data.preview import as_bytes
from stereoline.errors import StereolineError
from stereoline.kernels.types import Array, Floats
from stereoline.result import Result
from stereoline.tensors import on_host

FARTHEST_IN_PNG = 65.535

_VERTEX = np.dtype([("place", "<f4", 3), ("colour", "u1", 3)])


def in_millimetres(depth: Floats) -> tuple[Array, int]:
    """As uint16 with 0 for no data, and how many depths were too far for it."""
    steps = np.rint(depth.astype(float) * 1000).clip(1)
    return np.where(steps <= 65535, steps, 0).astype(np.uint16), int(np.count_nonzero(steps > 65535))


def encode_cloud(points: Floats, image: Array, unit: str | None) -> bytes:
    known = ~np.isnan(points[..., 2])
    vertices = np.empty(np.count_nonzero(known), _VERTEX)
    vertices["place"], vertices["colour"] = points[known], np.atleast_3d(as_bytes(image))[known]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        "comment x right, y down, z ahead, in " + ("metres" if unit else "the unit of the calibration"),
        f"element vertex {len(vertices)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {colour}" for colour in ("red", "green", "blue")),
        "end_header\n",
    ]
    return "\n".join(header).encode() + vertices.tobytes()


def write_cloud(path: str | os.PathLike[str], result: Result) -> None:
    """Write a result's points as a binary PLY. It must be made with a calibration and `rectified=True`, for colours."""
    if result.points is None or result.intrinsics is None or result.rectified is None:
        raise StereolineError("a cloud needs depth and colours; match with a calibration and rectified=True")
    write_files({Path(path): encode_cloud(on_host(result.points), result.rectified[0], result.intrinsics.unit)})
