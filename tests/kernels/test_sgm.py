import numpy as np
import pytest

from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.costs import cost_rows, stored_costs
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.cpu.tiling import Tiling
from stereoline.kernels.types import ConstantPenalties, CostSpec, CostUnits, EdgePenalties, PenaltyMaps

import reference
from backends import dirty_workspace, on_every_backend
from scenes import random_range, random_views


def constant(rng, shape, draw):
    return ConstantPenalties(*np.sort(draw(2)))


def inverted(rng, shape, draw):
    return ConstantPenalties(*np.sort(draw(2))[::-1])


def signed_maps(rng, shape, draw):
    return PenaltyMaps(draw((8, *shape, 4)).astype(np.float32))


def edge_maps(rng, shape, draw):
    table = np.sort(draw((8, 3, 3)))
    table[..., :2] = rng.permuted(table[..., :2], axis=2)
    return EdgePenalties(*rng.integers(0, 256, (2, *shape), np.uint8), table)


def check(case, costs, volume, make_penalties, paths, dtype):
    rng, bands = case.rng, []
    limit = int(rng.choice([3, costs.spec.units.byte_limit()]))

    def draw(size):
        return rng.integers(0, limit + 1, size).astype(float) if dtype == np.uint8 else rng.random(size) * limit

    penalties = make_penalties(rng, volume.shape[:2], draw)
    tiling = Tiling(*map(int, rng.integers(1, 3, 2)), bool(rng.integers(2))) if rng.integers(3) else None
    options = {"tiling": tiling} if case.backend == "cpu" else {}
    found = case.run(
        semi_global_match, costs, penalties, paths, dtype, lambda band: bands.append(band.copy()), **options
    )
    totals, found = np.concatenate(bands), np.array([np.asarray(field) for field in found])
    expected = reference.sgm_totals(volume, penalties, paths, costs.spec.disparities)
    np.testing.assert_allclose(totals, expected, rtol=0, atol=0 if dtype == np.uint8 else 2e-5 * expected.max())
    np.testing.assert_array_equal(found, reference.winners(totals))
    if case.backend == "cpu":  # floats too are exactly equal, whatever the schedule
        np.testing.assert_array_equal(found, semi_global_match(dirty_workspace(rng), costs, penalties, paths, dtype))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("paths", [4, 8])
@pytest.mark.parametrize("make_penalties", [constant, inverted, signed_maps, edge_maps])
@on_every_backend
def test_stored_volume_equals_reference(make_penalties, paths, dtype, case):
    rng, shape = case.rng, case.shape(140, 140, simulated=20)
    disparities, largest = random_range(rng, 14), int(rng.choice([2, 128, 230]))
    volume = rng.integers(0, largest + 1, (*shape, len(disparities))).astype(rng.choice([np.uint8, np.float32]))
    costs = case.run(stored_costs, volume, CostSpec(*shape, disparities, CostUnits(largest)), dtype)
    check(case, costs, volume, make_penalties, paths, dtype)


@pytest.mark.parametrize(
    ("make_penalties", "dtype"), [(constant, np.uint8), (signed_maps, np.uint8), (edge_maps, np.float32)]
)
@pytest.mark.parametrize("labels", [64, 128, 131, 269, 1030])
@on_every_backend
def test_more_labels_than_a_vector_a_byte_or_a_warp_holds(labels, make_penalties, dtype, case):
    rng, shape = case.rng, case.shape(3, 3 + 2000 // labels, simulated=2 + 400 // labels)
    shape = shape if labels < 1000 else (1, 3)  # the reference takes labels squared
    volume = rng.integers(5, 21, (*shape, labels), np.uint8)
    volume[..., rng.choice([-2, rng.integers(labels)])] = 0
    costs = case.run(stored_costs, volume, CostSpec(*shape, range(-9, labels - 9), CostUnits(20)), dtype)
    check(case, costs, volume, make_penalties, 4, dtype)


@on_every_backend
def test_paths_of_floats_undo_the_scale_of_stored_bytes(case):
    shape, disparities = case.shape(70, 70, simulated=20), random_range(case.rng, 40)
    volume = case.rng.integers(0, 129, (*shape, len(disparities)), np.uint8)
    costs = case.run(stored_costs, volume, CostSpec(*shape, disparities, CostUnits(1, 128)), np.float32)
    np.testing.assert_array_equal(case.run(cost_rows, costs, range(shape[0]), np.float32), volume / 128)


@pytest.mark.parametrize("penalties", [ConstantPenalties(1, 300), PenaltyMaps(np.full((4, 1, 1, 4), np.nan))])
@on_every_backend
def test_refuses_penalties_that_a_byte_cannot_hold(penalties, case):
    costs = case.run(stored_costs, np.zeros((1, 1, 1), np.uint8), CostSpec(1, 1, range(1), CostUnits(20)), np.uint8)
    with pytest.raises(ValueError, match="overflow"):
        case.run(semi_global_match, costs, penalties, 4, np.uint8)


@pytest.mark.parametrize(
    ("make_penalties", "paths", "dtype"), [(constant, 4, np.uint8), (edge_maps, 8, np.uint8), (constant, 4, np.float32)]
)
@on_every_backend
def test_fused_census_equals_reference(make_penalties, paths, dtype, case):
    views, disparities = random_views(case.rng, case.shape(simulated=24)), random_range(case.rng, 14)
    costs = case.run(census_costs, views, disparities, census_offsets((9, 5), True), True)
    check(case, costs, reference.census(views, disparities, (9, 5), True, True), make_penalties, paths, dtype)
