import numpy as np
from hypothesis import given
from scipy import ndimage

from stereoline.kernels.cpu.landmarks import match_corners, pick_corners

import reference
from backends import dirty_workspace
from scenes import generators


def texture(rng, shape):
    return (ndimage.gaussian_filter(rng.random(shape), 1.2) * 900 - 320).clip(0, 255)


@given(generators)
def test_matches_are_the_references_peaks(rng):
    shape, dtype = tuple(rng.integers(13, 50, 2)), rng.choice([np.uint8, np.float32])
    left, right = (texture(rng, shape).astype(dtype) for _ in range(2))
    points, reach = rng.integers(5, np.array(shape[::-1]) - 5, (6, 2)), rng.integers(0, 60, 2)
    found = match_corners(dirty_workspace(rng), left, right, np.zeros(shape, np.uint8), points, -reach, reach)
    for (x, y), (found_x, found_y, score, rival) in zip(points, found, strict=True):
        scores = reference.patch_correlations(left, right, y, x)
        ys, xs = np.indices(scores.shape)
        searched = np.where((abs(xs - x) <= reach[0]) & (abs(ys - y) <= reach[1]), scores, -np.inf)
        best_y, best_x = np.unravel_index(searched.argmax(), shape)
        others = searched[(abs(xs - best_x) > 2) | (abs(ys - best_y) > 2)].max()
        assert abs(rival - (others if np.isfinite(others) else 0)) < 1e-3
        if score:
            near = scores[(abs(xs - found_x) < 1) & (abs(ys - found_y) < 1)]
            assert score > searched.max() - 1e-3 and abs(near.max() - score) < 1e-3


@given(generators)
def test_a_shift_is_found_to_a_fraction_of_a_pixel_but_not_in_a_void(rng):
    left, shift, void = texture(rng, (60, 80)), rng.uniform(-4, 4, 2), np.zeros((60, 80), np.uint8)
    right, points = (ndimage.shift(left, shift[::-1]) * 40 + 9000).astype(np.float32), rng.integers(15, 45, (9, 2))
    found = match_corners(
        dirty_workspace(rng), left.astype(np.float32), right, void, points, np.array([-6, -6]), np.array([6, 6])
    )
    assert np.median(abs(found[:, :2] - points - shift)) < 0.08
    assert not match_corners(dirty_workspace(rng), right, right, void + 1, points, np.array([0, 0]), np.array([0, 0]))[
        :, 2
    ].any()


def test_a_corner_beats_an_edge_and_a_blank_has_none():
    image, candidates = np.zeros((40, 40), np.uint8), np.array([[[20, 30], [20, 20], [8, 8]], [[8, 8], [8, 9], [9, 8]]])
    image[20:, 20:] = 9
    assert pick_corners(image, image * 0, candidates).tolist() == [[20, 20]]
    assert pick_corners(image, image, candidates).size == 0
