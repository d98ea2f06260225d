"""Semi-global matching in two launches: all paths, then the winners."""

from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from stereoline.kernels.cuda.compiling import WARP, Constant
from stereoline.kernels.cuda.paths import Layers, batch_for, follow_paths, threads_for
from stereoline.kernels.cuda.penalties import prices_of
from stereoline.kernels.cuda.winners import PIXELS_PER_WARP, pick_winners, write_totals
from stereoline.kernels.cuda.words import share_for
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.types import Array, Costs, Penalties, Winners, largest_byte_penalty, total_type

_BAND_CELLS = 1 << 23


def semi_global_match(
    workspace: CudaWorkspace,
    costs: Costs,
    penalties: Penalties,
    paths: int,
    dtype: DTypeLike,
    take_totals: Callable[[Array], None] | None = None,
) -> Winners:
    height, width, labels = costs.spec.shape
    if dtype == np.uint8:
        largest_byte_penalty(penalties, costs.spec.units)
    share, pixels, totals = share_for(labels, dtype), height * width, total_type(dtype)
    cells = workspace.array("layers", (paths, pixels, int(share.pitch)), dtype)
    layers = Layers(cells, pixels * int(share.pitch), np.int32(height), np.int32(width), Constant(paths))
    prices, threads = prices_of(workspace, penalties, costs.spec, dtype), threads_for(height, width, paths)
    workspace.launch(follow_paths, threads, costs.source, prices, share, batch_for(share), layers, layers=paths)

    kinds = np.uint16, totals, totals, totals, totals
    winners = Winners(
        *(workspace.array(name, (height, width), kind) for name, kind in zip(Winners._fields, kinds, strict=True))
    )
    workspace.launch(pick_winners, -(-pixels // PIXELS_PER_WARP) * WARP, layers, share, pixels, winners)
    if take_totals:
        band = max(_BAND_CELLS // (width * labels), 1)
        for top in range(0, height, band):
            rows = min(band, height - top)
            out = workspace.array("totals", (rows, width, labels), totals)
            workspace.launch(write_totals, rows * width * WARP, layers, share, top * width, rows * width, out)
            take_totals(np.asarray(out))
    return winners
