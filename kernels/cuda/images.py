"""Small operations on whole images."""

import math
from typing import Any, NamedTuple

import numpy as np

from stereoline.kernels.cuda.compiling import kernel
from stereoline.kernels.cuda.gaps import nearest_columns
from stereoline.kernels.cuda.warps import place, thread_index
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.rules import luma, nearest_data
from stereoline.kernels.types import Floats, Pointer, rounding_for


class _Strided(NamedTuple):
    values: Pointer
    y_stride: int
    x_stride: int
    channel_stride: int = 0  # grey is three equal channels


@kernel
def _to_grey(
    pixels: _Strided, missing: _Strided, height: int, width: int, rounding: np.float32, grey: Pointer, void: Pointer
) -> None:
    pixel = thread_index()
    if pixel < height * width:
        y, x = place(pixel, width)
        red, step = y * pixels.y_stride + x * pixels.x_stride, pixels.channel_stride
        channels = pixels.values[red], pixels.values[red + step], pixels.values[red + 2 * step]
        value = luma(np.float32(channels[0]), np.float32(channels[1]), np.float32(channels[2])) + rounding
        value = value if step else np.float32(channels[0])  # -0.0 too, as cache keys see it
        is_missing = missing.values[y * missing.y_stride + x * missing.x_stride]
        grey[pixel], void[pixel] = value, 255 if is_missing or not math.isfinite(value) else 0


@kernel
def _fill_holes(grey: Pointer, void: Pointer, before: Pointer, after: Pointer, height: int, width: int) -> None:
    pixel = thread_index()
    if pixel < height * width and void[pixel]:
        y, x = place(pixel, width)
        source = nearest_data(before, after, y, x, height, width)
        grey[pixel] = grey[source] if source >= 0 else np.float32(0)


def grey_view(workspace: CudaWorkspace, pixels: Any, missing: Any) -> tuple[Any, Any]:
    height, width = shape = tuple(pixels.shape[:2])
    values, strides = workspace.strided("pixels", pixels)
    if missing is None:
        holes = _Strided(workspace.table("no holes", np.zeros(1, bool)), 0, 0)
    else:
        flags, flag_strides = workspace.strided("missing", missing)
        holes = _Strided(flags, *flag_strides)
    grey, void = workspace.array("grey", shape, values.dtype), workspace.array("void", shape, np.uint8)
    source = _Strided(values, *strides)
    workspace.launch(_to_grey, height * width, source, holes, height, width, rounding_for(values.dtype), grey, void)
    if missing is not None or values.dtype == np.float32:
        workspace.launch(_fill_holes, height * width, grey, void, *nearest_columns(workspace, void, 255), height, width)
    return grey, void


@kernel
def _mirror(image: Pointer, pixels: int, width: int, out: Pointer) -> None:
    pixel = thread_index()
    if pixel < pixels:
        out[pixel] = image[pixel + width - 1 - 2 * place(pixel, width)[1]]


def mirrored(workspace: CudaWorkspace, image: Any) -> Any:
    image = workspace.on_card("unmirrored", image)
    out = workspace.result("mirrored", image.shape, image.dtype)
    workspace.launch(_mirror, image.size, image, image.size, image.shape[1], out)
    return out


@kernel
def _sum_boxes(image: Pointer, width: int, box: tuple[int, int], shape: tuple[int, int], out: Pointer) -> None:
    pixel = thread_index()
    if pixel < shape[0] * shape[1]:
        (y, x), total = place(pixel, shape[1]), np.float32(0)
        for column in range(x * box[1], (x + 1) * box[1]):
            column_sum = np.float32(0)
            for row in range(y * box[0], (y + 1) * box[0]):
                column_sum += np.float32(image[row * width + column])
            total += column_sum
        out[pixel] = total


def box_sums(workspace: CudaWorkspace, image: Any, rows: int, columns: int) -> Floats:
    """On the host."""
    height, width = image.shape
    out = workspace.array("box sums", (height // rows, width // columns), np.float32)
    workspace.launch(_sum_boxes, out.size, workspace.on_card("boxed", image), width, (rows, columns), out.shape, out)
    return np.asarray(out)
