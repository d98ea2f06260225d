"""SGM's path recurrence. A warp follows one scanline in one direction, with the path's costs in its registers.

All directions run in one launch, each into a *layer* of its own, so that no warp waits for another.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import WARP, Constant, inline, kernel
from stereoline.kernels.cuda.costs import read_costs
from stereoline.kernels.cuda.penalties import (
    TOLL_WORDS,
    Step,
    cheapest_change,
    from_lane_above,
    from_lane_below,
    read_toll,
)
from stereoline.kernels.cuda.warps import warp_index
from stereoline.kernels.cuda.words import (
    Share,
    first_label,
    least_in_warp,
    minimum,
    one_label_down,
    one_label_up,
    store_words,
    without_padding,
    word_of,
)
from stereoline.kernels.types import DIRECTIONS, Pointer


class Layers(NamedTuple):
    """Directions x H x W x `Share.pitch` path costs."""

    cells: Pointer
    layer_size: int
    height: np.int32
    width: np.int32
    directions: Constant


class Batch(NamedTuple):
    """The steps whose loads are issued together, so that the warp waits for memory once for all of them."""

    steps: Constant
    cost_words: Constant
    toll_words: Constant


def batch_for(share: Share) -> Batch:
    steps = min(max(16 // share.room, 1), 4)
    return Batch(Constant(steps), Constant(steps * share.room), Constant(steps * share.room * TOLL_WORDS))


@inline
def _line_of(warp: int) -> int:
    """A block's four warps take lines four apart, which read the same copy of the census codes."""
    return warp & ~15 | (warp & 3) << 2 | warp >> 2 & 3


def threads_for(height: int, width: int, paths: int) -> int:
    lines = max(height, width) if paths == 4 else height + width - 1
    return -(-lines // 16) * 16 * WARP


@inline
def _scanline(line: int, dy: int, dx: int, height: Any, width: Any) -> tuple[Any, Any, Any]:
    """Its first pixel (y, x) and its length, which is not positive if there is no such line."""
    y, x = 0 if dy >= 0 else height - 1, 0 if dx >= 0 else width - 1
    if dy == 0:
        return np.int32(line), np.int32(x), np.int32(width if line < height else 0)
    if line < width:
        x = line
    elif dx == 0:
        return np.int32(0), np.int32(0), np.int32(0)
    else:
        y += dy * (line - width + 1)
    rows, columns = height - y if dy > 0 else y + 1, width - x if dx > 0 else x + 1
    return np.int32(y), np.int32(x), np.int32(min(rows, columns) if dx else rows)


@inline
def _least(share: Share, path: Pointer) -> Any:
    least = path[0]
    for word in range(1, share.words):
        least = minimum(least, path[word])
    return least_in_warp(least)


@inline
def _neighbours(share: Share, path: Pointer, below: Pointer, above: Pointer) -> None:
    last = share.words - 1
    below[0] = one_label_down(path[0], from_lane_below(share, path[last]))
    above[last] = one_label_up(path[last], from_lane_above(share, path[0]))
    for word in range(last):
        below[word + 1] = one_label_down(path[word + 1], path[word])
        above[word] = one_label_up(path[word], path[word + 1])


@kernel
def follow_paths(source: Any, prices: Any, share: Share, batch: Batch, layers: Layers) -> None:
    direction, like, width = cuda.blockIdx.y, share.ceiling, layers.width
    dy, dx = DIRECTIONS[direction]
    top, left, length = _scanline(_line_of(warp_index()), dy, dx, layers.height, width)
    stride = np.int32(dy * width + dx)
    start = np.int32(top * width + left)
    cells = ptx.at(layers.cells, np.int64(direction) * layers.layer_size + first_label(share))

    path, change = ptx.registers(share.room, like), ptx.registers(share.room, like)
    below, above = ptx.registers(share.room, like), ptx.registers(share.room, like)
    costs, tolls = ptx.registers(batch.cost_words, like), ptx.registers(batch.toll_words, like)
    for word in range(share.words):
        path[word] = word_of(like, 0, 0)  # whatever the toll, the first step then adds nothing to the costs

    done = np.int32(0)
    while done < length:  # a range would count in 64 bits
        for i in range(batch.steps):
            step = min(np.int32(done + i), np.int32(length - 1))
            y, x, pixel = np.int32(top + dy * step), np.int32(left + dx * step), np.int32(start + stride * step)
            read_costs(source, share, y, x, ptx.at(costs, i * share.room))
            reached = Step(direction, x, pixel, np.int32(pixel - stride) if step else pixel)
            read_toll(prices, share, reached, ptx.at(tolls, i * share.room * TOLL_WORDS))
        for i in range(batch.steps):
            least = _least(share, path)
            _neighbours(share, path, below, above)
            cheapest_change(prices, share, ptx.at(tolls, i * share.room * TOLL_WORDS), least, below, above, change)
            for word in range(share.words):
                message = minimum(path[word], change[word]) - least
                path[word] = change[word] = without_padding(share, ptx.at(costs, i * share.room), word) + message
            if (np.int32(done + i) < length) & (first_label(share) < share.pitch):
                store_words(
                    like, ptx.at(cells, ptx.wide_product(start + stride * (done + i), share.pitch)), change, share.words
                )
        done = np.int32(done + batch.steps)
