"""SWNet's two halves, as the stages call them."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stereoline.kernels.types import Array, Bytes, Floats, Window
from stereoline.networks.cnn_crf import probabilities
from stereoline.networks.running import inferring, map_pieces, new_tensor, one_torch_thread, spans
from stereoline.networks.swnet.folding import folded
from stereoline.networks.swnet.network import MULTIPLE, SwNet, planes_for
from stereoline.networks.swnet.regression import between_planes, mean_label, pixel_costs

_TILE_ROWS, _TILE_COLUMNS = 32, 96
_AGREEING = 1  # labels to each side of the result, whose probability is its confidence


class Regression(NamedTuple):
    labels: Floats  # H x W, not rounded
    confidence: Floats
    volume: Floats  # at the volume's scale, and of the padded image
    first_disparity: int  # of the volume


def features_of(
    network: SwNet, images: Sequence[Array], voids: Sequence[Bytes], window: Window, threads: int
) -> list[Tensor]:
    """H x W x C for each view, of its padded image."""
    device, extractor = network.entry.weight.device, folded(network, threads).extractor
    with inferring(device), one_torch_thread():
        prepared = (network.prepared(image, void, window).to(device) for image, void in zip(images, voids, strict=True))
        return [extractor(image)[0].permute(1, 2, 0) for image in prepared]


def _near(chances: Tensor, centres: Tensor, reach: int) -> Tensor:
    """The chances of the labels within reach of each centre."""
    labels = centres[..., None] + torch.arange(-reach, reach + 1, device=chances.device)
    inside = labels.clamp(0, chances.shape[-1] - 1)
    return chances.gather(-1, inside) * (inside == labels)


def _regressed(costs: Tensor, window: int) -> tuple[Tensor, Tensor]:
    chances = probabilities(costs.neg_())
    if window:
        peak = chances.max(-1).indices
        near = _near(chances, peak, window)
        labels = peak - window + mean_label(near) / near.sum(-1)
    else:
        labels = mean_label(chances)
    labels = labels.clamp_(0, costs.shape[-1] - 1)
    return labels, _near(chances, labels.round().long(), _AGREEING).sum(-1).clamp_(max=1)


def regress(
    network: SwNet,
    features: Sequence[Array | Tensor],
    shape: tuple[int, int],
    disparities: range,
    window: int,
    threads: int,
) -> Regression:
    """With a `window`, the soft argmin takes only the labels that near to the best."""
    device, scale = network.entry.weight.device, network.architecture.volume_scale
    shifts, own = planes_for(disparities, network.architecture.feature_scale)
    with inferring(device), one_torch_thread():
        left, right = (torch.as_tensor(view, device=device)[None].permute(0, 3, 1, 2) for view in features)
        *_, volume = folded(network, threads).costs(left, right, shifts)
    maps, padding = new_tensor((2, *shape), np.float32, device), (-shape[0] % MULTIPLE, 0)

    @inferring(device)
    def fill(tile: tuple[slice, slice]) -> None:
        pixels = [(part.start + before, part.stop + before) for part, before in zip(tile, padding, strict=True)]
        cells = [slice(max(start // scale - 1, 0), stop // scale + 2) for start, stop in pixels]
        rows, columns = (
            slice(start - scale * part.start, stop - scale * part.start)
            for (start, stop), part in zip(pixels, cells, strict=True)
        )
        costs = pixel_costs(volume[:, cells[0], cells[1]], scale)[0, rows, columns]
        maps[0][tile], maps[1][tile] = _regressed(between_planes(costs.contiguous(), scale, own), window)

    tiles = itertools.product(spans(shape[0], _TILE_ROWS, device), spans(shape[1], _TILE_COLUMNS, device))
    map_pieces(fill, list(tiles), threads, device)
    labels, confidence = maps.cpu().numpy()
    return Regression(labels, confidence, volume[0].cpu().numpy(), disparities[0] - own.start)
