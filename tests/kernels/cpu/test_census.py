import numpy as np
import pytest
from hypothesis import given

from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.costs import cost_rows

import reference
from scenes import dirty_workspace, generators, random_range, random_shape, random_views


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(("size", "sparse"), [((9, 5), True), ((5, 5), False), ((9, 7), False), ((3, 3), True)])
@given(generators)
def test_equals_reference(size, sparse, dtype, rng):
    views, disparities = random_views(rng, random_shape(rng, height=40), dtype), random_range(rng, 100)
    smooth, workspace = bool(rng.integers(2)), dirty_workspace(rng)
    costs = census_costs(views, disparities, census_offsets(size, sparse), smooth, workspace)
    volume = cost_rows(costs, range(len(views.left)), np.uint8, workspace)
    np.testing.assert_array_equal(volume, reference.census(views, disparities, size, sparse, smooth))
