"""A network's layer without torch, whose import takes longer than ten frames."""

import numpy as np

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.convolution import CHANNEL_BLOCK, Convolution
from stereoline.kernels.cpu.products import PIXELS, load_block, pixel_or_zeros, plus_products, write_activated
from stereoline.kernels.cpu.simd import Vector, at, claim
from stereoline.kernels.cpu.winograd import convolve_in_tiles
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Floats

_ROWS = 4  # in a piece


@inline
def _sums(layer: Convolution, block: int, image: Floats, zeros: Floats, y: int, x: int) -> Vector:
    size, stride, bias = layer.weights.shape[1], layer.stride, load_block(at(layer.biases, 0), block * CHANNEL_BLOCK)
    sums, top, left = (bias, bias, bias, bias, bias, bias), y * stride - layer.padding, x * stride - layer.padding
    for row in range(max(top, 0), min(top + size, image.shape[0])):
        for column in range(left, left + size):
            pixels = (
                pixel_or_zeros(image, zeros, row, column),
                pixel_or_zeros(image, zeros, row, column + stride),
                pixel_or_zeros(image, zeros, row, column + 2 * stride),
                pixel_or_zeros(image, zeros, row, column + 3 * stride),
                pixel_or_zeros(image, zeros, row, column + 4 * stride),
                pixel_or_zeros(image, zeros, row, column + 5 * stride),
            )
            sums = plus_products(sums, pixels, at(layer.weights, block, row - top, column - left), image.shape[2])
    return sums


@kernel
def _convolve_rows(
    counter: Floats, pieces: int, _: int, layer: Convolution, image: Floats, zeros: Floats, addend: Floats, out: Floats
) -> None:
    repeats, piece = layer.repeats, claim(counter)
    height, width = -(-out.shape[0] // repeats), -(-out.shape[1] // repeats)
    while piece < pieces:
        for y in range(piece * _ROWS, min((piece + 1) * _ROWS, height)):
            for x in range(0, width, PIXELS):
                for block in range(len(layer.weights)):
                    sums = _sums(layer, block, image, zeros, y, x)
                    for row in range(y * repeats, (y + 1) * repeats):
                        for copy in range(repeats):
                            for pixel in range(PIXELS):
                                column = (x + pixel) * repeats + copy
                                write_activated(layer, sums[pixel], addend, out, row, column, block * CHANNEL_BLOCK)
        piece = claim(counter)


def convolve(
    workspace: CpuWorkspace, name: str, layer: Convolution, image: Floats, addend: Floats | None, buffer: str
) -> Floats:
    """The layer's result plus the addend, whose size it has if there is one. The buffer must not be the image's."""
    shape = layer.shape_from(image) if addend is None else addend.shape
    out, zeros = workspace.array(buffer, shape, np.float32), np.zeros(image.shape[2], np.float32)
    arguments = layer, image, zeros, out[:0] if addend is None else addend, out
    if len(layer.transformed):
        convolve_in_tiles(workspace, *arguments)
    else:
        workspace.share(_convolve_rows, -(-shape[0] // (_ROWS * layer.repeats)), *arguments)
    return out
