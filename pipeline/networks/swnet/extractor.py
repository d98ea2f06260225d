"""From an image to its features: a backbone, a context module, and their fusion."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from stereoline.networks.architectures import SwNetShape
from stereoline.networks.swnet.layers import FirstLayer, Layer

_BLOCKS = {"resnet34": (3, 8, 3, 3), "resnet50": (3, 16, 3, 3), "resnet101": (3, 26, 18, 3)}
_WINDOWS = (64, 32, 16, 8)


class _Residual(nn.Module):
    def __init__(self, given: int, made: int, stride: int, dilation: int) -> None:
        super().__init__()
        self.first = Layer(2, given, made, stride=stride, dilation=dilation)
        self.second = Layer(2, made, made, dilation=dilation, relu=False)
        reshapes = stride > 1 or given != made
        self.shortcut = Layer(2, given, made, size=1, stride=stride, relu=False) if reshapes else nn.Identity()

    def forward(self, values: Tensor) -> Tensor:
        result: Tensor = self.second(self.first(values), self.shortcut(values))
        return result


class _Pooled(nn.Module):
    """A branch of spatial pyramid pooling."""

    def __init__(self, given: int, made: int, window: int, averages: bool) -> None:
        super().__init__()
        self.window, self.averages, self.layer = window, averages, Layer(2, given, made, size=1)

    def forward(self, values: Tensor) -> Tensor:
        window = [min(self.window, side) for side in values.shape[2:]]
        pooled = functional.avg_pool2d(values, window) if self.averages else functional.max_pool2d(values, window)
        return functional.interpolate(self.layer(pooled), values.shape[2:], mode="bilinear")


def _backbone(shape: SwNetShape) -> list[nn.Sequential]:
    """Its parts. The fusion gets the output of each, and the context module that of the last."""
    is_shallow, stride = shape.backbone == "shallow", shape.scale // 2
    given = shape.channels(64 if is_shallow else 32)
    layers: list[nn.Module] = [FirstLayer(2, shape.image_channels, given, stride=2), Layer(2, given, given)]
    layers.append(Layer(2, given, given, stride=stride if is_shallow else 1))
    if is_shallow:
        return [nn.Sequential(*layers)]
    counts = _BLOCKS[shape.backbone]
    for stage, (count, made) in enumerate(zip(counts, map(shape.channels, (32, 64, 128, 128)), strict=True)):
        for block in range(count):
            layers.append(_Residual(given, made, stride if (stage, block) == (1, 0) else 1, 2 if stage == 3 else 1))
            given = made
    return [nn.Sequential(*layers[: -sum(counts[2:])]), nn.Sequential(*layers[-sum(counts[2:]) :])]


class Extractor(nn.Module):
    def __init__(self, shape: SwNetShape) -> None:
        super().__init__()
        is_shallow, made = shape.backbone == "shallow", shape.feature_channels
        skipped = [shape.channels(count) for count in ((64,) if is_shallow else (64, 128))]
        self.backbone, self.branches = nn.ModuleList(_backbone(shape)), nn.ModuleList()
        if shape.context == "aspp":
            self.branches += [Layer(2, skipped[-1], made, dilation=rate) for rate in shape.dilations]
        elif shape.context != "none":
            self.branches += [_Pooled(skipped[-1], made, window, shape.context == "spp-average") for window in _WINDOWS]
        context, hidden = made * len(self.branches), shape.channels(128)
        self.excitation = self.fusion = None
        if shape.fusion and shape.context == "aspp":
            self.excitation = nn.Sequential(
                nn.Linear(context, context // 4), nn.ReLU(), nn.Linear(context // 4, context), nn.Sigmoid()
            )
        if shape.fusion:
            self.fusion = nn.Sequential(
                Layer(2, sum(skipped) + context, hidden, stride=shape.feature_scale // shape.scale),
                Layer(2, hidden, made, size=3 if is_shallow else 1, norm=False, relu=False),
            )

    def forward(self, images: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for part in self.backbone:
            skips.append(part(skips[-1] if skips else images))
        branches: list[Tensor] = [branch(skips[-1]) for branch in self.branches]
        if self.fusion is None:
            return sum(branches[1:], branches[0])
        if self.excitation is not None:
            weights = self.excitation(torch.cat([branch.mean((2, 3)) for branch in branches], 1))[:, :, None, None]
            branches = list(map(torch.mul, branches, weights.chunk(len(branches), 1), strict=True))
        features: Tensor = self.fusion(torch.cat(skips + branches, 1))
        return features
