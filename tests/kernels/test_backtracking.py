import itertools

import numpy as np
import pytest

from stereoline.kernels.cpu.backtracking import follow_lines, sweep_back
from stereoline.kernels.cpu.workspace import CpuWorkspace

import reference
from backends import on_every_backend


def every_tap(shape):
    return np.arange(4 * np.prod(shape), dtype=np.int32).reshape(4, *shape)


def paths_of(costs, penalties, run=None):
    """4 x H x W x D, and the back-pointers."""
    taps = every_tap(costs.shape[:2])
    tapped, back = (run or CpuWorkspace().run)(follow_lines, costs, penalties, taps, taps.size)
    return np.asarray(tapped).reshape(4, *costs.shape), back


def random_problem(rng, shape, labels):
    """Any penalty may be the largest."""
    return rng.integers(0, 50, (*shape, labels), np.uint8), rng.random((4, *shape, 4)) * rng.choice([3, 40])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@on_every_backend
def test_paths_equal_reference(dtype, case):
    rng, shape = case.rng, case.shape(30, 30, simulated=30)
    costs, penalties = random_problem(rng, shape, int(rng.choice([1, 2, 3, *rng.integers(1, 70, 4)])))
    taps = np.full((4, *shape), -1, np.int32)
    cells = rng.permutation(taps.size)[: rng.integers(1, taps.size + 1)]
    taps.ravel()[cells] = np.arange(len(cells))
    tapped, _ = case.run(follow_lines, costs, penalties.astype(dtype), taps, len(cells))
    expected = reference.signed_paths(costs, penalties).reshape(taps.size, -1)[cells]
    np.testing.assert_allclose(tapped, expected, atol=1e-3 if dtype == np.float32 else 1e-10)


@on_every_backend
def test_gradients_equal_finite_differences_of_the_reference(case):
    rng, shape = case.rng, case.shape(12, 12, simulated=30)
    costs, penalties = random_problem(rng, shape, int(rng.integers(1, 40)))
    costs = costs + rng.random(costs.shape, np.float32)  # no ties
    paths, back = paths_of(costs, penalties, case.run)
    weights = rng.standard_normal(paths.shape) * (rng.random(paths.shape) < 0.2)
    gradients = case.run(sweep_back, back, every_tap(shape), weights.reshape(-1, costs.shape[2]), True)
    by_penalty, by_cost = map(np.asarray, gradients)
    cost_step, penalty_step = rng.standard_normal(costs.shape) * 1e-8, rng.standard_normal(penalties.shape) * 1e-8
    up, down = (reference.signed_paths(costs + s * cost_step, penalties + s * penalty_step) for s in (1, -1))
    predicted = (by_penalty * penalty_step).sum() + (by_cost * cost_step).sum()
    assert predicted == pytest.approx(((up - down) * weights).sum() / 2, rel=1e-4, abs=1e-11)


def test_a_path_cost_is_the_least_energy_of_its_prefix():
    costs, penalties = random_problem(np.random.default_rng(0), (1, 5), 4)
    least = np.full(4, np.inf)
    for labels in itertools.product(range(4), repeat=5):
        steps = [(x, delta) for x, delta in enumerate(np.diff(labels)) if delta]
        paid = sum(penalties[0, 0, x, 2 * (abs(delta) > 1) + (delta < 0)] for x, delta in steps)
        least[labels[-1]] = min(least[labels[-1]], int(costs[0, range(5), labels].sum()) + paid)
    assert np.ptp(paths_of(costs, penalties)[0][0, 0, -1] - least) < 1e-9


def test_symmetries():
    costs, penalties = random_problem(np.random.default_rng(1), (6, 7), 9)
    paths = paths_of(costs, penalties)[0]
    np.testing.assert_array_equal(paths_of(costs, 0 * penalties)[0], [costs] * 4)
    reversed_paths = paths_of(costs[..., ::-1].copy(), penalties[..., [1, 0, 3, 2]].copy())[0]
    np.testing.assert_allclose(reversed_paths, paths[..., ::-1])
    raised = costs + np.arange(42, dtype=np.uint8).reshape(6, 7, 1)
    np.testing.assert_array_equal(paths_of(raised, penalties)[0].sum(0).argmin(2), paths.sum(0).argmin(2))


def test_a_hinge_credits_the_penalties_on_its_two_paths():
    """The true path has the labels 3, 3, 1, 1, and its rival 3, 3, 4, 5."""
    costs = np.full((1, 4, 6), 99, np.uint8)
    costs[0, range(4), [3, 3, 1, 1]] = costs[0, range(4), [3, 3, 4, 5]] = 0
    paths, back = paths_of(costs, np.tile([1.0, 1, 5, 5], (4, 1, 4, 1)))
    weights, expected = np.zeros(paths.shape), np.zeros((4, 1, 4, 4))
    weights[0, 0, 3, [1, 5]] = 1, -1
    by_penalty, by_cost = sweep_back(CpuWorkspace(), back, every_tap((1, 4)), weights.reshape(-1, 6), True)
    expected[0, 0, [1, 1, 2], [3, 0, 0]] = 1, -1, -1
    np.testing.assert_array_equal(by_penalty, expected)
    assert by_cost.any() and not by_cost.sum(axis=3).any()
