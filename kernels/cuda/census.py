"""The census cost, computed inside SGM from each pixel's code: 32-bit planes, where the first one's sign is "no data".

A right row is stored backwards, so that a pixel's labels are consecutive words, and in four copies, each moved by one
word, so that one of them is aligned for wide loads.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import cuda

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import THREADS, WARP, Constant, implements, inline, kernel
from stereoline.kernels.cuda.costs import read_costs
from stereoline.kernels.cuda.warps import lane_index, place
from stereoline.kernels.cuda.words import Share, first_loaded_label, labels_of, share_for, word_of
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.types import Costs, CostSpec, CostUnits, Integer, Pointer, Views, neutral_census, strided

_REACH = 5  # of the largest window
_TILE_HEIGHT = 16
_PADDED_WIDTH = WARP + 2 * _REACH
_PADDED_TILE = (_TILE_HEIGHT + 2 * _REACH) * _PADDED_WIDTH
_VOID = -(1 << 31)


class _Layout(NamedTuple):
    """Planes x H x `copies` x `slots`. Slot s holds the pixel `origin` + s * `step`; copy c starts with slot c."""

    codes: Pointer
    plane_size: int
    slots: np.int32
    copies: Constant
    origin: int
    step: int


class _Codes(NamedTuple):
    left: _Layout
    right: _Layout
    planes: Constant
    neutral: np.int32
    last_column: np.int32
    stride: Constant


@inline
def _aligned(layout: _Layout, y: Integer, slot: Integer) -> Pointer:
    copy = np.int32(slot & layout.copies - 1)
    run = np.uint32(np.int64(y) * layout.copies + copy)
    return ptx.at(layout.codes, ptx.wide_product(run, layout.slots) + np.uint32(slot - copy))


@implements(read_costs, _Codes)
def _compare(codes: _Codes, share: Share, y: Integer, x: Integer, words: Pointer) -> None:
    y, x = np.int32(y * codes.stride), np.int32(x * codes.stride)
    left = _aligned(codes.left, y, x)
    right = ptx.at(_aligned(codes.right, y, codes.last_column - x), first_loaded_label(share))
    others, costs = ptx.registers(4, np.int32(0)), ptx.registers(4, np.int32(0))
    per_quad = 4 >> labels_of(share.ceiling, 0)[1]
    for quad in range(share.words // per_quad):
        for i in range(4):
            costs[i] = 0
        for done in range(codes.planes):
            plane = codes.planes - 1 - done
            own = left[plane * codes.left.plane_size]
            ptx.load_wide(ptx.at(right, plane * codes.right.plane_size), 4 * quad, others, 4)
            for i in range(4):
                differing = np.int32(own ^ others[i] | (own & _VOID if plane == 0 else 0))
                distance = np.int32(costs[i] + cuda.popc(np.uint32(differing)))
                costs[i] = codes.neutral if (plane == 0) & (differing < 0) else distance
        for word in range(per_quad):
            lower, upper = labels_of(share.ceiling, word)
            words[quad * per_quad + word] = word_of(share.ceiling, costs[lower], costs[upper])


@kernel
def _encode(
    image: Pointer, void: Pointer, size: tuple[int, int], smooth: int, neighbours: Pointer, count: int, out: _Layout
) -> None:
    """A block smooths a tile and its margin into shared memory, and codes it."""
    (height, width), tile = size, cuda.shared.array(_PADDED_TILE, np.float32)
    tile_y, tile_x = place(cuda.blockIdx.x, out.slots >> 5)
    top, start = tile_y * _TILE_HEIGHT, tile_x * WARP
    leftmost = out.origin + min(start * out.step, (start + WARP - 1) * out.step)
    for cell in range(cuda.threadIdx.x, _PADDED_TILE, THREADS):
        row, column = place(cell, _PADDED_WIDTH)
        y, x = min(max(top + row - _REACH, 0), height - 1), min(max(leftmost + column - _REACH, 0), width - 1)
        above, below = image[max(y - smooth, 0) * width + x], image[min(y + smooth, height - 1) * width + x]
        middle = np.float32(image[y * width + x])
        tile[np.uint32(cell)] = (np.float32(above) + np.float32(below)) + (middle + middle)
    cuda.syncthreads()

    slot = start + lane_index()
    x = out.origin + slot * out.step
    for row in range(cuda.threadIdx.x >> 5, min(_TILE_HEIGHT, height - top), THREADS // WARP):
        centre = (row + _REACH) * _PADDED_WIDTH + x - leftmost + _REACH
        target, middle = ptx.at(out.codes, (top + row) * out.copies * out.slots + slot), tile[np.uint32(centre)]
        code = 0 if 0 <= x < width and not void[(top + row) * width + x] else 1
        for bit in range(1, count + 1):
            code = code << 1 | (1 if tile[np.uint32(centre + neighbours[bit - 1])] < middle else 0)
            if bit & 31 == 31 or bit == count:
                for copy in range(out.copies):
                    if slot >= copy:
                        offset = (bit >> 5) * out.plane_size + copy * (out.slots - 1)
                        target[offset] = np.int32(np.int64(code) << 31 - (bit & 31))
                code = 0


def census_costs(
    workspace: CudaWorkspace,
    views: Views,
    disparities: range,
    offsets: Sequence[tuple[int, int]],
    smooth: bool,
    stride: int = 1,
) -> Costs:
    views = workspace.views_on_card(views)
    height, width = size = views.left.shape
    planes, pitch = len(offsets) // 32 + 1, int(share_for(len(disparities), np.uint8).pitch)
    neighbours = workspace.table("neighbours", np.array([dy * _PADDED_WIDTH + dx for dy, dx in offsets], np.int32))

    def encode(name: str, image: Any, void: Any, pixels: range, copies: int) -> _Layout:
        slots = -(-len(pixels) // WARP) * WARP
        codes = workspace.array(f"{name} codes", (planes, height, copies, slots), np.int32)
        layout = _Layout(codes, codes.size // planes, np.int32(slots), Constant(copies), pixels.start, pixels.step)
        threads = -(-height // _TILE_HEIGHT) * slots // WARP * THREADS
        workspace.launch(_encode, threads, image, void, size, int(smooth), neighbours, Constant(len(offsets)), layout)
        return layout

    left = encode("left", views.left, views.left_void, range(width), 1)
    right = encode(
        "right", views.right, views.right_void, range(1 - disparities[0] - pitch, width - disparities[0])[::-1], 4
    )
    neutral = np.int32(neutral_census(len(offsets)))
    codes = _Codes(left, right, Constant(planes), neutral, np.int32(width - 1), Constant(stride))
    return Costs(CostSpec(*strided(size, stride), disparities, CostUnits(len(offsets)), stride), codes)
