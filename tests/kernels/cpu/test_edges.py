import numpy as np
import pytest
from hypothesis import given

from stereoline.kernels.cpu.edges import find_edges

import reference
from scenes import generators, random_shape, random_views


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@given(generators)
def test_equals_reference(dtype, rng):
    views, tau = random_views(rng, random_shape(rng), dtype), rng.uniform(0.05, 2)
    np.testing.assert_array_equal(
        find_edges(views.left, views.left_void, tau), reference.edges(views.left, views.left_void, tau)
    )
