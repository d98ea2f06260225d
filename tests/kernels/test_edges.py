import numpy as np
import pytest

from stereoline.kernels.cpu.edges import find_edges

import reference
from backends import on_every_backend
from scenes import random_views


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@on_every_backend
def test_equals_reference(dtype, case):
    views, tau = random_views(case.rng, case.shape(simulated=2000), dtype), case.rng.uniform(0.05, 2)
    left, right = case.run(find_edges, views, tau)
    np.testing.assert_array_equal(left, reference.edges(views.left, views.left_void, tau))
    np.testing.assert_array_equal(right, reference.edges(views.right, views.right_void, tau))
