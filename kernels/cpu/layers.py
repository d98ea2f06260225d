"""Layers: the messages of the vertical and diagonal axes, kept for a band of rows until the horizontal axis adds them.

A row of a layer holds its bundles' blocks from left to right, as they were made: a diagonal's are not aligned.
"""

from typing import NamedTuple

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.paths import Axis, Sweep, go_onward, kept_costs, position, step_back, steps_of, walker_for
from stereoline.kernels.cpu.simd import at, claim, lane_numbers, lanes, load, prefetch, splat, store, where
from stereoline.kernels.cpu.transpose import transpose
from stereoline.kernels.types import Array, Pointer


class Layer(NamedTuple):
    axis: Axis
    band: int
    messages: Array  # a whole number of squares high


@kernel
def fill_layer(counter: Array, pieces: int, thread: int, sweep: Sweep, layer: Layer) -> None:
    axis, walker = sweep.axis, walker_for(sweep, thread)
    side = lanes(walker.path)
    top, bottom = steps_of(axis, layer.band)
    bundle = claim(counter)
    while bundle < pieces:
        go_onward(walker, layer.band, bundle)
        for row in range(bottom - 1, top - 1, -1):
            y, x, inside = position(axis, bundle, row, side)
            if inside:
                out = at(layer.messages, y - top, (x + side - 1) // side * axis.labels * side)
                step_back(walker, (y, x), kept_costs(walker, y - top), None, out)
        bundle = claim(counter)


@inline
def read_square(layer: Layer, y: int, x: int, aligned: Pointer, blocks: Pointer, pitch: int) -> None:
    """Turn the square of pixels at (y, x) into one block for each of its columns, `pitch` apart.

    `aligned` is room for a square of one label.
    """
    axis, side, row_pitch = layer.axis, lanes(blocks), layer.messages.shape[1]
    block_size = axis.labels * side
    for cell in range(0, block_size, side):
        square = at(layer.messages, y - layer.band * axis.segment, x * axis.labels + cell)
        for row in range(side):
            prefetch(square, row * row_pitch + side)  # too many streams for the CPU to notice
        if axis.slope == 0:
            transpose(square, row_pitch, at(blocks, cell), pitch, side, side)
            continue
        for row in range(side):
            skew = (axis.shift - axis.slope * (y + row)) % side
            head, tail = at(square, row * row_pitch + skew), at(square, row * row_pitch + block_size + skew - side)
            prefetch(tail, 2 * side)
            in_head = lane_numbers(head) < splat(side - skew, head)
            store(aligned, row * side, where(in_head, load(head, 0), load(tail, 0)))
        transpose(aligned, side, at(blocks, cell), pitch, side, side)
