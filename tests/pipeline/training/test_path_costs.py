import numpy as np
import pytest
import torch

from stereoline.devices import new_workspace
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.training.path_costs import path_costs
from stereoline.training.path_losses import decision_loss, neighbour_loss, path_loss

from simulator import SimulatedCard


@pytest.mark.parametrize("backend", ["cpu", "simulator", pytest.param("card", marks=pytest.mark.card)])
def test_autograd_equals_finite_differences(backend):
    rng, device = np.random.default_rng(0), "cuda" if backend == "card" else "cpu"
    is_simulated = backend == "simulator"
    workspace = CudaWorkspace(SimulatedCard(rng)) if is_simulated else new_workspace(0 if backend == "card" else None)
    costs = torch.tensor(rng.integers(0, 9, (3, 4, 6), np.uint8), device=device)
    penalties = torch.tensor(rng.random((4, 3, 4, 4)) * 6, device=device, requires_grad=True)
    cells = torch.tensor(rng.integers(0, 48, 20), device=device)  # some twice
    assert torch.autograd.gradcheck(
        lambda given: path_costs(costs, given, cells, workspace), penalties, fast_mode=is_simulated, nondet_tol=1e-12
    )


def test_costs_get_a_gradient_if_they_ask():
    rng = np.random.default_rng(0)
    costs = torch.tensor(rng.random((3, 4, 5), np.float32) * 9, requires_grad=True)
    penalties, cells = torch.tensor(rng.random((4, 3, 4, 4), np.float32)), torch.arange(48)
    path_costs(costs, 0 * penalties, cells, new_workspace(None)).sum().backward()
    np.testing.assert_allclose(costs.grad, 4)


def test_path_loss():
    assert path_loss(torch.tensor([[3.0, 2, 1, 9]]), torch.tensor([1]), 1.5) == 0.5 + 2.5


@pytest.mark.parametrize(
    ("next_truth", "paid"),
    [(2, [30, 10, 0, 20, 40]), (3, [30, 30, 10, 0, 20]), (1, [10, 0, 20, 40, 40]), (0, [0, 20, 40, 40, 40])],
    ids=["flat", "slant up", "slant down", "border down"],
)
def test_neighbour_loss(next_truth, paid):
    paths, penalties = np.array([7.0, 5, 1, 4, 6]), torch.tensor([[10.0, 20, 30, 40]])
    ways = paths + paid
    expected = np.maximum(ways[2] - np.delete(ways, 2) + 25, 0).sum()
    loss = neighbour_loss(torch.tensor(paths[None]), penalties, torch.tensor([2]), torch.tensor([next_truth]), 25)
    assert loss == expected


@pytest.mark.parametrize("invariance", [0, 1])
def test_decision_loss(invariance):
    totals = np.array([7.0, 5, 6, 10])
    odds = np.exp(-totals / (0.5 * 2.05**invariance))
    loss = decision_loss(torch.tensor(totals[None]), torch.tensor([0.2]), 1, 0.5, invariance)
    assert loss.item() == pytest.approx(-np.log(0.01 + odds[:2].sum() / odds.sum()))
