"""Žbontar and LeCun's MC-CNN: one tower of convolutions for both views, and a comparison of their features."""

import itertools
from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stereoline.intensities import standardised
from stereoline.kernels.convolution import CHANNEL_BLOCK, Convolution
from stereoline.kernels.cpu.convolution import convolve
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import Array, Bytes, Floats
from stereoline.networks.architectures import AccurateTower, FastTower
from stereoline.networks.siamese import Siamese, diagonals


class McCnn(Siamese):
    neutral: Tensor  # the cost where a view has no pixel: training sets it to that of a near miss

    def __init__(self, architecture: FastTower) -> None:
        super().__init__()
        widths = [1, *[architecture.channels] * architecture.layers]
        self.tower = nn.ModuleList(nn.Conv2d(given, made, 3) for given, made in itertools.pairwise(widths))
        self.reach = architecture.layers
        self.register_buffer("neutral", torch.zeros(1))
        self._convolutions: list[Convolution] = []

    def hand_tower_to_kernels(self) -> None:
        """For finished weights on a CPU, where the kernels take under half of torch's time."""
        for layer in self.tower:
            taps, biases = (tensor.numpy() for tensor in layer.parameters())
            if len(biases) % CHANNEL_BLOCK == 0:  # in all layers, or in none
                self._convolutions.append(Convolution.of(taps, biases, 1, 0, -np.inf if layer is self.tower[-1] else 0))

    def _through_kernels(self, image: Tensor) -> Tensor:
        workspace, values = CpuWorkspace(1), np.ascontiguousarray(image[..., None].numpy())
        for index, layer in enumerate(self._convolutions):
            values = convolve(workspace, "", layer, values, None, "ab"[index % 2])
        return torch.from_numpy(values)[None]

    def _through_tower(self, images: Tensor) -> Tensor:
        if self._convolutions and len(images) == 1:
            return self._through_kernels(images[0])
        values = images[..., None].permute(0, 3, 1, 2)  # channels last
        for index, layer in enumerate(self.tower):
            values = layer(values.relu_() if index else values)
        return values.permute(0, 2, 3, 1)

    def prepared(self, image: Array, void: Bytes) -> Floats:
        return np.pad(standardised(image, void), self.reach, "edge")

    @abstractmethod
    def score(self, left: Tensor, right: Tensor) -> Tensor:
        """Of features, pair by pair: high for a match."""

    @abstractmethod
    def cost(self, score: Tensor) -> Tensor: ...

    @abstractmethod
    def band_of_costs(self, left: Tensor, right: Tensor, scaling: tuple[float, float]) -> Tensor:
        """`block_of_costs`, where nothing is missing."""

    def block_of_costs(
        self, left: Tensor, right: Tensor, missing: Tensor | None, scaling: tuple[float, float]
    ) -> Tensor:
        costs = self.band_of_costs(left, right, scaling)
        return costs if missing is None else costs.masked_fill_(missing, float(self.neutral) * scaling[0] + scaling[1])


class FastNetwork(McCnn):
    """The score is the cosine s, and the cost (1 - s) / 2."""

    def features(self, images: Tensor, is_right: bool) -> Tensor:
        values = self._through_tower(images).float()
        inverse_norms = 1 / torch.linalg.vector_norm(values, dim=3, keepdim=True).clamp(1e-12)
        return values * inverse_norms if values.requires_grad else values.mul_(inverse_norms)

    def score(self, left: Tensor, right: Tensor) -> Tensor:
        return (left * right).sum(-1)

    def cost(self, score: Tensor) -> Tensor:
        return (1 - score) / 2

    def band_of_costs(self, left: Tensor, right: Tensor, scaling: tuple[float, float]) -> Tensor:
        factor, addend = scaling
        return diagonals(torch.baddbmm(left.new_tensor(factor / 2 + addend), left, right.mT, alpha=-factor / 2))


class AccurateNetwork(McCnn):
    """The score is the logit of a match, and the cost the probability of none."""

    def __init__(self, architecture: AccurateTower) -> None:
        super().__init__(architecture)
        widths = [2 * architecture.channels, *[architecture.dense_width] * architecture.dense_layers, 1]
        self.head = nn.ModuleList(nn.Linear(given, made) for given, made in itertools.pairwise(widths))

    def features(self, images: Tensor, is_right: bool) -> Tensor:
        """The first dense layer is linear in its two halves, so each pixel's share of it is made once."""
        first = self.head[0]
        assert isinstance(first, nn.Linear)
        half = first.weight.chunk(2, dim=1)[is_right]
        return functional.linear(self._through_tower(images).relu_(), half, None if is_right else first.bias)

    def score(self, left: Tensor, right: Tensor) -> Tensor:
        values = left + right
        for layer in self.head[1:]:
            values = layer(values.relu_())
        return values[..., 0].float()

    def cost(self, score: Tensor) -> Tensor:
        return torch.sigmoid(-score)

    def band_of_costs(self, left: Tensor, right: Tensor, scaling: tuple[float, float]) -> Tensor:
        width, labels = left.shape[1], right.shape[1] - left.shape[1] + 1
        scores = [self.score(left[:, x, None], right[:, width - 1 - x :][:, :labels]) for x in range(width)]
        return self.cost(torch.stack(scores, 1)) * scaling[0] + scaling[1]
