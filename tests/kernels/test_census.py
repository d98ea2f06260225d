import numpy as np
import pytest

from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.costs import cost_rows
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.types import ConstantPenalties

import reference
from backends import on_every_backend
from scenes import random_range, random_views


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(("size", "sparse"), [((9, 5), True), ((5, 5), False), ((11, 11), False), ((3, 3), True)])
@on_every_backend
def test_equals_reference(size, sparse, dtype, case):
    rng = case.rng
    views, disparities = random_views(rng, case.shape(height=40, simulated=80), dtype), random_range(rng, 200)
    smooth, stride = bool(rng.integers(2)), int(rng.integers(1, 3))
    costs = case.run(census_costs, views, disparities, census_offsets(size, sparse), smooth, stride)
    top = int(rng.integers(costs.spec.height) * rng.integers(2))
    volume = case.run(cost_rows, costs, range(top, costs.spec.height), np.uint8)
    expected = reference.census(views, disparities, size, sparse, smooth)[::stride, ::stride]
    np.testing.assert_array_equal(volume, expected[top:])


@on_every_backend
def test_sgm_reads_every_second_pixel_as_it_would_their_volume(case):
    views, disparities = random_views(case.rng, case.shape(simulated=200)), random_range(case.rng)
    costs = case.run(census_costs, views, disparities, census_offsets((7, 5), True), True, 2)
    volume = reference.census(views, disparities, (7, 5), True, True)[::2, ::2]
    expected = reference.winners(reference.sgm_totals(volume, ConstantPenalties(7, 16), 4, disparities))
    np.testing.assert_array_equal(case.run(semi_global_match, costs, ConstantPenalties(7, 16), 4, np.uint8), expected)
