"""3 x 3 convolutions by Winograd's method (Lavin and Gray 2016): 36 products for a tile of 4 x 4 pixels, not 144."""

import numpy as np

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.convolution import CHANNEL_BLOCK, Convolution
from stereoline.kernels.cpu.products import PIXELS, load_block, pixel_or_zeros, plus_products, write_activated
from stereoline.kernels.cpu.simd import Vector, at, claim, lanes, load, load_each, splat, store
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Floats, Pointer

_SIDE, _SPAN = 4, 6  # of a tile, and of what it reads
_TILES = 2 * PIXELS  # side by side, which share each load of the weights


@inline
def _six(pointer: Pointer, pitch: int) -> Vector:
    return load_each(pointer, (0, pitch, 2 * pitch, 3 * pitch, 4 * pitch, 5 * pitch), pointer)


@inline
def _transform(d: Vector, out: Pointer, pitch: int) -> None:
    four = splat(4, out)
    even, odd, outer, half = d[4] - four * d[2], d[3] - four * d[1], d[4] - d[2], d[3] - d[1]
    inner = half + half
    store(out, 0, four * (d[0] - d[2]) + outer)
    store(out, pitch, even + odd)
    store(out, 2 * pitch, even - odd)
    store(out, 3 * pitch, outer + inner)
    store(out, 4 * pitch, outer - inner)
    store(out, 5 * pitch, d[5] - d[3] - (inner + inner))


@inline
def _inverse(m: Vector) -> Vector:
    near_sum, near, far_sum, far = m[1] + m[2], m[1] - m[2], m[3] + m[4], m[3] - m[4]
    four, twice = splat(4, near), far + far
    return m[0] + near_sum + far_sum, near + twice, near_sum + four * far_sum, near + four * twice + m[5]


@inline
def _read_tiles(
    image: Floats, zeros: Floats, y: int, x: int, tiles: int, columns: Pointer, out: Pointer, pitch: int
) -> None:
    """`out` gets 36 rows of tiles x channels."""
    channels = image.shape[2]
    for column in range(_SIDE * tiles + 2):
        a, b, c, d, e, f = (
            pixel_or_zeros(image, zeros, y, x + column),
            pixel_or_zeros(image, zeros, y + 1, x + column),
            pixel_or_zeros(image, zeros, y + 2, x + column),
            pixel_or_zeros(image, zeros, y + 3, x + column),
            pixel_or_zeros(image, zeros, y + 4, x + column),
            pixel_or_zeros(image, zeros, y + 5, x + column),
        )
        for i in range(0, channels, lanes(out)):
            values = load(a, i), load(b, i), load(c, i), load(d, i), load(e, i), load(f, i)
            _transform(values, at(columns, column * _SPAN * channels + i), channels)
        if column % _SIDE == 1 and column > 1:
            tile = column // _SIDE - 1
            for row in range(_SPAN):
                for i in range(0, channels, lanes(out)):
                    values = _six(at(columns, (tile * _SIDE * _SPAN + row) * channels + i), _SPAN * channels)
                    _transform(values, at(out, row * _SPAN * pitch + tile * channels + i), pitch)


@inline
def _multiply(layer: Convolution, block: int, tiles: int, given: Pointer, pitch: int, out: Pointer) -> None:
    """`out` gets tiles x 36 x `CHANNEL_BLOCK`. The point (1, 1) reaches each pixel once, as a bias must."""
    channels, bias = layer.transformed.shape[2], load_block(at(layer.biases, 0), block * CHANNEL_BLOCK)
    for point in range(_SPAN**2):
        start = bias if point == _SPAN + 1 else splat(0, bias)
        for first in range(0, tiles, PIXELS):
            a = at(given, point * pitch + first * channels)
            pixels = (
                a,
                at(a, channels),
                at(a, 2 * channels),
                at(a, 3 * channels),
                at(a, 4 * channels),
                at(a, 5 * channels),
            )
            sums = plus_products(
                (start, start, start, start, start, start), pixels, at(layer.transformed, block, point), channels
            )
            for tile in range(PIXELS):
                store(out, ((first + tile) * _SPAN**2 + point) * CHANNEL_BLOCK, sums[tile])


@inline
def _write_tile(layer: Convolution, sums: Pointer, addend: Floats, out: Floats, y: int, x: int, channel: int) -> None:
    pitch = _SPAN * CHANNEL_BLOCK
    for i in range(0, pitch, lanes(sums)):
        rows = _inverse(_six(at(sums, i), pitch))
        for row in range(_SIDE):
            store(sums, row * pitch + i, rows[row])
    for row in range(_SIDE):
        for i in range(0, CHANNEL_BLOCK, lanes(sums)):
            pixels = _inverse(_six(at(sums, row * pitch + i), CHANNEL_BLOCK))
            for column in range(_SIDE):
                write_activated(layer, pixels[column], addend, out, y + row, x + column, channel + i)


@kernel
def _convolve_tiles(
    counter: Floats,
    pieces: int,
    thread: int,
    layer: Convolution,
    image: Floats,
    zeros: Floats,
    scratch: Floats,
    addend: Floats,
    out: Floats,
) -> None:
    pitch = scratch.shape[3]
    given, sums, piece = at(scratch, thread, 0), at(scratch, thread, 1), claim(counter)
    while piece < pieces:
        y = piece * _SIDE
        for x in range(0, out.shape[1], _SIDE * _TILES):
            tiles = min(-(-(out.shape[1] - x) // (_SIDE * PIXELS)) * PIXELS, _TILES)
            _read_tiles(image, zeros, y - layer.padding, x - layer.padding, tiles, sums, given, pitch)
            for block in range(len(layer.transformed)):
                _multiply(layer, block, tiles, given, pitch, sums)
                for tile in range(tiles):
                    own = at(sums, tile * _SPAN**2 * CHANNEL_BLOCK)
                    _write_tile(layer, own, addend, out, y, x + tile * _SIDE, block * CHANNEL_BLOCK)
        piece = claim(counter)


def convolve_in_tiles(
    workspace: CpuWorkspace, layer: Convolution, image: Floats, zeros: Floats, addend: Floats, out: Floats
) -> None:
    # Of a thread's two parts, the second holds the half-transformed columns and then a block's sums: both are smaller.
    pitch = _TILES * image.shape[2] + CHANNEL_BLOCK  # with the extra, rows do not evict each other from the cache
    scratch = workspace.array("tiles", (workspace.threads, 2, _SPAN**2, pitch), np.float32)
    workspace.share(_convolve_tiles, -(-len(out) // _SIDE), layer, image, zeros, scratch, addend, out)
