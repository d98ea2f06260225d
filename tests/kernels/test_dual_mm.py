import itertools

import numpy as np
import pytest

from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.costs import stored_costs
from stereoline.kernels.cpu.dual_mm import dual_mm
from stereoline.kernels.cpu.workspace import CpuWorkspace
from stereoline.kernels.types import CostSpec, CostUnits, EdgeWeights

import reference
from backends import on_cuda, on_every_backend
from scenes import random_range, random_views

CLOSE = {"rtol": 1e-5, "atol": 2e-4}


def random_edges(rng, shape, scale=1.0):
    weights = rng.random((2, *shape), np.float32) * (rng.random((2, *shape)) > 0.1)
    return EdgeWeights(weights, *np.sort(rng.random(2, np.float32) * 3 * scale).tolist())


def random_problem(rng, shape, labels):
    return rng.normal(0, 1, (*shape, labels)).astype(np.float32), random_edges(rng, shape)


def solve(run, unaries, edges, passes, scale=1.0):
    spec = CostSpec(*unaries.shape[:2], range(unaries.shape[2]), CostUnits(1, scale))
    found = run(dual_mm, run(stored_costs, unaries, spec, unaries.dtype), edges, passes, unaries.dtype, True)
    return found._replace(winners=found.winners._make(map(np.array, found.winners)), volume=np.array(found.volume))


def all_labellings(unaries):
    *shape, labels = unaries.shape
    return np.array(list(itertools.product(range(labels), repeat=np.prod(shape)))).reshape(-1, *shape)


def above_least(volume):
    return np.asarray(volume) - np.asarray(volume).min(-1, keepdims=True)


def assert_equals_reference(found, unaries, edges, passes, atol=2e-4):
    tables = reference.dual_mm(unaries, edges, passes)
    np.testing.assert_allclose(above_least(found.volume), above_least(tables[-1]), atol=atol)
    np.testing.assert_allclose(found.bounds, [table.min(2).sum() for table in tables[1::2]], rtol=1e-5, atol=10 * atol)


@on_every_backend
def test_equals_the_plain_recursion(case):
    labels, passes = int(case.rng.choice([1, 2, 7, 8, 9, 16, 31, 33, 64, 70])), int(case.rng.integers(1, 6))
    unaries, edges = random_problem(case.rng, case.shape(24, 40, simulated=12), labels)
    found = solve(case.run, unaries, edges, passes)
    assert_equals_reference(found, unaries, edges, passes)
    np.testing.assert_array_equal(found.winners, reference.winners(found.volume))
    np.testing.assert_array_equal(
        found.winners.best, np.take_along_axis(unaries, found.winners.label[..., None], 2)[..., 0]
    )
    if passes > 1:
        by_columns = reference.dual_mm(unaries, edges, passes // 2 * 2)[-1]
        assert np.take_along_axis(above_least(by_columns), np.asarray(found.by_columns)[..., None], 2).max() < 1e-3
    if passes % 2 == 0:
        np.testing.assert_allclose(
            found.energies[-1], reference.crf_energy(unaries, edges, found.winners.label), **CLOSE
        )


@on_every_backend
def test_takes_bytes_and_costs_that_are_not_stored(case):
    shape, disparities = case.shape(10, 40, simulated=8), random_range(case.rng)
    views, edges = random_views(case.rng, shape), random_edges(case.rng, shape, 8)
    expected = reference.census(views, disparities, (9, 5), True, True)
    costs = case.run(census_costs, views, disparities, census_offsets((9, 5), True), True)
    assert_equals_reference(case.run(dual_mm, costs, edges, 2, np.uint8, True), expected, edges, 2, 2e-3)
    assert_equals_reference(solve(case.run, (4 * expected).astype(np.uint8), edges, 2, 4), expected, edges, 2, 2e-3)


@on_every_backend
def test_a_chain_gets_a_tight_minorant(case):
    unaries, edges = random_problem(case.rng, (1, case.rng.integers(1, 8)), case.rng.integers(1, 5))
    labellings, found = all_labellings(unaries), solve(case.run, unaries, edges, 1)
    energies, nodes = reference.crf_energy(unaries, edges, labellings), unaries.shape[1]
    table = above_least(found.volume) + energies.min() / nodes
    slack = energies - table[0, np.arange(nodes), labellings[:, 0]].sum(1)
    assert slack.min() > -1e-4 and abs(slack[energies.argmin()]) < 1e-4
    np.testing.assert_array_equal(found.winners.label, labellings[energies.argmin()])
    plain = reference.minorant(unaries[0], edges.weights[0, 0], reference.step_prices(unaries.shape[2], *edges[1:]))
    np.testing.assert_allclose(table[0], plain, **CLOSE)


@on_every_backend
def test_the_bound_rises_and_stays_below_the_optimum(case):
    unaries, edges = random_problem(case.rng, case.rng.integers(2, 4, 2), 3)
    found, optimum = (
        solve(case.run, unaries, edges, 6),
        reference.crf_energy(unaries, edges, all_labellings(unaries)).min(),
    )
    assert np.diff(found.bounds).min() > -1e-4 and found.bounds[-1] - 1e-4 < optimum < found.energies.min() + 1e-4
    # The last pass's columns, and the rows that it left alone, by enumeration.
    tables = reference.dual_mm(unaries, edges, 5)
    columns, nothing = sum(tables[::2]) - sum(tables[1::2]), 0 * edges.weights[0]
    problems = (unaries - columns, (edges.weights[0], nothing)), (columns, (nothing, edges.weights[1]))
    dual = sum(
        reference.crf_energy(own, edges._replace(weights=np.stack(weights)), all_labellings(own)).min()
        for own, weights in problems
    )
    np.testing.assert_allclose(found.bounds[-1], dual, **CLOSE)


@pytest.mark.parametrize("shape", [(1, 6), (6, 1)], ids=["row", "column"])
@on_every_backend
def test_a_line_is_solved_in_one_iteration(case, shape):
    unaries, edges = random_problem(case.rng, shape, 4)
    found, optimum = (
        solve(case.run, unaries, edges, 2),
        reference.crf_energy(unaries, edges, all_labellings(unaries)).min(),
    )
    np.testing.assert_allclose([*found.energies, *found.bounds], optimum, **CLOSE)


@on_every_backend
def test_without_weights_the_lowest_cheapest_label_wins(case):
    shape = case.shape(20, 30, simulated=8)
    unaries = case.rng.integers(0, 9, (*shape, 37), np.uint8)
    found = solve(case.run, unaries, EdgeWeights(np.zeros((2, *shape), np.float32), 1, 2), 4)
    np.testing.assert_array_equal(found.winners.label, unaries.argmin(2))


@on_cuda
def test_a_card_gives_the_very_bits_of_the_cpu(case):
    problem = random_problem(case.rng, case.shape(simulated=12), 40)
    on_card, on_cpu = (solve(run, *problem, 4) for run in (case.run, CpuWorkspace().run))
    np.testing.assert_array_equal(on_card.volume, on_cpu.volume)
    np.testing.assert_array_equal(on_card.bounds, on_cpu.bounds)


def test_a_long_chain_keeps_its_digits():
    unaries, edges = random_problem(np.random.default_rng(0), (1, 5000), 3)
    unaries += 100
    assert_equals_reference(solve(CpuWorkspace().run, unaries, edges, 2), unaries, edges, 2)
