import numpy as np
import pytest
from hypothesis import given

from stereoline.kernels.cpu.costs import cost_rows, stored_costs
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.cpu.zncc import zncc_costs
from stereoline.kernels.types import ConstantPenalties

import reference
from scenes import dirty_workspace, generators, random_range, random_shape, random_views


@pytest.mark.parametrize("size", [(5, 5), (7, 3)])
@given(generators)
def test_equals_reference_however_bright(size, rng):
    views, disparities = random_views(rng, random_shape(rng, height=40), np.float32), random_range(rng, 100)
    views = views._replace(left=views.left + np.float32(rng.choice([0, 65000])), right=views.right + np.float32(65000))
    workspace = dirty_workspace(rng)
    volume = cost_rows(
        zncc_costs(views, disparities, size, workspace)(np.float32), range(len(views.left)), np.float32, workspace
    )
    np.testing.assert_allclose(volume, reference.zncc(views, disparities, size), atol=1e-5)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@given(generators)
def test_fused_equals_stored_exactly(dtype, rng):
    views, workspace = random_views(rng, random_shape(rng)), dirty_workspace(rng)
    costs_for = zncc_costs(views, random_range(rng), (5, 5), workspace)
    exact = costs_for(np.float32)
    stored = stored_costs(cost_rows(exact, range(len(views.left)), np.float32, workspace).copy(), exact.spec, dtype)
    fused, from_volume = (
        np.array(semi_global_match(costs, ConstantPenalties(0.2, 0.9), 4, dtype, workspace))
        for costs in (costs_for(dtype), stored)
    )
    np.testing.assert_array_equal(fused, from_volume)
