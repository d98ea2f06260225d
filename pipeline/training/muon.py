"""Jordan et al.'s Muon. Torch's own takes only matrices, and works in bfloat16, which most CPUs emulate slowly."""

import math
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _DECAY = 0.93, 0.1
_ADAMS_STEP = 0.2  # its usual size, as a share of the rate


def orthogonalised(matrix: Tensor) -> Tensor:
    """With its singular values brought near 1, by five steps of Newton and Schulz."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


class Muon(torch.optim.Adam):
    """Filters move as far in every direction of their momentum. Biases are left to Adam."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for filters in (parameter for parameter in group["params"] if parameter.ndim > 1):
                state = self.state[filters]
                state.setdefault("step", torch.zeros(()))  # Adam looks for it in a checkpoint
                momentum = state.setdefault("momentum", torch.zeros_like(filters)).lerp_(filters.grad, 1 - _MOMENTUM)
                update = orthogonalised(filters.grad.lerp(momentum, _MOMENTUM).flatten(1))
                filters *= 1 - group["lr"] * _DECAY
                filters -= group["lr"] * _ADAMS_STEP * math.sqrt(max(update.shape)) * update.reshape(filters.shape)
                filters.grad = None
        return super().step()
