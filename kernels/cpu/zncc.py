"""The zero-mean normalised cross-correlation z of two windows, as the cost (1 - z) / 2."""

import math
from typing import NamedTuple

import numpy as np

from stereoline.kernels.compiling import implements, kernel
from stereoline.kernels.cpu.costs import Block, Sources, cost_rows, costs_at, stored_costs
from stereoline.kernels.cpu.planes import Planes, by_columns, empty_planes, paste, pixel, window
from stereoline.kernels.cpu.simd import (
    at,
    convert,
    dot,
    each_minus,
    keep_rolled,
    lanes,
    load,
    load_each,
    maximum,
    minimum,
    splat,
    square_root,
    store,
    where,
)
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import NEUTRAL_ZNCC, ZNCC_UNITS, Array, Bytes, Costs, CostSpec, Pointer, Views

# SGM reads each cost almost three times, so a volume of bytes pays while it is small.
_HELD_CELLS = 1 << 29

# The window's mean is kept as an offset from its centre, which stays exact in a bright, nearly flat window.
_IMAGE, _MEAN_OFFSET, _INVERSE_NORM, _VOID = range(4)


class _Windows(NamedTuple):
    left: Planes
    right: Planes
    left_offsets: tuple[int, ...]
    right_offsets: tuple[int, ...]
    first: int
    scale: np.float32
    rounding: np.float32


@implements(costs_at, _Windows)
def _correlate(source: _Windows, y: int, x: int, labels: int, block: Pointer) -> Block:
    left, right = source.left, source.right
    like = pixel(left, _IMAGE, y, x)
    zero, half, one = splat(0, like), splat(0.5, like), splat(1, like)
    for lane in range(0, lanes(block), lanes(like)):
        patch = each_minus(load_each(at(like, lane), source.left_offsets, like), load(like, lane))
        patch = each_minus(patch, load(pixel(left, _MEAN_OFFSET, y, x), lane))
        norm, void = load(pixel(left, _INVERSE_NORM, y, x), lane) * half, load(pixel(left, _VOID, y, x), lane)
        for label in range(labels):
            keep_rolled()
            match = x - source.first - label
            other = at(pixel(right, _IMAGE, y, match), lane)
            # The patch sums to zero, so any constant may be taken from the other window.
            covariance = dot(patch, each_minus(load_each(other, source.right_offsets, like), load(other, 0)))
            cost = half - covariance * norm * load(pixel(right, _INVERSE_NORM, y, match), lane)
            missing = zero < void + load(pixel(right, _VOID, y, match), lane)
            cost = where(missing, splat(NEUTRAL_ZNCC, like), minimum(maximum(cost, zero), one))
            cost = cost * splat(source.scale, like) + splat(source.rounding, like)
            store(block, label * lanes(block) + lane, convert(cost, block))
    return Block(block)


@kernel
def _describe(planes: Planes, offsets: Array, height: int, width: int) -> None:
    like = pixel(planes, _IMAGE, 0, 0)
    zero = splat(0, like)
    for y in range(height):
        for x in range(0, width, lanes(like)):
            image = pixel(planes, _IMAGE, y, x)
            centre, total, squares = load(image, 0), zero, zero
            for i in range(len(offsets)):
                total = total + (load(image, offsets[i]) - centre)
            mean_offset = total / splat(len(offsets), like)
            for i in range(len(offsets)):
                deviation = load(image, offsets[i]) - centre - mean_offset
                squares = squares + deviation * deviation
            store(pixel(planes, _MEAN_OFFSET, y, x), 0, mean_offset)
            store(
                pixel(planes, _INVERSE_NORM, y, x),
                0,
                where(zero < squares, splat(1, like) / square_root(squares), zero),
            )


def zncc_costs(workspace: CpuWorkspace, views: Views, disparities: range, size: tuple[int, int], dtype: type) -> Costs:
    """The costs over a window of `size` = (width, height), for paths of `dtype`. A constant window has z = 0."""
    height, width = views.left.shape
    reach_x, reach_y = size[0] // 2, size[1] // 2
    reach = max(reach_x, reach_y)

    def offsets(planes: Planes) -> tuple[int, ...]:
        rows, columns = range(-reach_y, reach_y + 1), range(-reach_x, reach_x + 1)
        return tuple(dy * planes.y_stride + dx * planes.x_stride for dy in rows for dx in columns)

    def describe(name: str, image: Array, void: Bytes, moves: range) -> tuple[Planes, Planes]:
        planes = empty_planes(workspace, name, (4, height, width), np.float32, moves, reach)
        planes.data[:_VOID] = 0
        paste(void, planes, _VOID, 1)
        window(planes, height, width, reach)[_IMAGE] = np.pad(image, reach, "edge")
        _describe(planes, np.array(offsets(planes)), height, width)
        return planes, by_columns(planes, workspace, name)

    left, right = workspace.together(
        lambda: describe("left windows", views.left, views.left_void, range(1)),
        lambda: describe("right windows", views.right, views.right_void, disparities),
    )
    spec, scaling = CostSpec(height, width, disparities, ZNCC_UNITS), ZNCC_UNITS.scaling(dtype)
    sources = (
        _Windows(a, b, offsets(a), offsets(b), disparities[0], *scaling) for a, b in zip(left, right, strict=True)
    )
    costs = Costs(spec, Sources(*sources))
    if dtype != np.uint8 or math.prod(spec.shape) > _HELD_CELLS:
        return costs
    return stored_costs(workspace, cost_rows(workspace, costs, range(height), dtype), spec, dtype)
