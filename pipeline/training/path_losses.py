"""SGM-Net's losses. Each takes path costs, N x D, and true labels, N, and gives N values."""

import torch
from torch import Tensor


def path_loss(paths: Tensor, truth: Tensor, margin: float) -> Tensor:
    """The true label must be cheaper than each other one, by the margin."""
    return (paths.gather(1, truth[:, None]) - paths + margin).relu().sum(1) - margin


def neighbour_loss(paths: Tensor, penalties: Tensor, truth: Tensor, next_truth: Tensor, margin: float) -> Tensor:
    """The true step must be the cheapest way into the next pixel's true label. `penalties` are N x 4."""
    delta = next_truth[:, None] - torch.arange(paths.shape[1], device=paths.device)
    p1_up, p1_down, p2_up, p2_down = penalties.T[..., None]
    paid = p1_up * (delta == 1) + p1_down * (delta == -1) + p2_up * (delta > 1) + p2_down * (delta < -1)
    return path_loss(paths + paid, truth, margin)


def decision_loss(totals: Tensor, truth: Tensor, tolerance: float, softness: float, invariance: float) -> Tensor:
    """The chance of an error, if the label were drawn by a softmax over the four paths' sum."""
    # Large penalties sharpen the softmax without changing a decision, so its temperature grows with the spread.
    totals = totals - totals.amin(1, keepdim=True)
    temperature = softness * (totals.mean(1, keepdim=True) + 0.05) ** invariance
    is_wrong = (torch.arange(totals.shape[1], device=totals.device) - truth[:, None]).abs() > tolerance
    chance = ((totals / -temperature).softmax(1) * ~is_wrong).sum(1)
    return -(chance + 0.01).log()
