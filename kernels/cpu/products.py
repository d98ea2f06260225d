"""What the two ways to convolve share: sums of products in registers, and the writing of a result."""

from stereoline.kernels.compiling import inline
from stereoline.kernels.convolution import CHANNEL_BLOCK, Convolution
from stereoline.kernels.cpu.simd import Vector, at, each_plus_product, load_like, loader, maximum, splat, store
from stereoline.kernels.types import Floats, Pointer

PIXELS = 6  # their sums fill 12 of AVX2's 16 registers

load_block = loader(CHANNEL_BLOCK)


@inline
def pixel_or_zeros(image: Floats, zeros: Floats, y: int, x: int) -> Pointer:
    return at(image, y, x) if 0 <= x < image.shape[1] and 0 <= y < image.shape[0] else at(zeros, 0)


@inline
def plus_products(sums: Vector, pixels: tuple[Pointer, ...], weights: Pointer, channels: int) -> Vector:
    for channel in range(channels):
        sums = each_plus_product(sums, pixels, channel, load_block(weights, channel * CHANNEL_BLOCK))
    return sums


@inline
def write_activated(
    layer: Convolution, total: Vector, addend: Floats, out: Floats, y: int, x: int, channel: int
) -> None:
    """Unless the pixel lies outside."""
    if y < out.shape[0] and x < out.shape[1]:
        value, cell = maximum(total, splat(layer.floor, total)), (y * out.shape[1] + x) * out.shape[2] + channel
        store(at(out, 0), cell, value + load_like(at(addend, 0), cell, value) if len(addend) else value)
