"""The CRF on tensors, and the structured SVM's hinge."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from stereoline.kernels.cpu.costs import stored_costs
from stereoline.kernels.cpu.dual_mm import dual_mm
from stereoline.kernels.types import CostSpec, CostUnits, EdgeWeights
from stereoline.kernels.workspace import Workspace
from stereoline.networks.running import for_kernels

_FORBIDDEN = 1e3  # against unaries from 0 to 1


class Crf(NamedTuple):
    unaries: Tensor  # H x W x D
    weights: Tensor  # 2 x H x W, as in `EdgeWeights`
    penalties: Tensor  # P1 and P2

    def labels(self, passes: int, workspace: Workspace) -> tuple[Tensor, Tensor]:
        """The minimisers of the last pass's chains, and of the last column pass's."""
        unaries, weights = (for_kernels(tensor.detach().float().contiguous()) for tensor in self[:2])
        height, width, labels = unaries.shape
        with workspace.serving(None):
            costs = workspace.run(
                stored_costs, unaries, CostSpec(height, width, range(labels), CostUnits(1)), np.float32
            )
            found = workspace.run(dual_mm, costs, EdgeWeights(weights, *self.penalties.tolist()), passes, np.float32)
            last, by_columns = (
                torch.tensor(np.asarray(labels).astype(np.int64), device=self.unaries.device)
                for labels in (found.winners.label, found.by_columns)
            )
        return last, by_columns

    def energy(self, by_rows: Tensor, by_columns: Tensor, counted: Tensor) -> Tensor:
        """Of the counted pixels, and the edges between two of them. Only the vertical edges see `by_columns`."""
        energy = (self.unaries.gather(2, by_rows[..., None])[..., 0] * counted).sum()
        for weights, labels, axis in zip(self.weights, (by_rows, by_columns), (1, 0), strict=True):
            edges, steps = labels.shape[axis] - 1, labels.diff(dim=axis).abs()
            prices = self.penalties[0] * (steps == 1) + self.penalties[1] * (steps > 1)
            both = counted.narrow(axis, 0, edges) & counted.narrow(axis, 1, edges)
            energy = energy + (weights.narrow(axis, 0, edges) * prices * both).sum()
        return energy


def hinge(
    crf: Crf, truth: Tensor, gamma: float, tau: float, slack: float, iterations: int, workspace: Workspace
) -> Tensor:
    """f(x*) - f(y) + gamma l(y), for the y of loss-augmented inference. Its gradient is the SVM's subgradient.

    `truth` is H x W, with NaN where it is unknown. Without slack, x* is that, rounded, and other pixels are masked.
    With slack, x* is the CRF's own best labelling among those that near to the truth, and all pixels count.
    """
    known, whole, unaries = ~truth.isnan(), truth.nan_to_num().round().long(), crf.unaries.detach()
    labels = torch.arange(unaries.shape[2], device=truth.device, dtype=unaries.dtype)
    margins = (labels - whole[..., None]).abs_().clamp_(max=tau).mul_(known[..., None]).mul_(gamma)
    # The rows' minimiser has streaks. Charged for them, vertical weights would grow without end.
    rival, wanted = crf._replace(unaries=unaries - margins).labels(2 * iterations + 1, workspace), (whole, whole)
    if slack:
        is_far = (labels - truth[..., None]).abs_() > max(slack, 0.5)
        wanted = crf._replace(unaries=unaries.masked_fill(is_far, _FORBIDDEN)).labels(2 * iterations + 1, workspace)
        known = torch.ones_like(known)
    return crf.energy(*wanted, known) - crf.energy(*rival, known) + margins.gather(2, rival[0][..., None]).sum()
