import numpy as np
import pytest
from hypothesis import given

from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.costs import stored_costs
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.cpu.tiling import Tiling
from stereoline.kernels.cpu.workspace import Workspace
from stereoline.kernels.types import ConstantPenalties, CostSpec, CostUnits, EdgePenalties, PenaltyMaps

import reference
from scenes import dirty_workspace, generators, random_range, random_shape, random_views


def constant(rng, shape, draw):
    return ConstantPenalties(*np.sort(draw(2)))


def inverted(rng, shape, draw):
    return ConstantPenalties(*np.sort(draw(2))[::-1])


def signed_maps(rng, shape, draw):
    return PenaltyMaps(draw((8, *shape, 4)))


def edge_maps(rng, shape, draw):
    table = np.sort(draw((8, 3, 3)))
    table[..., :2] = rng.permuted(table[..., :2], axis=2)
    return EdgePenalties(*rng.integers(0, 256, (2, *shape), np.uint8), table)


def check(costs, volume, make_penalties, paths, dtype, rng, workspace):
    limit = int(rng.choice([3, costs.spec.units.byte_limit()]))

    def draw(size):
        return rng.integers(0, limit + 1, size).astype(float) if dtype == np.uint8 else rng.random(size) * limit

    penalties = make_penalties(rng, volume.shape[:2], draw)
    tiling = Tiling(*map(int, rng.integers(1, 3, 2)), bool(rng.integers(2))) if rng.integers(3) else None
    bands = []
    found = semi_global_match(costs, penalties, paths, dtype, workspace, lambda band: bands.append(band.copy()), tiling)
    totals, found = np.concatenate(bands), np.array(found)
    expected = reference.sgm_totals(volume, penalties, paths, costs.spec.disparities)
    np.testing.assert_allclose(totals, expected, rtol=0, atol=0 if dtype == np.uint8 else 2e-5 * expected.max())
    np.testing.assert_array_equal(found, reference.winners(totals))
    # Floats too are exactly equal, whatever the schedule.
    np.testing.assert_array_equal(found, semi_global_match(costs, penalties, paths, dtype, dirty_workspace(rng)))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("paths", [4, 8])
@pytest.mark.parametrize("make_penalties", [constant, inverted, signed_maps, edge_maps])
@given(generators)
def test_stored_volume_equals_reference(make_penalties, paths, dtype, rng):
    shape, disparities, largest = random_shape(rng, 140, 140), random_range(rng, 14), int(rng.choice([2, 128, 230]))
    volume = rng.integers(0, largest + 1, (*shape, len(disparities))).astype(rng.choice([np.uint8, np.float32]))
    costs = stored_costs(volume, CostSpec(*shape, disparities, CostUnits(largest)), dtype)
    check(costs, volume, make_penalties, paths, dtype, rng, dirty_workspace(rng))


@given(generators)
def test_more_labels_than_a_vector_or_a_byte_holds(rng):
    shape, disparities = (int(rng.integers(1, 5)), int(rng.integers(1, 80))), range(-9, int(rng.choice([55, 90, 260])))
    volume = rng.integers(5, 21, (*shape, len(disparities)), np.uint8)
    volume[..., -2] = 0
    costs = stored_costs(volume, CostSpec(*shape, disparities, CostUnits(20)), np.uint8)
    check(costs, volume, constant, 4, np.uint8, rng, dirty_workspace(rng))


@pytest.mark.parametrize("penalties", [ConstantPenalties(1, 300), PenaltyMaps(np.full((4, 1, 1, 4), np.nan))])
def test_refuses_penalties_that_a_byte_cannot_hold(penalties):
    costs = stored_costs(np.zeros((1, 1, 1), np.uint8), CostSpec(1, 1, range(1), CostUnits(20)), np.uint8)
    with pytest.raises(ValueError, match="overflow"):
        semi_global_match(costs, penalties, 4, np.uint8, Workspace())


@pytest.mark.parametrize(
    ("make_penalties", "paths", "dtype"), [(constant, 4, np.uint8), (edge_maps, 8, np.uint8), (constant, 4, np.float32)]
)
@given(generators)
def test_fused_census_equals_reference(make_penalties, paths, dtype, rng):
    views, disparities, workspace = random_views(rng, random_shape(rng)), random_range(rng, 14), dirty_workspace(rng)
    costs = census_costs(views, disparities, census_offsets((9, 5), True), True, workspace)
    check(costs, reference.census(views, disparities, (9, 5), True, True), make_penalties, paths, dtype, rng, workspace)
