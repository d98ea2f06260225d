"""From SurfaceNet's advice to a plane at each pixel."""

from collections.abc import Sequence

import numpy as np

from stereoline.kernels.compiling import kernel
from stereoline.kernels.cpu.evidence import flat, flat_maps
from stereoline.kernels.cpu.refine import new_maps
from stereoline.kernels.cpu.simd import at, claim, loader, splat, store
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.surfaces import (
    ADVICE,
    MOMENTS,
    TRUST,
    Opinions,
    cell_of,
    height_of,
    plane_of,
    write_offer,
    write_result,
)
from stereoline.kernels.types import Array, Floats, Maps

_BUNDLE = (80, 4)  # columns or rows side by side; with fewer columns, cores prefetch each other's
_load_moments = loader(MOMENTS)


@kernel
def _offer_rows(
    top: int, bottom: int, given: Opinions, current: Floats, advice: Floats, moments: Array, links: Floats
) -> None:
    opinions, width = flat(given), given.shape[1]
    for y in range(top, bottom):
        for x in range(width):
            own = at(at(advice, 0), cell_of(y, x, width) * ADVICE)
            write_offer(opinions, at(current, 0), own, y, x, (at(moments, y, x), at(links, y, x)))


@kernel
def _spread_lines(counter: Array, pieces: int, _: int, moments: Array, links: Floats, axis: int, onward: Array) -> None:
    length, lines, width = moments.shape[axis], moments.shape[1 - axis], moments.shape[1]
    along, across = (1, width) if axis else (width, 1)
    values, shares, piece = at(moments, 0), at(links, 0, 0, axis), claim(counter)
    while piece < pieces:
        first, stop = piece * _BUNDLE[axis], min((piece + 1) * _BUNDLE[axis], lines)
        for step in range(length - 1):
            for line in range(first, stop):
                pixel = step * along + line * across
                here, after = _load_moments(values, pixel * MOMENTS), _load_moments(values, (pixel + along) * MOMENTS)
                store(values, (pixel + along) * MOMENTS, after + splat(shares[2 * pixel], here) * here)
        for step in range(length - 2, -1, -1):
            for line in range(first, stop):
                pixel = step * along + line * across
                here, after = _load_moments(values, pixel * MOMENTS), _load_moments(values, (pixel + along) * MOMENTS)
                if len(onward):
                    store(at(onward, 0), pixel * MOMENTS, here)
                link = splat(shares[2 * pixel], here)
                # What came from here is in `after` too, and must not return.
                store(values, pixel * MOMENTS, here + link * (after - link * here))
        piece = claim(counter)


def spread(workspace: CpuWorkspace, moments: Array, links: Floats, axis: int, onward: Array | None = None) -> None:
    """Add to each pixel's moments those of its whole line, each times the links in between.

    `onward` gets the sums up to each pixel, but for a line's last.
    """
    bundles = -(-moments.shape[1 - axis] // _BUNDLE[axis])
    workspace.share(_spread_lines, bundles, moments, links, axis, moments[:0] if onward is None else onward)


@kernel
def _result_rows(
    top: int, bottom: int, given: Opinions, advice: Floats, moments: Array, blanked: int, out: Maps
) -> None:
    opinions, width, maps = flat(given), given.shape[1], flat_maps(out)
    for y in range(top, bottom):
        for x in range(width):
            fitted = np.float32(height_of(plane_of(at(moments, y, x)), y, x))
            write_result(
                opinions, fitted, at(advice, 0)[cell_of(y, x, width) * ADVICE + TRUST], y * width + x, blanked, maps
            )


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
