import numpy as np
import pytest

from stereoline.kernels.cpu.census import census_costs, census_offsets
from stereoline.kernels.cpu.costs import cost_rows

import reference
from backends import on_every_backend
from scenes import random_range, random_views


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(("size", "sparse"), [((9, 5), True), ((5, 5), False), ((11, 11), False), ((3, 3), True)])
@on_every_backend
def test_equals_reference(size, sparse, dtype, case):
    rng = case.rng
    views, disparities = random_views(rng, case.shape(height=40, simulated=80), dtype), random_range(rng, 200)
    smooth, top = bool(rng.integers(2)), int(rng.integers(len(views.left)) * rng.integers(2))
    costs = case.run(census_costs, views, disparities, census_offsets(size, sparse), smooth)
    volume = case.run(cost_rows, costs, range(top, len(views.left)), np.uint8)
    np.testing.assert_array_equal(volume, reference.census(views, disparities, size, sparse, smooth)[top:])
