import numpy as np
import pytest

from stereoline.kernels.cpu.convolution import convolve
from stereoline.kernels.types import Convolution

import reference
from backends import on_every_backend


@pytest.mark.parametrize(("size", "step"), [(3, 2), (3, 4), (1, 2), (1, 1)])
@on_every_backend
def test_equals_reference(size, step, case):
    rng, shape, floor = case.rng, case.shape(30, 40, simulated=20), case.rng.choice([0, -np.inf])
    inputs, outputs = int(rng.integers(1, 9)), int(rng.choice([16, 48]))
    image = rng.standard_normal((*shape, inputs), np.float32)
    weights, biases = (rng.standard_normal(part, np.float32) for part in ((outputs, inputs, size, size), outputs))
    expected, addend = np.maximum(reference.convolved(image, weights, biases, step), floor), None
    if step == 1:  # to an odd size, or an even one
        expected = expected[: 2 * shape[0] - rng.integers(2), : 2 * shape[1] - rng.integers(2)]
    if step == 1 or rng.integers(2):
        addend = rng.standard_normal(expected.shape, np.float32)
        expected += addend
    found = case.run(convolve, "layer", Convolution.of(weights, biases, step, floor), image, addend, "out")
    np.testing.assert_allclose(found, expected, atol=1e-4)
