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
