import numpy as np
import pytest

from stereoline import match
from stereoline.synthetic import synthetic_pair

SMALL = {"shape": (120, 200), "largest_disparity": 31}


def test_a_seed_gives_one_scene():
    first, again, other = (synthetic_pair(seed, **SMALL) for seed in (3, 3, 4))
    assert all(map(np.array_equal, first, again, strict=True)) and not np.array_equal(first.left, other.left)


@pytest.mark.parametrize("seed", range(12))
def test_the_two_views_truths_agree(seed):
    """A pixel is hidden if and only if the other view has something nearer there, up to that view's sampling."""
    pair = synthetic_pair(seed, aligned=True, **SMALL)
    for sign, own, other, occluded in (
        (-1, pair.disparity, pair.right_disparity, pair.occluded),
        (1, pair.right_disparity, pair.disparity, pair.right_occluded),
    ):
        assert 0 < own.min() <= own.max() <= 31
        matches = np.arange(200) + sign * own.astype(float)
        assert occluded[(matches < -0.501) | (matches > 199.501)].all()
        before = np.floor(matches).astype(int).clip(0, 198)
        a, b = (np.take_along_axis(other, before + step, axis=1) for step in (0, 1))
        gap, smooth = a + (b - a) * (matches - before) - own, (abs(a - b) < 0.2) & (matches >= 0) & (matches <= 199)
        assert np.median(abs(gap[smooth & ~occluded])) < 1e-4
        assert np.mean(abs(gap[smooth & ~occluded]) < 0.2) > 0.99 and np.mean(occluded[smooth & (gap > 0.5)]) > 0.9


def test_the_images_show_the_truth():
    errors = []
    for pair in (synthetic_pair(seed, **SMALL) for seed in range(8)):
        errors.append(
            (match(pair.left, pair.right, disparity_range=(0, 31)).disparity - pair.disparity)[~pair.occluded]
        )
    assert abs(np.median(np.concatenate(errors))) < 0.05 and np.median(abs(np.concatenate(errors))) < 0.5
