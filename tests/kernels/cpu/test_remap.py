import numpy as np
from hypothesis import given

from stereoline.kernels.cpu.remap import remap
from stereoline.kernels.cpu.workspace import CpuWorkspace

import reference
from scenes import generators, random_shape, random_views


@given(generators)
def test_equals_reference(rng):
    shape, dtype = random_shape(rng), rng.choice([np.uint8, np.float32])
    image, _, void, _ = random_views(rng, shape, dtype)
    places = (rng.uniform(-0.2, 1.2, (*random_shape(rng), 2)) * shape[::-1] - 0.5).astype(np.float32)
    places[rng.random(places.shape) < 0.05] = rng.choice([np.nan, np.inf, -1e30])
    values, missing = remap(CpuWorkspace(3), image, void, np.moveaxis(places, 2, 0).copy())
    expected, expected_missing = reference.remap(image, void, places[..., 0], places[..., 1])
    np.testing.assert_array_equal(missing, expected_missing)
    expected = expected.clip(0, 255) if dtype == np.uint8 else expected
    np.testing.assert_allclose(values[~missing], expected[~missing], atol=0.501 if dtype == np.uint8 else 1e-3)
