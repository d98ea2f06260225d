"""The two networks of Knöbelreiter et al.'s hybrid CNN-CRF."""

import itertools
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stereoline.intensities import standardised_channels
from stereoline.kernels.types import Array, Bytes, Floats, Window
from stereoline.networks.architectures import PairwiseTower, UnaryTower
from stereoline.networks.running import for_kernels, inferring, map_pieces, new_tensor, spans, window_of, with_margin
from stereoline.networks.siamese import Siamese, diagonals

GAIN = 16  # on what the first filters see of texture, which is faint beside brightness and would be learned slowly
_TILE_ROWS, _TILE_COLUMNS = 32, 160


def _mirrored_margin(channels: list[Floats], reach: int) -> Floats:
    return np.pad(np.stack(channels, 2), ((reach, reach), (reach, reach), (0, 0)), "reflect")


def _tanh(values: Tensor) -> Tensor:
    """By way of the logistic function, which takes torch half the time on a CPU."""
    if values.requires_grad:
        return (values + values).sigmoid() * 2 - 1
    return values.mul_(2).sigmoid_().mul_(2).sub_(1)


def _through(tower: nn.ModuleList, images: Tensor) -> Tensor:
    weight, values = tower.get_parameter("0.weight"), images.permute(0, 3, 1, 2)  # channels last
    mean = weight.mean((2, 3), keepdim=True)
    with torch.autocast(values.device.type, enabled=False):  # bfloat16 would round faint texture away
        values = _tanh(functional.conv2d(values, mean + GAIN * (weight - mean), tower.get_parameter("0.bias")))
    for layer in tower[1:]:
        values = _tanh(layer(values))
    return values.permute(0, 2, 3, 1)


class UnaryCnn(Siamese):
    """The cost is 1 - p, for the softmax p over a pixel's correlations."""

    def __init__(self, architecture: UnaryTower) -> None:
        super().__init__()
        self.architecture, self.reach = architecture, (architecture.layers + 1) // 2
        widths = [
            architecture.image_channels + 2 * architecture.position,
            *[architecture.channels] * architecture.layers,
        ]
        self.tower = nn.ModuleList(
            nn.Conv2d(given, made, 2 if index else 3) for index, (given, made) in enumerate(itertools.pairwise(widths))
        )

    def prepared(self, image: Array, void: Bytes) -> Floats:
        channels = standardised_channels(image, void, self.architecture.image_channels)
        if self.architecture.position:
            channels += np.meshgrid(*(np.arange(side, dtype=np.float32) / side - 0.5 for side in void.shape[::-1]))
        return _mirrored_margin(channels, self.reach)

    def features(self, images: Tensor, is_right: bool) -> Tensor:
        return _through(self.tower, images).float()

    def scores(self, left: Tensor, right: Tensor, missing: Tensor | None) -> Tensor:
        scores = diagonals(left @ right.mT)
        return scores if missing is None else scores.masked_fill(missing, 0)

    def block_of_costs(
        self, left: Tensor, right: Tensor, missing: Tensor | None, scaling: tuple[float, float]
    ) -> Tensor:
        return probabilities(self.scores(left, right, missing)).mul_(-scaling[0]).add_(sum(scaling))


def probabilities(scores: Tensor) -> Tensor:
    """The softmax. Scores far below the best are raised, since subnormal floats are slow."""
    return scores.maximum(scores.detach().amax(-1, keepdim=True) - 40).softmax(-1)


class PairwiseCnn(nn.Module):
    """The edge weights of the CRF, and its two penalties."""

    reach = 2

    def __init__(self, architecture: PairwiseTower) -> None:
        super().__init__()
        self.architecture, width = architecture, architecture.channels
        self.tower = nn.ModuleList([nn.Conv2d(architecture.image_channels, width, 3), nn.Conv2d(width, width, 3)])
        self.output = nn.Linear(width, 2, bias=False)
        self.register_buffer("penalties", torch.zeros(2))  # P1 and P2

    def prepared(self, image: Array, void: Bytes) -> Floats:
        return _mirrored_margin(standardised_channels(image, void, self.architecture.image_channels), self.reach)

    def forward(self, image: Tensor) -> Tensor:
        """2 x H x W, as in `EdgeWeights`, of a prepared image or a part of it."""
        weights: Tensor = self.output(_through(self.tower, image[None])[0])
        return weights.float().abs().permute(2, 0, 1)


def learned_weights(network: PairwiseCnn, image: Array, void: Bytes, threads: int, window: Window | None = None) -> Any:
    """Where the network is, from an image on the host."""
    device, (height, width), margin = network.output.weight.device, window_of(void, window, 0).shape, 2 * network.reach
    padded = torch.from_numpy(window_of(network.prepared(image, void), window, margin)).to(device)
    weights = new_tensor((2, height, width), np.float32, device)

    @inferring(device)
    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        weights[:, rows, columns] = network(with_margin(padded, rows, columns, margin))

    tiles = itertools.product(spans(height, _TILE_ROWS, device), spans(width, _TILE_COLUMNS, device))
    map_pieces(fill, list(tiles), threads, device)
    return for_kernels(weights)
