"""The whole network: features, the concatenation's first convolution, and three hourglasses."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from stereoline.intensities import standardised_channels
from stereoline.kernels.types import Array, Bytes, Window
from stereoline.networks.architectures import SwNetShape
from stereoline.networks.swnet.entry import Entry
from stereoline.networks.swnet.extractor import Extractor
from stereoline.networks.swnet.layers import Layer
from stereoline.networks.swnet.regression import soft_argmin

MULTIPLE = 16  # of the sides and the range: the network halves them four times


class Planes(NamedTuple):
    """How a range of disparities lies in the volumes."""

    shifts: range  # of the right features
    labels: slice  # the range's own, among those that the planes stand for


def planes_for(disparities: range, feature_scale: int) -> Planes:
    first, skipped = divmod(disparities[0], feature_scale)
    covered = -(-(skipped + len(disparities)) // MULTIPLE) * MULTIPLE
    return Planes(range(first, first + covered // feature_scale), slice(skipped, skipped + len(disparities)))


class _Hourglass(nn.Module):
    def __init__(self, narrow: int) -> None:
        super().__init__()
        wide = 2 * narrow
        self.down = nn.ModuleList([Layer(3, narrow, wide, stride=2), Layer(3, wide, wide)])
        self.waist = nn.Sequential(Layer(3, wide, wide, stride=2), Layer(3, wide, wide))
        self.up = nn.ModuleList([Layer(3, wide, wide, up=True), Layer(3, wide, narrow, up=True, relu=False)])
        self.head = nn.ModuleList([Layer(3, narrow, narrow), Layer(3, narrow, 1, norm=False, relu=False)])


class SwNet(nn.Module):
    def __init__(self, shape: SwNetShape) -> None:
        super().__init__()
        self.architecture, narrow = shape, shape.feature_channels
        self.extractor = Extractor(shape)
        self.entry = Entry(3, 2 * narrow, narrow, stride=shape.volume_scale // shape.feature_scale)
        self.base = nn.ModuleList([Layer(3, narrow, narrow, relu=index < 2) for index in range(3)])
        self.hourglasses = nn.ModuleList(_Hourglass(narrow) for _ in range(3))

    @torch.no_grad()
    def initialise(self, generator: torch.Generator) -> None:
        for module in self.modules():
            if isinstance(module, Layer):
                module.weight.normal_(
                    0, math.sqrt(2 / (module.weight[0, 0].numel() * module.made)), generator=generator
                )
            elif isinstance(module, nn.Linear):
                nn.init.kaiming_uniform_(module.weight, generator=generator)
                module.bias.zero_()
            elif isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
                module.reset_parameters()
        for name, weight in self.named_parameters():
            if name.endswith("head.1.weight"):  # so that the first costs are nearly flat
                weight.div_(self.architecture.feature_channels)

    def prepared(self, image: Array, void: Bytes, window: Window = np.s_[:, :]) -> Tensor:
        """1 x C x H x W, padded at the top and the right."""
        channels = np.stack(
            [part[window] for part in standardised_channels(image, void, self.architecture.image_channels)], 2
        )
        rows, columns = (-side % MULTIPLE for side in channels.shape[:2])
        return torch.from_numpy(np.pad(channels, ((rows, 0), (0, columns), (0, 0))))[None].permute(0, 3, 1, 2)

    def costs(self, left: Tensor, right: Tensor, shifts: range, plainly: bool = False) -> Iterator[Tensor]:
        """After each hourglass, B x H x W x D at the volume's scale, from the features."""
        base = self.base[0]((self.entry.plainly if plainly else self.entry)(left, right, shifts))
        out = base = self.base[2](self.base[1](base), base)
        first_down = up = cost = None
        for hourglass in self.hourglasses:
            assert isinstance(hourglass, _Hourglass)
            down = hourglass.down[1](hourglass.down[0](out), up)
            first_down = down if first_down is None else first_down
            up = hourglass.up[0](hourglass.waist(down), first_down)
            out = hourglass.up[1](up, base)
            cost = hourglass.head[1](hourglass.head[0](out), cost)
            yield cost[:, 0].float()

    def forward(self, left: Tensor, right: Tensor, disparities: range) -> list[Tensor]:
        """The plain pass, on prepared images: three maps of B x H x W in training, and else the last."""
        shape = self.architecture
        shifts, labels = planes_for(disparities, shape.feature_scale)
        costs = list(self.costs(self.extractor(left), self.extractor(right), shifts, plainly=True))
        wanted = (cost[:, None] for cost in (costs if self.training else costs[-1:]))
        fine = (functional.interpolate(cost, scale_factor=shape.volume_scale, mode="trilinear") for cost in wanted)
        return [soft_argmin(cost[:, 0, :, :, labels]) + disparities[0] for cost in fine]
