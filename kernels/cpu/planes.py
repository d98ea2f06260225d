"""Per-pixel data with margins, laid out so that neighbouring pixels, of a row or of a column, load as one vector."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import VECTOR_BYTES, at, lanes, prefetch
from stereoline.kernels.cpu.transpose import transpose
from stereoline.kernels.cpu.workspace import CpuWorkspace, pitch_for
from stereoline.kernels.types import Array, Pointer

_STEPS_AHEAD = 3


class Planes(NamedTuple):
    """A stack of images. Pixel (0, 0) lies at `origin` in each, and one of the two strides is 1."""

    data: Array
    origin: int
    y_stride: int
    x_stride: int


@inline
def pixel(planes: Planes, plane: int, y: int, x: int) -> Pointer:
    return at(at(planes.data, plane), planes.origin + y * planes.y_stride + x * planes.x_stride)


@inline
def prefetch_ahead(planes: Planes, y: int, x: int, labels: int) -> None:
    """Fetch what a path at (y, x) will read some steps on, either way, if it looks `labels` to the left."""
    step, here = max(planes.y_stride, planes.x_stride), pixel(planes, 0, y, x)
    for plane in range(len(planes.data)):
        for ahead in (_STEPS_AHEAD * step, -_STEPS_AHEAD * step):
            for label in range(-lanes(here), labels + lanes(here), lanes(here)) if planes.x_stride == 1 else range(1):
                prefetch(here, plane * planes.data.shape[1] * planes.data.shape[2] + ahead - label)


def empty_planes(
    workspace: CpuWorkspace,
    name: str,
    shape: tuple[int, int, int],
    dtype: DTypeLike,
    disparities: range = range(1),
    reach: int = 0,
) -> Planes:
    """Planes by rows, where a vector that touches the image can be read, moved by any disparity and `reach` more."""
    count, height, width = shape
    before = pitch_for(VECTOR_BYTES + max(disparities[-1], 0) + reach, dtype)
    pitch = pitch_for(before + width + VECTOR_BYTES + max(-disparities[0], 0) + reach, dtype)
    rows = pitch_for(pitch_for(height, np.uint8) + 2 * reach, dtype)
    return Planes(workspace.array(name, (count, rows, pitch), dtype), reach * pitch + before, pitch, 1)


def window(planes: Planes, height: int, width: int, reach: int = 0) -> Array:
    """The image's part of planes by rows, with `reach` pixels around it."""
    top, left = divmod(planes.origin, planes.y_stride)
    return planes.data[:, top - reach : top + height + reach, left - reach : left + width + reach]


def paste(image: Array, planes: Planes, plane: int, outside: float) -> None:
    planes.data[plane] = outside
    window(planes, *image.shape)[plane] = image


@kernel
def _transpose_planes(source: Array, target: Array) -> None:
    count, rows, columns = source.shape
    for plane in range(count):
        transpose(at(source, plane), columns, at(target, plane), rows, rows, columns)


def by_columns(planes: Planes, workspace: CpuWorkspace, name: str) -> Planes:
    """A copy of planes by rows, for vectors that run down a column."""
    count, rows, columns = planes.data.shape
    data = workspace.array(f"{name} by columns", (count, columns, rows), planes.data.dtype)
    _transpose_planes(planes.data, data)
    top, left = divmod(planes.origin, columns)
    return Planes(data, left * rows + top, 1, rows)
