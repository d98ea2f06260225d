import numpy as np

from stereoline.kernels.cuda.correlation import Features, correlation_costs
from stereoline.kernels.cuda.costs import cost_rows
from stereoline.kernels.types import NEUTRAL_ZNCC, ZNCC_UNITS, CostSpec

import reference
from backends import on_cuda
from scenes import random_range, random_views


@on_cuda
def test_equals_reference(case):
    rng, shape = case.rng, case.shape(20, simulated=30)
    views, disparities = random_views(rng, shape), random_range(rng, 400)
    values = rng.standard_normal((2, rng.choice([1, 7, 64]), *shape), np.float32)
    scales = 1 / np.linalg.norm(values, axis=1)
    left, right = map(Features, values, scales, views[2:], strict=True)
    costs = correlation_costs(case.workspace, left, right, CostSpec(*shape, disparities, ZNCC_UNITS), np.float32)
    units = np.moveaxis(values * scales[:, None], 1, 3)
    expected = reference.volume_of(reference.correlation_cost, *units, views, disparities, NEUTRAL_ZNCC)
    np.testing.assert_allclose(cost_rows(case.workspace, costs, range(shape[0]), np.float32), expected, atol=1e-5)
