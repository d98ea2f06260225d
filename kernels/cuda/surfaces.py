"""From SurfaceNet's advice to a plane at each pixel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import kernel
from stereoline.kernels.cuda.evidence import opinions_on_card
from stereoline.kernels.cuda.refine import new_maps
from stereoline.kernels.cuda.warps import place, thread_index
from stereoline.kernels.cuda.workspace import CudaWorkspace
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
from stereoline.kernels.types import Maps, Pointer


@kernel
def _offer(opinions: Opinions, current: Pointer, advice: Pointer, moments: Pointer, links: Pointer) -> None:
    pixel, (height, width) = thread_index(), opinions.shape
    if pixel < height * width:
        y, x = place(pixel, width)
        own = ptx.at(advice, cell_of(y, x, width) * ADVICE)
        weight, disparity, down, right = weighed_offer(opinions, current, own, y, x, room_beside(x, width))
        write_moments(np.float64(weight), np.float64(disparity), y, x, ptx.at(moments, pixel * MOMENTS))
        links[2 * pixel], links[2 * pixel + 1] = down, right


@kernel
def _spread(moments: Pointer, links: Pointer, axis: int, length: int, lines: int, pitches: tuple[int, int]) -> None:
    """A thread takes one moment along one line, and back."""
    line, moment = place(thread_index(), MOMENTS)
    if line < lines:
        first, along = np.int64(line) * pitches[1], pitches[0]
        values, shares = ptx.at(moments, first * MOMENTS + moment), ptx.at(links, 2 * first + axis)
        total = values[0]
        for step in range(1, length):
            total = values[step * along * MOMENTS] + np.float64(shares[2 * (step - 1) * along]) * total
            values[step * along * MOMENTS] = total
        for done in range(2, length + 1):
            pixel = (length - done) * along
            here, link = values[pixel * MOMENTS], np.float64(shares[2 * pixel])
            total = here + link * (total - link * here)
            values[pixel * MOMENTS] = total


@kernel
def _result(opinions: Opinions, advice: Pointer, moments: Pointer, blanked: int, out: Maps) -> None:
    pixel, (height, width) = thread_index(), opinions.shape
    if pixel < height * width:
        y, x = place(pixel, width)
        fitted = np.float32(height_of(plane_of(ptx.at(moments, pixel * MOMENTS)), y, x))
        write_result(opinions, fitted, advice[cell_of(y, x, width) * ADVICE + TRUST], pixel, blanked, out)


def fit_planes(
    workspace: CudaWorkspace, opinions: Opinions, current: Any, advice: Any, axes: Sequence[int], blanked: int
) -> Maps:
    opinions, (height, width) = opinions_on_card(workspace, opinions), opinions.shape
    current, advice = workspace.on_card("current", current), workspace.on_card("advice", advice)
    moments = workspace.array("moments", (height, width, MOMENTS), np.float64)
    links = workspace.array("links", (height, width, 2), np.float32)
    workspace.launch(_offer, height * width, opinions, current, advice, moments, links)
    for axis in axes:
        length, lines, pitches = (width, height, (1, width)) if axis else (height, width, (width, 1))
        workspace.launch(_spread, lines * MOMENTS, moments, links, axis, length, lines, pitches)
    maps = new_maps(workspace.result, "fitted ", opinions.shape)
    workspace.launch(_result, height * width, opinions, advice, moments, blanked, maps)
    return maps
