"""A cost volume from MC-CNN, band by band: no view's features are ever held whole."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from stereoline.intensities import standardised
from stereoline.kernels.types import CostSpec, Views
from stereoline.networks.mc_cnn import McCnn
from stereoline.networks.running import for_kernels, inferring, map_pieces, new_tensor, spans

_BAND_ROWS, _TILE_COLUMNS, _BLOCK_COLUMNS = 48, 160, 64


def _features(network: McCnn, padded: Tensor, is_right: bool) -> Tensor:
    margin = 2 * network.reach
    tiles = spans(padded.shape[1] - margin, _TILE_COLUMNS, padded.device)
    return torch.cat([network.features(padded[None, :, at.start : at.stop + margin], is_right)[0] for at in tiles], 1)


def _fill_band(network: McCnn, images: list[Tensor], voids: list[Tensor], spec: CostSpec, out: Tensor) -> None:
    left, right = _features(network, images[0], False), _features(network, images[1], True)
    factor, addend = map(float, spec.units.scaling(np.uint8 if out.dtype == torch.uint8 else np.float32))
    neutral = float(network.neutral) * factor + addend
    columns = spans(spec.width, _BLOCK_COLUMNS, torch.device("cpu"))
    for block in columns:
        # From right to left, so that a pixel's labels lie side by side.
        matches = torch.arange(block.stop - 1 - spec.disparities[0], block.start - 1 - spec.disparities[-1], -1)
        inside = matches.clamp(0, spec.width - 1)
        costs = network.band_of_costs(left[:, block], right.index_select(1, inside.to(out.device)), (factor, addend))
        missing = voids[1][:, inside] | (matches != inside)
        if missing.any() or voids[0][:, block].any():
            missing = missing.unfold(1, len(spec.disparities), 1).flip(1) | voids[0][:, block, None]
            costs.masked_fill_(missing.to(out.device), neutral)
        out[:, block] = costs if out.dtype == torch.uint8 else costs.clamp(0, 1)


def cost_volume(network: McCnn, views: Views, spec: CostSpec, dtype: type, threads: int) -> Any:
    """H x W x D, where the network is, from views on the host. The images' borders are replicated."""
    device, margin = network.neutral.device, 2 * network.reach
    images = [
        torch.from_numpy(np.pad(standardised(image, void), network.reach, "edge")).to(device)
        for image, void in zip(views[:2], views[2:], strict=True)
    ]
    voids, volume = [torch.from_numpy(void != 0) for void in views[2:]], new_tensor(spec.shape, dtype, device)

    @inferring(device)
    def fill(rows: slice) -> None:
        band = [image[rows.start : rows.stop + margin] for image in images]
        _fill_band(network, band, [void[rows] for void in voids], spec, volume[rows])

    map_pieces(fill, spans(spec.height, _BAND_ROWS, device), threads, device)
    return for_kernels(volume)
