"""SGM's four paths as a differentiable function."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from stereoline.kernels.cpu.backtracking import follow_lines, sweep_back
from stereoline.kernels.workspace import Workspace
from stereoline.tensors import borrow


def _run(workspace: Workspace, algorithm: Callable[..., Any], tensors: tuple[Tensor, ...], last: Any) -> list[Tensor]:
    like = tensors[0]
    arrays = [tensor.detach().contiguous() for tensor in tensors]
    with workspace.serving(borrow(like) if like.is_cuda else None):
        results = workspace.run(algorithm, *(array if like.is_cuda else array.numpy() for array in arrays), last)
        return [torch.as_tensor(workspace.deliver(result)) for result in results]


class _PathCosts(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, costs: Tensor, penalties: Tensor, taps: Tensor, rows: int, workspace: Workspace
    ) -> Tensor:
        tapped, back = _run(workspace, follow_lines, (costs, penalties, taps), rows)
        context.save_for_backward(back, taps)
        context.workspace = workspace
        return tapped

    @staticmethod
    def backward(context: Any, *by_tapped: Tensor) -> tuple[Tensor | None, ...]:
        wants_costs = context.needs_input_grad[0]
        by_penalty, by_cost = _run(context.workspace, sweep_back, (*context.saved_tensors, *by_tapped), wants_costs)
        return by_cost.sum(0) if wants_costs else None, by_penalty, None, None, None


def path_costs(costs: Tensor, penalties: Tensor, cells: Tensor, workspace: Workspace) -> Tensor:
    """L_r at some pixels, N x D. Gradients reach the penalties and, if they ask for them, the costs.

    Args:
        costs: H x W x D, uint8 or floats.
        penalties: 4 x H x W x (P1+, P1-, P2+, P2-), float32 or float64, in the costs' units.
        cells: N flat indices into 4 x H x W: a direction and a pixel.
        workspace: on the CPU, or on the tensors' card.
    """
    distinct, rows = torch.unique(cells, return_inverse=True)
    taps = torch.full(penalties.shape[:3], -1, dtype=torch.int32, device=cells.device)
    taps.view(-1)[distinct] = torch.arange(len(distinct), dtype=torch.int32, device=cells.device)
    tapped: Tensor = _PathCosts.apply(costs, penalties, taps, len(distinct), workspace)
    return tapped.index_select(0, rows)
