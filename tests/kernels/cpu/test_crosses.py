import numpy as np

from stereoline.kernels.cpu.crosses import aggregate

import reference
from backends import on_cpu
from scenes import random_range


@on_cpu
def test_equals_reference(case):
    rng = case.rng
    shape, disparities = (int(rng.integers(1, 8)), int(rng.integers(1, 26))), random_range(rng, 24)
    disparities = range(disparities[0] % 12 - 8, disparities[0] % 12 - 8 + len(disparities))
    images = tuple(rng.integers(0, 4, (2, *shape)).astype(np.float32))
    volume = expected = rng.random((*shape, len(disparities)), np.float32)
    arm, tau, times = int(rng.integers(2, 7)), rng.uniform(0, 4), int(rng.integers(1, 3))
    for _ in range(times):
        expected = reference.cross_aggregated(expected, images, disparities, arm, tau)
    case.run(aggregate, volume, images, disparities[0], arm, tau, times)
    np.testing.assert_allclose(volume, expected, atol=1e-5)
