"""A cost volume from a network, band by band: no view's features are ever held whole."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stereoline.kernels.types import Array, Bytes, CostSpec, Window
from stereoline.networks.running import for_kernels, inferring, map_pieces, new_tensor, spans, window_of
from stereoline.networks.siamese import Siamese

_BAND_ROWS, _TILE_COLUMNS, _BLOCK_COLUMNS = 48, 160, 64


def partners(
    block: slice, disparities: range, voids: Sequence[Tensor], device: torch.device
) -> tuple[Tensor, Tensor | None]:
    """The right columns for `block_of_costs`, held within the image, and its `missing`. `voids` are whole rows."""
    # From right to left, so that a pixel's labels lie side by side.
    matches = torch.arange(block.stop - 1 - disparities[0], block.start - 1 - disparities[-1], -1)
    inside = matches.clamp(0, voids[1].shape[1] - 1)
    missing = voids[1][:, inside] | (matches != inside)
    if not (missing.any() or voids[0][:, block].any()):
        return inside.to(device), None
    return inside.to(device), (missing.unfold(1, len(disparities), 1).flip(1) | voids[0][:, block, None]).to(device)


def _features(network: Siamese, padded: Tensor, is_right: bool) -> Tensor:
    margin = 2 * network.reach
    tiles = spans(padded.shape[1] - margin, _TILE_COLUMNS, padded.device)
    return torch.cat([network.features(padded[None, :, at.start : at.stop + margin], is_right)[0] for at in tiles], 1)


def _fill_band(network: Siamese, images: list[Tensor], voids: list[Tensor], spec: CostSpec, out: Tensor) -> None:
    left, right = _features(network, images[0], False), _features(network, images[1], True)
    factor, addend = map(float, spec.units.scaling(np.uint8 if out.dtype == torch.uint8 else np.float32))
    for block in spans(spec.width, _BLOCK_COLUMNS, out.device):
        columns, missing = partners(block, spec.disparities, voids, out.device)
        costs = network.block_of_costs(left[:, block], right.index_select(1, columns), missing, (factor, addend))
        out[:, block] = costs if out.dtype == torch.uint8 else costs.clamp(0, 1)


def cost_volume(
    network: Siamese,
    images: Sequence[Array],
    voids: Sequence[Bytes],
    spec: CostSpec,
    dtype: type,
    threads: int,
    window: Window | None = None,
) -> Any:
    """H x W x D, where the network is, from a window of views on the host."""
    device, margin = next(network.parameters()).device, 2 * network.reach
    padded = [
        torch.from_numpy(window_of(network.prepared(*view), window, margin)).to(device)
        for view in zip(images, voids, strict=True)
    ]
    holes, volume = (
        [torch.from_numpy(window_of(void, window, 0) != 0) for void in voids],
        new_tensor(spec.shape, dtype, device),
    )

    @inferring(device)
    def fill(rows: slice) -> None:
        band = [image[rows.start : rows.stop + margin] for image in padded]
        _fill_band(network, band, [hole[rows] for hole in holes], spec, volume[rows])

    map_pieces(fill, spans(spec.height, _BAND_ROWS, device), threads, device)
    return for_kernels(volume)
