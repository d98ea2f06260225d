import numpy as np
import pytest
from hypothesis import given

from stereoline.kernels.cpu.images import box_sums, grey_of

from scenes import generators, random_shape


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.uint8, 0.5001), (np.float32, 1e-4)])
@given(generators)
def test_grey_is_luma_and_keeps_grey_pixels_exactly(dtype, tolerance, rng):
    colour = rng.integers(0, 256, (*random_shape(rng), 3)).astype(dtype)
    np.testing.assert_allclose(grey_of(colour), colour @ [0.299, 0.587, 0.114], rtol=0, atol=tolerance)
    np.testing.assert_array_equal(grey_of(colour[..., [0, 0, 0]]), colour[..., 0])


@given(generators)
def test_box_sums(rng):
    image, (rows, columns) = rng.integers(0, 256, random_shape(rng), np.uint8), map(int, rng.integers(1, 6, 2))
    height, width = image.shape[0] // rows, image.shape[1] // columns
    expected = image[: height * rows, : width * columns].reshape(height, rows, width, columns).sum(axis=(1, 3))
    np.testing.assert_array_equal(box_sums(image, rows, columns), expected)
