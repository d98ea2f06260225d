import cv2
import numpy as np
import pytest

from stereoline import Matcher
from stereoline.data.datasets import find_scenes

from scenes import box_scene


@pytest.mark.parametrize(("background", "foreground"), [(0, 40), (60, 150), (-30, 20), (-90, -50)])
def test_covers_a_scene_of_any_sign_closely(background, foreground):
    pair = (view.repeat(2, 0).repeat(2, 1) for view in box_scene(150, 400, background // 2, foreground // 2)[:2])
    first, last = Matcher(stages="rectify")(*pair).disparity_range
    assert first <= background and foreground <= last
    assert last - first < 2 * (foreground - background)
    assert first >= 0 or background < 0


@pytest.mark.parametrize(("width", "height", "side"), [(640, 480, 28), (720, 1280, 56)])
def test_covers_a_small_near_object(width, height, side):
    noise = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((height + side, width + 10)), (0, 0), 1.5)
    left, right = noise[:height, :width].copy(), noise[:height, 10:].copy()
    left[200:, 400:][:side, :side] = right[200:, 292:][:side, :side] = noise[height:, :side]
    assert Matcher(stages="rectify")(left, right).disparity_range[1] >= 108


def test_scattered_holes_do_not_matter():
    left, right = (view.repeat(4, 0).repeat(4, 1) for view in box_scene(100, 300, -10, 5)[:2])
    masks = np.random.default_rng(0).random((2, *left.shape)) > 0.1
    first, last = Matcher(stages="rectify")(left, right, left_mask=masks[0], right_mask=masks[1]).disparity_range
    assert -60 < first <= -40 and 20 <= last < 45


def test_says_when_it_has_nothing_to_go_by(caplog):
    assert Matcher(stages="rectify")(*np.full((2, 50, 80), np.nan)).disparity_range == (0, 20)
    assert "searching 0:20" in caplog.text


def test_covers_every_public_pair(data):
    matcher, widths = Matcher(stages="rectify"), []
    for scene in find_scenes(data):
        first, last = matcher(scene.left, scene.right).disparity_range
        for truth in scene.truth().values():
            known = truth[~np.isnan(truth)]
            assert np.mean((first <= known) & (known <= last)) >= 0.995, scene.path
        assert first >= 0, scene.path
        widths.append((last - first) / np.ptp(known))
    assert np.percentile(widths, 80) < 2
