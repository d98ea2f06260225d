import numpy as np
import pytest

from stereoline.kernels.cpu.images import box_sums, grey_view, mirrored

import reference
from backends import on_every_backend


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.uint8, 0.5001), (np.float32, 1e-4)])
@on_every_backend
def test_grey_is_luma_and_keeps_grey_pixels_exactly(dtype, tolerance, case):
    colour = case.rng.integers(0, 256, (*case.shape(simulated=500), 3)).astype(dtype)
    grey, void = case.run(grey_view, colour, None)
    np.testing.assert_allclose(grey, colour @ [0.299, 0.587, 0.114], rtol=0, atol=tolerance)
    assert not np.any(void)
    np.testing.assert_array_equal(case.run(grey_view, colour[..., [0, 0, 0]], None)[0], colour[..., 0])


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@on_every_backend
def test_holes_take_the_nearest_data(dtype, case):
    rng, shape = case.rng, case.shape(40, 400, simulated=1500)
    image = rng.integers(1, 256, shape).astype(dtype)
    holes = missing = rng.random(shape) < rng.choice([0.3, 0.9, 0.998])
    if dtype == np.float32:
        missing = holes & (rng.random(shape) < 0.5)
        image[holes & ~missing] = rng.choice([np.nan, np.inf])
    given = image.copy()
    grey, void = case.run(grey_view, given, missing)
    np.testing.assert_array_equal(void, holes * 255)
    np.testing.assert_array_equal(grey, reference.holes_filled(image, holes))
    np.testing.assert_array_equal(given, image)


@on_every_backend
def test_mirrored(case):
    image = case.rng.random(case.shape(simulated=500), np.float32)
    np.testing.assert_array_equal(case.run(mirrored, image), image[:, ::-1])


@on_every_backend
def test_box_sums(case):
    image = case.rng.integers(0, 256, case.shape(simulated=2000), np.uint8)
    rows, columns = (min(int(case.rng.integers(1, 6)), side) for side in image.shape)
    height, width = image.shape[0] // rows, image.shape[1] // columns
    expected = image[: height * rows, : width * columns].reshape(height, rows, width, columns).sum(axis=(1, 3))
    np.testing.assert_array_equal(case.run(box_sums, image, rows, columns), expected)
