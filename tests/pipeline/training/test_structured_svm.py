import itertools

import numpy as np
import pytest
import torch

from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.types import EdgeWeights
from stereoline.training.structured_svm import Crf, hinge

import reference
from simulator import SimulatedCard

GAMMA, TAU, LABELS = 0.3, 2, 4


def random_crf(rng, shape):
    parts = rng.random((*shape, LABELS)), rng.random((2, *shape)), np.array([0.2, 0.5])
    return Crf(*(torch.tensor(part, requires_grad=True) for part in parts))


def exact_hinge(crf, truth, slack):
    unaries, weights, penalties = (part.detach().numpy() for part in crf)
    every = np.array(list(itertools.product(range(LABELS), repeat=truth.size))).reshape(-1, *truth.shape)
    energies, misses = (
        reference.crf_energy(unaries, EdgeWeights(weights, *penalties), every),
        np.nan_to_num(abs(every - truth)),
    )
    return energies[(misses <= slack).all((1, 2))].min() - (energies - GAMMA * misses.clip(max=TAU).sum((1, 2))).min()


@pytest.mark.parametrize("backend", ["cpu", "simulator"])
@pytest.mark.parametrize(("shape", "slack"), [((1, 5), 0), ((5, 1), 0), ((1, 5), 1), ((5, 1), 1)])
def test_the_subgradient_equals_finite_differences_of_the_hinge(backend, shape, slack):
    rng = np.random.default_rng(1)
    workspace = CpuWorkspace() if backend == "cpu" else CudaWorkspace(SimulatedCard(rng))
    crf, truth = random_crf(rng, shape), np.array([0, 1, 3, np.nan if slack else 3, 0]).reshape(shape)
    value = hinge(crf, torch.tensor(truth), GAMMA, TAU, slack, 2, workspace)
    assert value.item() == pytest.approx(exact_hinge(crf, truth, slack))
    for part, gradient in zip(crf, torch.autograd.grad(value, crf), strict=True):
        differences = []
        for index in range(part.numel()):
            part.data.view(-1)[index] += 1e-6
            differences.append((exact_hinge(crf, truth, slack) - value.item()) / 1e-6)
            part.data.view(-1)[index] -= 1e-6
        np.testing.assert_allclose(gradient.ravel(), differences, atol=1e-5)
        assert gradient.any()


def test_nothing_is_learned_where_the_truth_wins_or_is_masked():
    rng = np.random.default_rng(0)
    crf, truth = random_crf(rng, (5, 6)), torch.tensor(rng.integers(0, LABELS, (5, 6)))
    crf.unaries.data.scatter_(2, truth[..., None], -9)
    crf.unaries.data[2, 3, (truth[2, 3] + 2) % LABELS] = -99
    truth = truth.double()
    for is_masked in (False, True):
        gradients = torch.autograd.grad(hinge(crf, truth, GAMMA, TAU, 0, 5, CpuWorkspace()), crf)
        assert any(gradient.abs().max() > 1e-9 for gradient in gradients) != is_masked
        truth[2, 3] = np.nan


def test_on_a_grid_each_edge_follows_the_chains_that_hold_it():
    rng = np.random.default_rng(0)
    crf, truth = random_crf(rng, (6, 7)), torch.zeros((6, 7))
    (by_weight,) = torch.autograd.grad(hinge(crf, truth, 0.05, TAU, 0, 1, CpuWorkspace()), crf.weights)
    unaries, weights, penalties = (part.detach().numpy() for part in crf)
    tables = reference.dual_mm(unaries - 0.05 * np.arange(LABELS).clip(max=TAU), EdgeWeights(weights, *penalties), 3)
    columns, rows, prices = tables[1].argmin(2), tables[2].argmin(2), reference.step_prices(LABELS, *penalties)
    assert (rows != columns).any()
    np.testing.assert_allclose(-by_weight[0, :, :-1], prices[rows[:, :-1], rows[:, 1:]])
    np.testing.assert_allclose(-by_weight[1, :-1], prices[columns[:-1], columns[1:]])
