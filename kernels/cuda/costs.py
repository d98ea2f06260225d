"""Cost sources: what lets SGM compute costs as it goes, or read them from a volume, with the same code.

A source is a named tuple that implements `read_costs`. A volume on the card is H x W x `Share.pitch`.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.cuda import ptx
from stereoline.kernels.cuda.compiling import WARP, generic, implements, kernel
from stereoline.kernels.cuda.warps import lane_index, place, warp_index
from stereoline.kernels.cuda.words import Share, first_label, first_loaded_label, load_words, share_for, store_words
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.rules import quantised
from stereoline.kernels.types import Array, Costs, CostSpec, Integer, Pointer


@generic
def read_costs(source: Any, share: Share, y: Integer, x: Integer, words: Pointer) -> None:
    """Fill in the lane's share of that pixel's costs. Past the last label they may be anything."""
    raise NotImplementedError


class Stored(NamedTuple):
    volume: Pointer
    width: np.int32


@implements(read_costs, Stored)
def _read_stored(source: Stored, share: Share, y: Integer, x: Integer, words: Pointer) -> None:
    cell = ptx.wide_product(y * source.width + x, share.pitch) + first_loaded_label(share)
    load_words(share.ceiling, ptx.at(source.volume, cell), words, share.words)


def new_volume(workspace: CudaWorkspace, spec: CostSpec, dtype: DTypeLike) -> Costs:
    pitch = int(share_for(len(spec.disparities), dtype).pitch)
    return Costs(spec, Stored(workspace.array("volume", (spec.height, spec.width, pitch), dtype), np.int32(spec.width)))


@kernel
def _convert(pixels: int, labels: int, pitch: int, volume: Pointer, scaling: tuple[Any, Any], out: Pointer) -> None:
    pixel = warp_index()
    if pixel < pixels:
        for label in range(lane_index(), labels, WARP):
            out[pixel * pitch + label] = quantised(np.float32(volume[pixel * labels + label]), scaling)


def stored_costs(workspace: CudaWorkspace, volume: Any, spec: CostSpec, dtype: DTypeLike) -> Costs:
    """The costs in an H x W x D volume, for paths of `dtype`. One on the card is read in place, if its layout fits."""
    volume, labels = workspace.on_card("given volume", volume), len(spec.disparities)
    pitch = int(share_for(labels, dtype).pitch)
    if volume.dtype == dtype and pitch == labels and volume.address % 16 == 0:
        return Costs(spec, Stored(volume, np.int32(spec.width)))
    costs, pixels = new_volume(workspace, spec, dtype), spec.height * spec.width
    scaling = spec.units.conversion(volume.dtype, dtype)
    workspace.launch(_convert, pixels * WARP, pixels, labels, pitch, volume, scaling, costs.source.volume)
    return costs


@kernel
def _write_rows(source: Any, share: Share, top: int, width: int, pixels: int, out: Pointer) -> None:
    pixel, words = warp_index(), ptx.registers(share.room, share.ceiling)
    if pixel < pixels and first_label(share) < share.pitch:
        row, x = place(pixel, width)
        read_costs(source, share, top + row, x, words)
        store_words(share.ceiling, ptx.at(out, pixel * share.pitch + first_label(share)), words, share.words)


def _written_out(workspace: CudaWorkspace, costs: Costs, rows: range, dtype: DTypeLike) -> Any:
    share, width = share_for(len(costs.spec.disparities), dtype), costs.spec.width
    out, pixels = workspace.array("cost rows", (len(rows), width, int(share.pitch)), dtype), len(rows) * width
    workspace.launch(_write_rows, pixels * WARP, costs.source, share, rows.start, width, pixels, out)
    return out


def cost_rows(workspace: CudaWorkspace, costs: Costs, rows: range, dtype: DTypeLike) -> Array:
    """Those rows of the H x W x D volume, on the host."""
    return np.asarray(_written_out(workspace, costs, rows, dtype))[..., : len(costs.spec.disparities)]


def dense_costs(workspace: CudaWorkspace, costs: Costs, dtype: DTypeLike) -> Any:
    """The whole volume on the card: a stored one in place, and any other written out."""
    if isinstance(costs.source, Stored):
        return costs.source.volume
    return _written_out(workspace, costs, range(costs.spec.height), dtype)
