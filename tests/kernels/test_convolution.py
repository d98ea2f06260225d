import numpy as np
import pytest

from stereoline.kernels.convolution import Convolution
from stereoline.kernels.cpu.convolution import convolve

import reference
from backends import on_every_backend


@pytest.mark.parametrize(
    ("size", "scale", "padding", "inputs"),
    [(3, 1, 1, 5), (3, 1, 1, 32), (3, 1, 0, 1), (3, 1, 0, 16), (3, 0.5, 1, 16), (1, 1, 0, 7), (1, 2, 0, 3)],
)
@on_every_backend
def test_equals_reference(size, scale, padding, inputs, case):
    rng, floor, outputs = case.rng, case.rng.choice([0, -np.inf]), int(case.rng.choice([16, 48]))
    shape = [side + size - 1 - 2 * padding for side in case.shape(30, 110, simulated=max(60 // inputs, 2))]
    image = rng.standard_normal((*shape, inputs), np.float32)
    weights, biases = (rng.standard_normal(part, np.float32) for part in ((outputs, inputs, size, size), outputs))
    expected, addend = np.maximum(reference.convolved(image, weights, biases, scale, padding), floor), None
    if scale == 2:  # to an odd size, or an even one
        expected = expected[: 2 * shape[0] - rng.integers(2), : 2 * shape[1] - rng.integers(2)]
    if scale == 2 or rng.integers(2):
        addend = rng.standard_normal(expected.shape, np.float32)
        expected += addend
    found = case.run(convolve, "layer", Convolution.of(weights, biases, scale, padding, floor), image, addend, "out")
    np.testing.assert_allclose(found, expected, atol=1e-3)
