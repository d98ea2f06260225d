import cv2
import numpy as np
import pytest
from skimage.data import astronaut, stereo_motorcycle

from stereoline import StereolineError, match

from rigs import PLAIN, raw_pair
from scenes import assert_same_maps

LEFT, RIGHT, TRUTH = stereo_motorcycle()
AS_GIVEN = {"settings": {"rectify.method": "none"}}


def moved(image, down, degrees=0):
    matrix = cv2.getRotationMatrix2D(((image.shape[1] - 1) / 2, (image.shape[0] - 1) / 2), degrees, 1)
    matrix[1, 2] += down
    return cv2.warpAffine(image, matrix, image.shape[1::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def errors(result):
    return np.mean(abs(result.disparity - TRUTH)[np.isfinite(TRUTH)] > 1)


def test_a_rectified_pair_is_left_alone():
    assert_same_maps(match(LEFT, RIGHT), match(LEFT, RIGHT, **AS_GIVEN))


@pytest.mark.parametrize(("down", "degrees"), [(3, 0), (-1.5, 0), (0, 0.6), (4.5, 0), (2, 1), (8, -0.5)])
def test_a_small_offset_is_corrected(down, degrees):
    right, clean = moved(RIGHT, down, degrees), errors(match(LEFT, RIGHT))
    result = match(LEFT, right)
    assert errors(result) < 1.15 * clean < 0.8 * errors(match(LEFT, right, **AS_GIVEN))
    assert result.framing.offset.shift == pytest.approx(down, abs=0.15) and "corrected" in result.notes[0]
    assert not np.isnan(result.disparity).any()


@pytest.mark.parametrize("down", [10, 14])
def test_an_offset_is_not_taken_for_a_smaller_one_on_a_texture_that_nearly_repeats(down):
    noise = cv2.GaussianBlur(np.random.default_rng(1).standard_normal((600, 660)), (0, 0), 1.5)
    wall = np.tile(noise[560:572], (42, 1)) + 0.5 * noise[:504]
    result = match(wall[down:][:480, :640], wall[:480, 20:], stages="rectify")
    assert result.framing.offset.shift == pytest.approx(down, abs=0.1)


def test_a_large_image_is_judged_at_a_smaller_size():
    left, right = (cv2.resize(view[..., 1], None, fx=4, fy=4) for view in (LEFT, RIGHT))
    assert match(left, moved(right, 9), stages="rectify").framing.offset.shift == pytest.approx(9, abs=0.5)


def test_the_correction_reaches_colours_and_comes_back_from_the_cache(tmp_path):
    options = {"stages": "rectify", "cache_dir": tmp_path, "rectified": True}
    first, second = (match(LEFT, moved(RIGHT, 4), **options) for _ in range(2))
    assert second.steps[0].cached and first.notes == second.notes
    assert np.median(abs(second.rectified[1].astype(int) - RIGHT)) <= 1 and not second.rectified[1][-3:].any()


@pytest.mark.parametrize(
    ("pair", "options", "message"),
    [
        (raw_pair(PLAIN), {}, "not rectified"),
        ((LEFT, moved(RIGHT, 60)), {}, "rows differ by about 60 px"),
        ((LEFT[:, :512], astronaut()[:500]), {}, "no stereo pair"),
        ((LEFT, RIGHT * 0), {}, "no stereo pair"),
        ((RIGHT, LEFT), {"disparity_range": (0, 63)}, "swapped.*search -63:0"),
        ((LEFT.swapaxes(0, 1), RIGHT.swapaxes(0, 1)), {}, "add --vertical"),
        ((LEFT, RIGHT), {"vertical": True}, "drop --vertical"),
        ((LEFT[:, :740],), {}, "alone is no pair"),
        ((LEFT, RIGHT), {"split": "top-bottom"}, "one image that holds both"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_would_give_noise_gets_a_message(pair, options, message):
    with pytest.raises(StereolineError, match=message):
        match(*pair, **options)


def test_both_views_in_one_image_and_stacked_cameras():
    expected = match(LEFT, RIGHT, right_view=True)
    assert_same_maps(match(np.hstack([LEFT, RIGHT]), right_view=True), expected)
    stacked = match(np.vstack([LEFT.swapaxes(0, 1), RIGHT.swapaxes(0, 1)]), split="top-bottom", vertical=True)
    np.testing.assert_array_equal(stacked.disparity.T, expected.disparity)
    np.testing.assert_array_equal(stacked.status.T, expected.status)


def test_hard_pairs_are_not_refused():
    rng = np.random.default_rng(0)
    tiles = np.tile(cv2.GaussianBlur(rng.random((40, 40)) * 255, (0, 0), 1), (8, 14))
    left, right = (view + rng.normal(0, 3, view.shape) for view in (tiles, np.roll(tiles, -9, 1)))
    assert np.median(match(left, right).disparity % 40) == pytest.approx(9, abs=0.3)
    far_apart = np.pad(RIGHT[:, 400:], ((0, 0), (0, 400), (0, 0)))
    found = match(LEFT, far_apart, disparity_range=(400, 470)).disparity
    assert np.nanmedian(abs(found - 400 - TRUTH)[:, 470:]) < 1
