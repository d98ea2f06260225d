"""From SurfaceNet's advice to a plane at each pixel."""

from collections.abc import Sequence

import numpy as np

from stereoline.kernels.compiling import inline, kernel
from stereoline.kernels.cpu.evidence import RUN, flat, flat_maps, new_planes, run_from
from stereoline.kernels.cpu.refine import new_maps
from stereoline.kernels.cpu.simd import Vector, at, loader, splat, store
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.surfaces import (
    ADVICE,
    MOMENTS,
    TRUST,
    Opinions,
    cell_of,
    height_of,
    plane_of,
    room_beside,
    weighed_offer,
    write_moments,
    write_result,
)
from stereoline.kernels.types import Array, Floats, Maps, Pointer

_load_eight = loader(8)


@kernel
def _offer_rows(
    top: int, bottom: int, given: Opinions, current: Floats, advice: Floats, moments: Array, links: Floats
) -> None:
    opinions, width, planes = flat(given), given.shape[1], new_planes()
    weights, disparities = at(planes, ADVICE * RUN), at(planes, (ADVICE + 1) * RUN)
    down, right = at(planes, (ADVICE + 2) * RUN), at(planes, (ADVICE + 3) * RUN)
    for y in range(top, bottom):
        x = 0
        while x < width:
            count, room = run_from(x, width), room_beside(x, width)
            for i in range(count):
                cell = at(at(advice, 0), cell_of(y, x + i, width) * ADVICE)
                for channel in range(ADVICE):
                    planes[channel * RUN + i] = cell[channel]
            for i in range(count):
                a = at(planes, i)
                own = a[0], a[RUN], a[2 * RUN], a[3 * RUN], a[4 * RUN], a[5 * RUN], a[6 * RUN], a[7 * RUN]
                weights[i], disparities[i], down[i], right[i] = weighed_offer(
                    opinions, at(current, 0), own, y, x + i, room
                )
            for i in range(count):
                write_moments(np.float64(weights[i]), np.float64(disparities[i]), y, x + i, at(moments, y, x + i))
                links[y, x + i, 0], links[y, x + i, 1] = down[i], right[i]
            x += count


@inline
def _moments_at(values: Pointer, pixel: int) -> tuple[Vector, float]:
    """In two parts, since LLVM takes a vector of nine apart if a loop carries it."""
    return _load_eight(values, pixel * MOMENTS), values[pixel * MOMENTS + 8]


@inline
def _mix(values: Pointer, pixel: int, kept: float, link: float, other: tuple[Vector, float]) -> tuple[Vector, float]:
    most, last = _moments_at(values, pixel)
    most, last = splat(kept, most) * most + splat(link, most) * other[0], kept * last + link * other[1]
    store(values, pixel * MOMENTS, most)
    values[pixel * MOMENTS + 8] = last
    return most, last


@inline
def _back(values: Pointer, pixel: int, link: float, after: tuple[Vector, float], onward: Array) -> tuple[Vector, float]:
    if len(onward):
        for cell in range(pixel * MOMENTS, (pixel + 1) * MOMENTS):
            at(onward, 0)[cell] = values[cell]
    return _mix(values, pixel, 1 - link * link, link, after)  # what came from here is in `after` too


@kernel
def _spread_lines(first: int, stop: int, moments: Array, links: Floats, axis: int, onward: Array) -> None:
    (height, width, _), values, shares = moments.shape, at(moments, 0), at(links, 0, 0, axis)
    if axis:
        for start in range(first * width, stop * width, width):
            total = _moments_at(values, start)
            for pixel in range(start + 1, start + width):
                total = _mix(values, pixel, 1.0, np.float64(shares[2 * pixel - 2]), total)
            for pixel in range(start + width - 2, start - 1, -1):
                total = _back(values, pixel, np.float64(shares[2 * pixel]), total, onward)
    else:
        for y in range(height - 1):
            for pixel in range(y * width + first, y * width + stop):
                _mix(values, pixel + width, 1.0, np.float64(shares[2 * pixel]), _moments_at(values, pixel))
        for y in range(height - 2, -1, -1):
            for pixel in range(y * width + first, y * width + stop):
                _back(values, pixel, np.float64(shares[2 * pixel]), _moments_at(values, pixel + width), onward)


def spread(workspace: CpuWorkspace, moments: Array, links: Floats, axis: int, onward: Array | None = None) -> None:
    """Add to each pixel's moments those of its whole line, each times the links in between.

    `onward` gets the sums up to each pixel, but for a line's last.
    """
    workspace.split(
        _spread_lines, moments.shape[1 - axis], moments, links, axis, moments[:0] if onward is None else onward
    )


@kernel
def _result_rows(
    top: int, bottom: int, given: Opinions, advice: Floats, moments: Array, blanked: int, out: Maps
) -> None:
    opinions, width, maps, fitted = flat(given), given.shape[1], flat_maps(out), new_planes()
    for y in range(top, bottom):
        for x in range(0, width, RUN):
            count, trust = min(width - x, RUN), at(fitted, RUN)
            for i in range(count):
                fitted[i] = height_of(plane_of(at(at(moments, y, x), i * MOMENTS)), y, np.int32(x + i))
            for i in range(count):
                trust[i] = at(advice, 0)[cell_of(y, x + i, width) * ADVICE + TRUST]
            for i in range(count):
                write_result(opinions, fitted[i], trust[i], y * width + x + i, blanked, maps)


def fit_planes(
    workspace: CpuWorkspace, opinions: Opinions, current: Floats, advice: Floats, axes: Sequence[int], blanked: int
) -> Maps:
    """New maps, after spreading along each of the axes in turn. Disparities with a flag in `blanked` are NaN."""
    moments = workspace.array("evidence or moments", (*opinions.shape, MOMENTS), np.float64)
    links, maps = workspace.array("links", (*opinions.shape, 2), np.float32), new_maps(*opinions.shape)
    workspace.split(_offer_rows, len(links), opinions, current, advice, moments, links)
    for axis in axes:
        spread(workspace, moments, links, axis)
    workspace.split(_result_rows, len(links), opinions, advice, moments, blanked, maps)
    return maps
