"""The census cost: how many comparisons between a pixel and its neighbours come out differently in the two views.

A pixel's code is split into planes of bytes. The first plane's top bit says that there is no data.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stereoline.kernels.compiling import implements, kernel
from stereoline.kernels.cpu.costs import Sources, cost_of, costs_at
from stereoline.kernels.cpu.planes import Planes, by_columns, empty_planes, pixel, prefetch_ahead
from stereoline.kernels.cpu.simd import (
    VECTOR_BYTES,
    Vector,
    at,
    convert,
    differing_bits,
    keep_rolled,
    lanes,
    load,
    load_each,
    load_like,
    splat,
    store,
    where,
)
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import (
    Array,
    Bytes,
    Costs,
    CostSpec,
    CostUnits,
    Pointer,
    Views,
    neutral_census,
    strided,
    total_type,
)

_VOID = 0x80


class _Codes(NamedTuple):
    left: Planes
    right: Planes
    left_planes: tuple[int, ...]  # offsets; a tuple's length is known to the compiler, which unrolls the loop over it
    moves: Array  # for each label, from a pixel's place in `right` to that of its match
    reach: tuple[int, int]  # in columns: to the match of the first label, and from there to that of the last
    neutral: int


class _Reader(NamedTuple):
    left: tuple[Vector, ...]
    right: Pointer
    right_plane: int
    moves: Pointer
    neutral: Vector


@implements(costs_at, _Codes)
def _codes_at(codes: _Codes, y: int, x: int, labels: int, block: Pointer) -> _Reader:
    prefetch_ahead(codes.left, y, x, 0)
    prefetch_ahead(codes.right, y, x - codes.reach[0], codes.reach[1])
    left = load_each(pixel(codes.left, 0, y, x), codes.left_planes, block)
    right = pixel(codes.right, 0, y, x)
    return _Reader(left, right, codes.right.data.strides[0], at(codes.moves, 0), splat(codes.neutral, left[0]))


@implements(cost_of, _Reader)
def _hamming_distance(reader: _Reader, label: int, like: Pointer) -> Vector:
    keep_rolled()
    match = at(reader.right, reader.moves[label])
    right = load_like(match, 0, like)
    void, distance = splat(_VOID - 1, right) < reader.left[0] | right, differing_bits(reader.left[0], right)
    for plane in range(1, len(reader.left)):
        distance = distance + differing_bits(reader.left[plane], load_like(match, plane * reader.right_plane, like))
    return convert(where(void, reader.neutral, distance), like)


@kernel
def _smooth_and_pad(image: Array, reach: int, top: int, left: int, out: Array) -> None:
    """Add to twice each row the rows `reach` above and below it, and replicate the border."""
    height, width = image.shape
    for y in range(len(out)):
        middle, padded = min(max(y - top, 0), height - 1), at(out, y, left)
        above, below = at(image, max(middle - reach, 0)), at(image, min(middle + reach, height - 1))
        row = at(image, middle)
        for x in range(width):
            padded[x] = (above[x] + below[x]) + (row[x] + row[x])
        for x in range(-left, 0):
            padded[x] = padded[0]
        for x in range(width, out.shape[1] - left):
            padded[x] = padded[width - 1]


@kernel
def _encode(padded: Array, top: int, left: int, neighbours: Array, void: Bytes, stride: int, out: Planes) -> None:
    height, width = void.shape
    for y in range(0, height, stride):
        centre = at(padded, y + top, left)
        for plane in range(len(neighbours)):
            row, offsets = pixel(out, plane, y // stride, 0), at(neighbours, plane)
            for x in range(0, width, lanes(centre)):
                middle, code = load(centre, x), convert(splat(0, centre), row)
                for bit in range(8):
                    code = where(load(centre, x + offsets[bit]) < middle, code | splat(0x80 >> bit, code), code)
                store(row, x, code)
        row, missing = pixel(out, 0, y // stride, 0), at(void, y)
        for x in range(width):
            row[x] |= missing[x] & _VOID
        for x in range(width, width + lanes(centre)):
            row[x] = _VOID


@kernel
def _deal_columns(codes: Planes, height: int, width: int, parities: int, out: Planes) -> None:
    """The even columns go to the first planes of `out`, and the odd ones, if wanted, to the next."""
    count = len(codes.data)
    for plane in range(parities * count):
        for y in range(height):
            source, target = pixel(codes, plane % count, y, plane // count), pixel(out, plane, y, 0)
            for x in range(width):
                target[x] = source[2 * x]


def census_offsets(size: tuple[int, int], sparse: bool) -> list[tuple[int, int]]:
    """The (dy, dx) of a window of (width, height): all, or only those on the centre's colour of a chessboard."""
    rows, columns = (range(-(side // 2), side // 2 + 1) for side in reversed(size))
    return [(dy, dx) for dy in rows for dx in columns if (dy or dx) and not (sparse and (dy + dx) % 2)]


def census_costs(
    workspace: CpuWorkspace,
    views: Views,
    disparities: range,
    offsets: Sequence[tuple[int, int]],
    smooth: bool,
    stride: int = 1,
) -> Costs:
    """Costs from 0 to `len(offsets)`, the (dy, dx) of the neighbours. The `stride` is 1 or 2.

    `smooth` filters columns with (1, 2, 1) first: that tames noise and vertical misalignment, and blurs no disparity.
    """
    (height, width), (rows, columns), count = views.left.shape, strided(views.left.shape, stride), len(offsets) // 8 + 1
    reach_y, reach_x = (max(abs(offset[axis]) for offset in offsets) for axis in (0, 1))
    padded_shape = (height + 2 * reach_y, width + 2 * reach_x + VECTOR_BYTES)
    # The first bit and the spare ones compare the centre with itself, and stay clear.
    neighbours = np.zeros((count, 8), np.int64)
    neighbours.flat[1 : len(offsets) + 1] = [dy * padded_shape[1] + dx for dy, dx in offsets]
    steps, parities = np.divmod(-np.arange(disparities.start, disparities.stop), stride)
    leftwards = range(-steps[0], 1 - steps[-1])

    def encode(name: str, image: Array, void: Bytes, moves: range, parities: int) -> tuple[Planes, Planes]:
        padded = workspace.array(f"{name} input", padded_shape, total_type(image.dtype))
        _smooth_and_pad(image, int(smooth), reach_y, reach_x, padded)
        planes = empty_planes(workspace, name, (parities * count, rows, columns), np.uint8, moves)
        planes.data[::count] = _VOID
        whole = planes if stride == 1 else empty_planes(workspace, f"{name} whole", (count, rows, width), np.uint8)
        _encode(padded, reach_y, reach_x, neighbours, void, stride, whole)
        if stride > 1:
            _deal_columns(whole, rows, columns, parities, planes)
        return planes, by_columns(planes, workspace, name)

    def source(left: Planes, right: Planes) -> _Codes:
        left_planes = tuple(range(0, left.data.size, left.data[0].size))
        moves = steps * right.x_stride + parities * count * right.data[0].size
        return _Codes(left, right, left_planes, moves, (leftwards[0], len(leftwards)), neutral_census(len(offsets)))

    left, right = workspace.together(
        lambda: encode("left codes", views.left, views.left_void, range(1), 1),
        lambda: encode("right codes", views.right, views.right_void, leftwards, stride),
    )
    spec = CostSpec(rows, columns, disparities, CostUnits(len(offsets)), stride)
    return Costs(spec, Sources(*map(source, left, right, strict=True)))
