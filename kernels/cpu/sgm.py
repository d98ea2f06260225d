"""Semi-global matching, band by band: first the vertical and diagonal axes, then the horizontal one and the winners."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.cpu.layers import Layer, fill_layer
from stereoline.kernels.cpu.paths import FIXED_BLOCKS, PATH_EXTRAS, Axis, Sweep, find_entering_paths
from stereoline.kernels.cpu.penalties import prices_by_axis
from stereoline.kernels.cpu.tiling import Tiling, choose_tiling
from stereoline.kernels.cpu.winners import Finish, finish_band
from stereoline.kernels.cpu.workspace import CpuWorkspace, lane_count, pitch_for, vector_count
from stereoline.kernels.types import (
    DIRECTIONS,
    Array,
    Costs,
    CostSpec,
    Penalties,
    Winners,
    largest_byte_penalty,
    total_type,
)


def _axis(index: int, spec: CostSpec, tiling: Tiling, dtype: DTypeLike) -> Axis:
    side, (height, width), labels = lane_count(dtype), spec[:2], len(spec.disparities)
    if index == 0:
        return Axis(0, 0, 0, width, tiling.segment * side, vector_count(height, dtype), tiling.in_order, width, labels)
    slope = DIRECTIONS[2 * index][1]
    bundles, shift = vector_count(width + abs(slope) * (height - 1), dtype), max(slope, 0) * (height - 1)
    return Axis(2 * index, slope, shift, height, tiling.band * side, bundles, True, width, labels)


def _begin_sweeps(
    costs: Costs, prices: list[Any], tiling: Tiling, dtype: DTypeLike, workspace: CpuWorkspace
) -> list[Sweep]:
    side = lane_count(dtype)
    pitch = pitch_for((len(costs.spec.disparities) + PATH_EXTRAS) * side, dtype)
    blocks = FIXED_BLOCKS + 2 * max(tiling.band, tiling.segment) * side
    scratch = workspace.array("tiles", (workspace.threads, blocks, pitch), dtype)
    sweeps = []
    for index, axis_prices in enumerate(prices):
        axis = _axis(index, costs.spec, tiling, dtype)
        entering = workspace.array(
            f"entering {index}", (-(-axis.length // axis.segment), axis.bundles, 2, pitch), dtype
        )
        source = costs.source.along_rows if index else costs.source.down_columns
        sweeps.append(Sweep(axis, source, axis_prices, entering, scratch))
        workspace.share(find_entering_paths, 2 * axis.bundles, sweeps[-1])
    return sweeps


def _totals_fit_bytes(spec: CostSpec, penalties: Penalties, paths: int) -> bool:
    penalty = largest_byte_penalty(penalties, spec.units)
    largest_path = int(spec.units.quantised([spec.units.largest, penalty], np.uint8).sum())
    return paths * largest_path < 255 and len(spec.disparities) <= 256


def semi_global_match(
    workspace: CpuWorkspace,
    costs: Costs,
    penalties: Penalties,
    paths: int,
    dtype: DTypeLike,
    take_totals: Callable[[Array], None] | None = None,
    tiling: Tiling | None = None,
) -> Winners:
    """The winners of the sum of 4 or 8 paths, valid until the next call. `dtype` is uint8 or float32.

    `take_totals` is given that sum too, in bands of rows x W x D.
    """
    spec, side, threads = costs.spec, lane_count(dtype), workspace.threads
    labels, totals = len(spec.disparities), total_type(dtype)
    is_narrow = dtype == np.uint8 and _totals_fit_bytes(spec, penalties, paths)
    tiling = tiling or choose_tiling(spec, paths, dtype, threads, take_totals is not None, workspace.band_bytes)
    prices = prices_by_axis(penalties, paths // 2, spec, dtype, workspace)
    horizontal, *others = _begin_sweeps(costs, prices, tiling, dtype, workspace)

    band_rows = tiling.band * side
    row_pitch = pitch_for((vector_count(spec.width, dtype) + 1) * labels * side, dtype)
    messages = workspace.array("layers", (len(others), band_rows, row_pitch), dtype)
    buffers = (
        workspace.array("squares", (threads, len(others) + 1, side, horizontal.scratch.shape[2]), dtype),
        maps := workspace.array("winners", (len(Winners._fields), spec.height, spec.width), totals),
        band_totals := workspace.array("totals", (band_rows if take_totals else 0, spec.width, labels), totals),
        workspace.array("square winners", (threads, len(Winners._fields), side, side), totals),
        workspace.array("column totals", (threads, labels, side), totals),
    )
    for band, top in enumerate(range(0, spec.height, band_rows)):
        rows = min(band_rows, spec.height - top)
        layers = tuple(Layer(sweep.axis, band, layer) for sweep, layer in zip(others, messages, strict=True))
        for sweep, layer in zip(others, layers, strict=True):
            workspace.share(fill_layer, sweep.axis.bundles, sweep, layer)
        pieces = vector_count(rows, dtype) * (1 if tiling.in_order else len(horizontal.entering))
        workspace.share(finish_band, pieces, horizontal, Finish(layers, is_narrow, *buffers))
        if take_totals:
            take_totals(band_totals[:rows])
    return Winners(maps[0].astype(np.uint16, copy=False), *maps[1:])
