"""How SGM's work is cut up. No choice here changes a result."""

from typing import NamedTuple

from numpy.typing import DTypeLike

from stereoline.kernels.cpu.simd import VECTOR_BYTES
from stereoline.kernels.cpu.workspace import lane_count, vector_count
from stereoline.kernels.types import CostSpec

# A tile's costs and messages should still be in the CPU's cache on the way back.
_TILE_BYTES = 5 << 20
_KEPT_BAND_BYTES = 32 << 20
# Following the onward path in advance adds about this much to a horizontal tile.
_OUT_OF_ORDER_COST = 1.2


class Tiling(NamedTuple):
    band: int  # rows, in vectors
    segment: int  # columns, in vectors
    in_order: bool  # see `Axis`; false gives more, smaller pieces


def even_part(whole: int, most: int) -> int:
    parts = -(-whole // max(most, 1))
    return -(-whole // parts)


def choose_tiling(
    spec: CostSpec, paths: int, dtype: DTypeLike, threads: int, keeps_totals: bool, most_bytes: int = 512 << 20
) -> Tiling:
    rows, columns = vector_count(spec.height, dtype), vector_count(spec.width, dtype)
    square_bytes = len(spec.disparities) * lane_count(dtype) * VECTOR_BYTES
    tile = _TILE_BYTES // (2 * square_bytes)
    layers = paths // 2 - 1
    band_bytes = _KEPT_BAND_BYTES // 2 if keeps_totals else most_bytes // layers
    band = even_part(rows, min(max(2 * tile, 2), band_bytes // (columns * square_bytes)))
    segment = tile - (layers - 1)  # each further layer's squares take the room of one
    rounds = -(-band // threads)
    if rounds * threads <= _OUT_OF_ORDER_COST * band:
        return Tiling(band, even_part(columns, segment), True)
    return Tiling(band, even_part(columns, min(segment, columns * band // (4 * threads))), False)
