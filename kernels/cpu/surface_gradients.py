"""The fit of planes for training: from given offers and links, and with its gradients."""

from collections.abc import Callable, Sequence

import numpy as np

from stereoline.kernels.compiling import kernel
from stereoline.kernels.cpu.evidence import flat
from stereoline.kernels.cpu.simd import at
from stereoline.kernels.cpu.surfaces import spread
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.surfaces import (
    MOMENTS,
    RIDGE,
    Opinions,
    height_of,
    offers_at,
    plane_of,
    room_beside,
    solved,
    write_moments,
)
from stereoline.kernels.types import Array, Floats


@kernel
def _write_offers(given: Opinions, current: Floats, out: Floats) -> None:
    for y in range(given.shape[0]):
        for x in range(given.shape[1]):
            offers = offers_at(flat(given), at(current, 0), y, x, room_beside(x, given.shape[1]))
            out[0, y, x], out[1, y, x], out[2, y, x], out[3, y, x] = offers


def offers_of(opinions: Opinions, current: Floats) -> Floats:
    out = np.empty((4, *opinions.shape), np.float32)
    _write_offers(opinions, current, out)
    return out


@kernel
def _write_moments(weights: Floats, disparities: Floats, out: Array) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            write_moments(np.float64(weights[y, x]), np.float64(disparities[y, x]), y, x, at(out, y, x))


@kernel
def _write_heights(moments: Array, out: Floats) -> None:
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            out[y, x] = height_of(plane_of(at(moments, y, x)), y, x)


@kernel
def _through_planes(moments: Array, gradient: Floats, out: Array) -> None:
    """A plane solves A p = b. So b's gradient solves that for the pixel, and A's is minus b's times p."""
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            plane, own, cell = plane_of(at(moments, y, x)), gradient[y, x] / moments[y, x, 0], at(out, y, x)
            (mean_x, mean_y, _), (slope_x, slope_y), level = plane.centre, plane.slopes, height_of(plane, 0, 0)
            by_x, by_y = solved(plane.inverse, own * (x - mean_x), own * (y - mean_y))
            by_one = own - by_x * mean_x - by_y * mean_y
            cell[0] = -by_one * level - RIDGE * (by_x * slope_x + by_y * slope_y)
            cell[1], cell[2] = -by_one * slope_x - by_x * level, -by_one * slope_y - by_y * level
            cell[3], cell[4], cell[5] = -by_x * slope_x, -by_x * slope_y - by_y * slope_x, -by_y * slope_y
            cell[6], cell[7], cell[8] = by_one, by_x, by_y


@kernel
def _through_links(
    forth: tuple[Array, Array], back: tuple[Array, Array], links: Floats, axis: int, out: Floats
) -> None:
    """Each pair holds `spread`'s onward sums and its result: of the moments, and of their gradient."""
    for y in range(out.shape[0] - 1 + axis):
        for x in range(out.shape[1] - axis):
            sent, sent_back, link, total = at(forth[0], y, x), at(back[0], y, x), np.float64(links[y, x, axis]), 0.0
            after, after_back = at(forth[1], y + 1 - axis, x + axis), at(back[1], y + 1 - axis, x + axis)
            for i in range(MOMENTS):
                total += sent[i] * (after_back[i] - link * sent_back[i]) + sent_back[i] * (after[i] - link * sent[i])
            out[y, x, axis] += total


@kernel
def _through_moments(gradient: Array, weights: Floats, disparities: Floats, out: Floats) -> None:
    for y in range(out.shape[1]):
        for x in range(out.shape[2]):
            by = at(gradient, y, x)
            by_product = by[6] + by[7] * x + by[8] * y
            by_weight = by[0] + x * (by[1] + by[3] * x + by[4] * y) + y * (by[2] + by[5] * y)
            out[0, y, x], out[1, y, x] = by_weight + by_product * disparities[y, x], by_product * weights[y, x]


def fit_with_gradients(
    weights: Floats, disparities: Floats, links: Floats, axes: Sequence[int]
) -> tuple[Floats, Callable[[Floats], tuple[Floats, Floats, Floats]]]:
    """The planes' heights, and what leads from their gradient to those of the three arrays."""
    workspace, heights, moments = CpuWorkspace(1), np.empty_like(weights), np.empty((*weights.shape, MOMENTS))
    _write_moments(weights, disparities, moments)
    sums: list[tuple[Array, Array]] = []
    for axis in axes:
        sums.append((np.empty_like(moments), sums[-1][1].copy() if sums else moments))
        spread(workspace, sums[-1][1], links, axis, sums[-1][0])
    _write_heights(sums[-1][1], heights)

    def gradients(gradient: Floats) -> tuple[Floats, Floats, Floats]:
        onward, by_moments = np.empty((2, *moments.shape))
        by_links, by_offers = np.zeros_like(links), np.empty((2, *weights.shape), np.float32)
        _through_planes(sums[-1][1], gradient, by_moments)
        for axis, forth in zip(axes[::-1], sums[::-1], strict=True):
            spread(workspace, by_moments, links, axis, onward)  # it is its own transpose
            _through_links(forth, (onward, by_moments), links, axis, by_links)
        _through_moments(by_moments, weights, disparities, by_offers)
        return by_offers[0], by_offers[1], by_links

    return heights, gradients
