"""From the coarse costs to a disparity for each pixel."""

import torch
from torch import Tensor
from torch.nn import functional

from stereoline.networks.cnn_crf import probabilities


def pixel_costs(costs: Tensor, scale: int) -> Tensor:
    """B x H x W x D, interpolated along the rows and the columns."""
    return functional.interpolate(costs.permute(0, 3, 1, 2), scale_factor=scale, mode="bilinear").permute(0, 2, 3, 1)


def between_planes(costs: Tensor, scale: int, labels: slice) -> Tensor:
    """Interpolated along the last axis. A product with a matrix is several times faster than torch's own way."""
    identity = torch.eye(costs.shape[-1], device=costs.device)
    return costs @ functional.interpolate(identity[None], scale_factor=scale, mode="linear")[0, :, labels]


def mean_label(chances: Tensor) -> Tensor:
    return chances @ torch.arange(chances.shape[-1], dtype=chances.dtype, device=chances.device)


def soft_argmin(costs: Tensor) -> Tensor:
    return mean_label(probabilities(-costs))
