"""The correlation z of two feature maps, as the cost (1 - z) / 2.

A warp takes a few left pixels of a row, and its lanes take consecutive right pixels, several each. Every product of
the two is a cell of the volume, so a load serves several cells, and a warp's stores are consecutive labels.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import WARP, inline, kernel
from stereoline.kernels.cuda.costs import new_volume
from stereoline.kernels.cuda.warps import lane_index, place, warp_index
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.rules import product, quantised
from stereoline.kernels.types import DOT_CHAINS, NEUTRAL_ZNCC, Costs, CostSpec, Pointer

_LEFTS, _RIGHTS = 8, 5  # per lane; the rights of a warp span 128 labels of each of its lefts
_CELLS = _LEFTS * _RIGHTS


class Features(NamedTuple):
    """One view's float32 features, C x H x W, with an H x W factor that brings them to unit length."""

    values: Any
    inverse_norms: Any
    void: Any


class _Volume(NamedTuple):
    cells: Pointer
    height: int
    width: int
    first: int
    labels: int
    pitch: int
    scaling: tuple[np.float32, np.float32]


@inline
def _column(x: int, width: int) -> Any:
    return np.int32(min(max(x, 0), width - 1))


@inline
def _write(left: Features, right: Features, y: int, start: int, match: int, dots: Pointer, out: _Volume) -> None:
    """The cells of the warp's left pixels and one right pixel."""
    half, row = np.float32(0.5), y * out.width
    other = row + _column(match, out.width)
    is_missing = (match < 0) | (match >= out.width) | (right.void[other] != 0)
    for i in range(_LEFTS):
        x, label = start + i, start + i - out.first - match
        if (x < out.width) & (label >= 0) & (label < out.labels):
            cost = half - product(
                product(dots[i], product(left.inverse_norms[row + x], half)), right.inverse_norms[other]
            )
            cost = min(max(cost, np.float32(0)), np.float32(1))
            cost = np.float32(NEUTRAL_ZNCC) if is_missing | (left.void[row + x] != 0) else cost
            out.cells[(row + x) * out.pitch + label] = quantised(cost, out.scaling)


@kernel
def _correlate(left: Features, right: Features, channels: int, tiles: int, groups: int, out: _Volume) -> None:
    tile, group = place(warp_index(), groups)
    y, column = place(tile, tiles)
    if y >= out.height:
        return
    start, dots, sums = column * _LEFTS, ptx.registers(_CELLS, np.float32(0)), ptx.registers(_CELLS, np.float32(0))
    match = start + _LEFTS - 1 - out.first - group * _RIGHTS * WARP - lane_index()
    for cell in range(_CELLS):
        dots[cell] = 0
    for chain in range(DOT_CHAINS):
        for cell in range(_CELLS):
            sums[cell] = 0
        for channel in range(chain, channels, DOT_CHAINS):
            row = (channel * out.height + y) * out.width
            lefts, rights = ptx.at(left.values, row), ptx.at(right.values, row)
            for j in range(_RIGHTS):
                value = rights[_column(match - j * WARP, out.width)]
                for i in range(_LEFTS):
                    cell = j * _LEFTS + i
                    sums[cell] = ptx.fused_multiply_add(lefts[_column(start + i, out.width)], value, sums[cell])
        for cell in range(_CELLS):
            dots[cell] += sums[cell]
    for j in range(_RIGHTS):
        _write(left, right, y, start, match - j * WARP, ptx.at(dots, j * _LEFTS), out)


def correlation_costs(
    workspace: CudaWorkspace, left: Features, right: Features, spec: CostSpec, dtype: DTypeLike
) -> Costs:
    """A stored volume, for paths of `dtype`. Features on the card, such as a network's output, are read in place."""
    left, right = (
        Features(*(workspace.on_card(f"{side} {name}", array) for name, array in view._asdict().items()))
        for side, view in (("left", left), ("right", right))
    )
    (height, width, labels), costs = spec.shape, new_volume(workspace, spec, dtype)
    cells = costs.source.volume
    out = _Volume(cells, height, width, spec.disparities[0], labels, cells.shape[2], spec.units.scaling(dtype))
    tiles, groups = -(-width // _LEFTS), -(-(labels + _LEFTS - 1) // (_RIGHTS * WARP))
    workspace.launch(_correlate, height * tiles * groups * WARP, left, right, left.values.shape[0], tiles, groups, out)
    return costs
