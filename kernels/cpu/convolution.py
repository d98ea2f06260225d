"""A network's layer without torch, whose import takes longer than ten frames."""

import numpy as np

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.simd import at, claim, each_plus_product, loader, maximum, splat, store
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import CHANNEL_BLOCK, Convolution, Floats, Pointer

_PIXELS = 6  # their sums fill 12 of AVX2's 16 registers
_ROWS = 4  # in a piece
_load_block = loader(CHANNEL_BLOCK)


@inline
def _tap(image: Floats, zeros: Floats, y: int, x: int) -> Pointer:
    return at(image, y, x) if 0 <= x < image.shape[1] else at(zeros, 0)


@inline
def _tile(layer: Convolution, block: int, image: Floats, zeros: Floats, y: int, x: int) -> Pointer:
    size, step, bias = layer.weights.shape[1], layer.step, _load_block(at(layer.biases, 0), block * CHANNEL_BLOCK)
    sums, top, left = (bias, bias, bias, bias, bias, bias), (y * step >> 1) - size // 2, (x * step >> 1) - size // 2
    for row in range(max(top, 0), min(top + size, image.shape[0])):
        for column in range(left, left + size):
            taps = (
                _tap(image, zeros, row, column),
                _tap(image, zeros, row, column + (step >> 1)),
                _tap(image, zeros, row, column + step),
                _tap(image, zeros, row, column + (3 * step >> 1)),
                _tap(image, zeros, row, column + 2 * step),
                _tap(image, zeros, row, column + (5 * step >> 1)),
            )
            weights = at(layer.weights, block, row - top, column - left)
            for channel in range(image.shape[2]):
                sums = each_plus_product(sums, taps, channel, _load_block(weights, channel * CHANNEL_BLOCK))
    return sums


@kernel
def _convolve_rows(
    counter: Floats, pieces: int, _: int, layer: Convolution, image: Floats, zeros: Floats, addend: Floats, out: Floats
) -> None:
    height, width, channels = out.shape
    piece = claim(counter)
    while piece < pieces:
        for y in range(piece * _ROWS, min((piece + 1) * _ROWS, height)):
            for block in range(len(layer.weights)):
                for x in range(0, width, _PIXELS):
                    sums = _tile(layer, block, image, zeros, y, x)
                    for pixel in range(_PIXELS):
                        if x + pixel < width:
                            cell = (x + pixel) * channels + block * CHANNEL_BLOCK
                            value = maximum(sums[pixel], splat(layer.floor, sums[0]))
                            if len(addend):
                                value = value + _load_block(at(addend, y), cell)
                            store(at(out, y), cell, value)
        piece = claim(counter)


def convolve(
    workspace: CpuWorkspace, name: str, layer: Convolution, image: Floats, addend: Floats | None, buffer: str
) -> Floats:
    """The layer's result plus the addend, whose size it has if there is one. The buffer must not be the image's."""
    shape = layer.shape_from(image) if addend is None else addend.shape
    out, zeros = workspace.array(buffer, shape, np.float32), np.zeros(image.shape[2], np.float32)
    workspace.share(
        _convolve_rows, -(-shape[0] // _ROWS), layer, image, zeros, out[:0] if addend is None else addend, out
    )
    return out
