"""The three kinds of penalty, as the path recurrence sees them.

*Prices* are one axis's penalties, laid out for its vectors. A *toll* is what they come to for one step of a bundle.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.compiling import implements
from stereoline.kernels.cpu.planes import Planes, by_columns, empty_planes, paste, pixel, window
from stereoline.kernels.cpu.simd import (
    Vector,
    at,
    capped_sum,
    ceiling,
    lanes,
    load,
    load_like,
    minimum,
    splat,
    store,
    where,
)
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import (
    DIRECTIONS,
    Array,
    CostSpec,
    EdgePenalties,
    Penalties,
    PenaltyMaps,
    Pointer,
)


def toll_at(
    prices: Any, direction: int, place: tuple[int, int], path: Pointer, labels: int, least: Vector, spare: Pointer
) -> Any:
    """The toll for reaching the pixels from `place` on. `path` is still one step before; `least` is its minimum."""
    raise NotImplementedError


def cheapest_change(toll: Any, label: int, below: Vector, above: Vector, far_below: Vector) -> Vector:
    """The least cost of reaching `label` from any other, given the path's costs one down, one up, and further down."""
    raise NotImplementedError


class _Constant(NamedTuple):
    p1: Any
    p2: Any


class _ConstantToll(NamedTuple):
    p1: Vector
    jump: Vector


@implements(toll_at, _Constant)
def _constant_toll(
    prices: _Constant, direction: int, place: tuple[int, int], path: Pointer, labels: int, least: Vector, spare: Pointer
) -> _ConstantToll:
    # With P1 <= P2, and one P2 for both signs, the cheapest jump is always from the minimum.
    return _ConstantToll(splat(prices.p1, path), capped_sum(least, splat(prices.p2, path)))


@implements(cheapest_change, _ConstantToll)
def _constant_change(toll: _ConstantToll, label: int, below: Vector, above: Vector, far_below: Vector) -> Vector:
    return minimum(capped_sum(minimum(below, above), toll.p1), toll.jump)


class _Edges(NamedTuple):
    left: Planes
    right: Planes
    first: int
    table: Array


class _EdgeToll(NamedTuple):
    right: Pointer
    x_stride: int
    bit: Vector
    flat: tuple[Vector, Vector, Vector]  # P1+, P1- and the cost of a jump, where the right view has no edge
    steep: tuple[Vector, Vector, Vector]


@implements(toll_at, _Edges)
def _edge_toll(
    prices: _Edges, direction: int, place: tuple[int, int], path: Pointer, labels: int, least: Vector, spare: Pointer
) -> _EdgeToll:
    y, x = place
    left = load_like(pixel(prices.left, 0, y, x), 0, path)
    bit, row = splat(1 << direction, left), at(prices.table, direction)
    edge = left & bit == bit

    def price(column: int) -> Vector:
        return where(edge, splat(row[column + 3], path), splat(row[column], path))

    flat, steep = (price(0), price(1), capped_sum(least, price(2))), (price(3), price(4), capped_sum(least, price(5)))
    return _EdgeToll(pixel(prices.right, 0, y, x - prices.first), prices.right.x_stride, bit, flat, steep)


@implements(cheapest_change, _EdgeToll)
def _edge_change(toll: _EdgeToll, label: int, below: Vector, above: Vector, far_below: Vector) -> Vector:
    edge = load_like(toll.right, -label * toll.x_stride, below) & toll.bit == toll.bit
    up = capped_sum(below, where(edge, toll.steep[0], toll.flat[0]))
    down = capped_sum(above, where(edge, toll.steep[1], toll.flat[1]))
    return minimum(minimum(up, down), where(edge, toll.steep[2], toll.flat[2]))


class _Maps(NamedTuple):
    planes: Planes  # four onwards and four back, each stored at the pixel that the step reaches


class _SignedToll(NamedTuple):
    p1_up: Vector
    p1_down: Vector
    p2_up: Vector
    p2_down: Vector
    far_above: Pointer  # for each label, the path's least cost two or more labels up


@implements(toll_at, _Maps)
def _signed_toll(
    prices: _Maps, direction: int, place: tuple[int, int], path: Pointer, labels: int, least: Vector, spare: Pointer
) -> _SignedToll:
    far_above = above = ceiling(path)
    for label in range(labels - 1, -1, -1):
        store(spare, label * lanes(path), far_above)
        far_above, above = minimum(far_above, above), load(path, label * lanes(path))

    def price(slot: int) -> Vector:
        return load(pixel(prices.planes, direction % 2 * 4 + slot, place[0], place[1]), 0)

    return _SignedToll(price(0), price(1), price(2), price(3), spare)


@implements(cheapest_change, _SignedToll)
def _signed_change(toll: _SignedToll, label: int, below: Vector, above: Vector, far_below: Vector) -> Vector:
    far_above = load(toll.far_above, label * lanes(below))
    jump = minimum(capped_sum(far_below, toll.p2_up), capped_sum(far_above, toll.p2_down))
    return minimum(minimum(capped_sum(below, toll.p1_up), capped_sum(above, toll.p1_down)), jump)


def _map_prices(maps: Array, axis: int, spec: CostSpec, dtype: DTypeLike, workspace: CpuWorkspace) -> _Maps:
    name = f"penalty maps {axis}"
    planes = empty_planes(workspace, name, (8, spec.height, spec.width), dtype, reach=1)
    planes.data.fill(0)
    for back in (0, 1):
        dy, dx = DIRECTIONS[2 * axis + back]
        reached = window(planes, spec.height, spec.width, 1)[4 * back : 4 * back + 4, 1 + dy :, 1 + dx :]
        reached[:, : spec.height, : spec.width] = np.moveaxis(spec.units.quantised(maps[2 * axis + back], dtype), 2, 0)
    return _Maps(planes if axis else by_columns(planes, workspace, name))


def _edge_prices(
    penalties: EdgePenalties, spec: CostSpec, dtype: DTypeLike, workspace: CpuWorkspace
) -> tuple[_Edges, _Edges]:
    def lay_out(name: str, edges: Array, moves: range) -> tuple[Planes, Planes]:
        planes = empty_planes(workspace, name, (1, spec.height, spec.width), np.uint8, moves)
        paste(edges, planes, 0, 255)
        return by_columns(planes, workspace, name), planes

    left, right = (
        lay_out("left edges", penalties.left, range(1)),
        lay_out("right edges", penalties.right, spec.disparities),
    )
    table = np.ascontiguousarray(spec.units.quantised(penalties.table, dtype))
    return _Edges(left[0], right[0], spec.disparities[0], table), _Edges(left[1], right[1], spec.disparities[0], table)


def prices_by_axis(
    penalties: Penalties, axes: int, spec: CostSpec, dtype: DTypeLike, workspace: CpuWorkspace
) -> list[Any]:
    if isinstance(penalties, EdgePenalties):
        horizontal, other = _edge_prices(penalties, spec, dtype, workspace)
        return [horizontal] + [other] * (axes - 1)
    if isinstance(penalties, PenaltyMaps):
        maps = penalties.maps
    elif penalties.p1 <= penalties.p2:
        return [_Constant(*spec.units.quantised(penalties, dtype))] * axes
    else:
        maps = np.broadcast_to(np.repeat(penalties, 2), (2 * axes, spec.height, spec.width, 4))
    return [_map_prices(maps, axis, spec, dtype, workspace) for axis in range(axes)]
