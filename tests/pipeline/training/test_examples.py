from pathlib import Path

import numpy as np
import pytest

from stereoline import StereolineError
from stereoline.data.scenes import ALL, PLAIN, Scene
from stereoline.training.examples import load_example, split
from stereoline.training.job import Settings
from stereoline.training.patches import draw_crops, patch_library

from scenes import box_scene


def scene_of(left, right, truth):
    return Scene(PLAIN, Path("box"), lambda: left, lambda: right, lambda: {ALL: truth})


def test_occlusions_are_found_from_the_left_truth_alone():
    left, right, truth = box_scene()
    example, expected = load_example(scene_of(left, right, truth), range(0)), np.ones(left.shape, bool)
    expected[:, :4] = expected[24:72, 51:60] = False  # column 50 ties with the box's edge, as a slant's steps do
    np.testing.assert_array_equal(example.visible, expected)
    assert example.pair.disparities == range(32)


def test_sparse_pixels_are_drawn_evenly():
    left, right, _ = box_scene()
    truth, rng = np.full(left.shape, np.nan, np.float32), np.random.default_rng(0)
    truth[[0, 0, 7, 95], [5, 9, 80, 159]] = 4
    example = load_example(scene_of(left, right, truth), range(0))
    pixels, counts = np.unique([example.draw_pixel(rng) for _ in range(400)], axis=0, return_counts=True)
    assert pixels.tolist() == [[0, 5], [0, 9], [7, 80], [95, 159]] and counts.min() > 70


@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda truth: truth[1:], "differ in size"), (lambda truth: truth * 256, "map's units")],
)
def test_unusable_truth_names_its_scene(change, message):
    left, right, truth = box_scene()
    with pytest.raises(StereolineError, match=f"'box'.*{message}"):
        load_example(scene_of(left, right, change(truth)), range(0))


def test_the_split_is_seeded_and_leaves_nothing_out():
    training, validation = split(range(70), Settings(), 0, None)
    assert len(validation) == 7 and sorted(training + validation) == list(range(70))
    assert split(range(70), Settings(), 0, None)[1] == validation != split(range(70), Settings(), 1, None)[1]


@pytest.mark.parametrize("strength", [0, 1.5])
def test_augmented_crops_keep_their_matches(strength):
    y, x = np.indices((200, 400), np.float32)
    disparity = 0.05 * x + 0.1 * y - 12
    left, right = np.sin(x / 3), np.sin((x + 0.1 * y - 12) / 0.95 / 3)
    library = patch_library([scene_of(left, right, disparity)], range(0))
    fits = []
    for crop, other, matches in zip(*draw_crops(library, 0, 30, 0, strength, np.random.default_rng(0)), strict=True):
        found = np.array([np.interp(at, np.arange(len(row)), row) for at, row in zip(matches, other, strict=True)])
        known = ~np.isnan(matches)
        fits.append(np.corrcoef(crop[known], found[known])[0, 1])
    assert np.median(fits) > 0.999
