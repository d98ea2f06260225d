import doctest
import multiprocessing
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core import event

import stereoline
from stereoline import Matcher, Status, StereolineError, match

from scenes import box_scene

LEFT, RIGHT, TRUTH = box_scene()


def share_correct(disparity, truth=TRUTH):
    return np.mean(abs(disparity - truth) < 0.5)


@pytest.mark.parametrize(
    "settings",
    [{}, {"sgm.paths": 8}, {"sgm.form": "float32"}, {"penalty.method": "dynamic"}, {"cost.method": "zncc"}],
    ids=str,
)
def test_finds_a_box_before_a_wall(settings):
    result = match(LEFT, RIGHT, preset="census", disparity_range=(0, 20), settings=settings)
    assert share_correct(result.disparity) > 0.96
    assert (result.disparity.dtype, result.confidence.dtype, result.status.dtype) == (np.float32, np.float32, np.uint8)
    assert 0 <= result.confidence.min() < 0.5 < np.median(result.confidence) <= result.confidence.max() <= 1
    assert not result.notes


def test_tells_occlusion_from_mismatch():
    right = RIGHT.copy()
    right[4:16, 20:50] = np.random.default_rng(1).integers(0, 256, (12, 30))
    status = match(LEFT, right, disparity_range=(0, 20), settings={"penalty.p1": 4, "penalty.p2": 6}).status
    shadow, border, spoilt = status[28:68, 52:58], status[:, :3], status[6:14, 28:50]
    assert np.mean(shadow == Status.OCCLUDED | Status.FILLED) > 0.8
    assert np.mean(border == Status.OCCLUDED | Status.FILLED) > 0.9
    assert np.count_nonzero(spoilt & Status.MISMATCHED) > 5 * np.count_nonzero(spoilt & Status.OCCLUDED)


def test_sub_pixel_shift():
    fine = np.random.default_rng(0).random((60, 800)).astype(np.float32)
    left, right = (np.roll(fine, shift, 1).reshape(60, 200, 4).mean(axis=2) for shift in (0, -22))
    assert abs(match(left, right, disparity_range=(0, 12)).disparity[:, 20:] - 5.5).mean() < 0.3


def test_right_view():
    result = match(LEFT, RIGHT, disparity_range=(0, 20), right_view=True)
    assert share_correct(result.right_disparity, np.roll(TRUTH, -14, axis=1)) > 0.96
    assert match(LEFT, RIGHT).right_disparity is None


@pytest.mark.parametrize("ends", [(-20, 0), (-17, 31), (-1000, 1000), (-(10**15), 10**15), None], ids=str)
def test_negative_and_wide_ranges(ends):
    left, right, truth = (image[:, ::-1][:, :-4] for image in (LEFT, RIGHT, -TRUTH))  # less the strip that wraps around
    assert share_correct(match(left, right, disparity_range=ends).disparity, truth) > 0.95


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (2, 3)])
@pytest.mark.parametrize("ends", [None, (0, 0), (-3, 127), (500, 600)])
def test_tiny_images(shape, ends):
    image = np.full(shape, 7, np.uint8)
    result = match(image, image, disparity_range=ends)
    first, last = result.disparity_range
    assert result.disparity.shape == shape
    assert ((first <= result.disparity) & (result.disparity <= last)).all()


@pytest.mark.parametrize(("ends", "word"), [((0, 14), "upper"), ((4, 20), "lower"), ((40, 60), "no match")])
def test_says_when_the_range_is_wrong(ends, word):
    result = match(LEFT, RIGHT, disparity_range=ends)
    result.status[:] = 0  # the maps are the caller's to change
    assert any(word in note for note in result.notes)


def test_says_when_the_views_seem_swapped():
    assert "swapped" in match(RIGHT, LEFT).notes[0]


def test_refuses_a_range_far_outside_the_image():
    with pytest.raises(StereolineError, match="far outside"):
        match(LEFT, RIGHT, disparity_range=(10**6, 10**6 + 1))


def test_results_outlive_the_next_call():
    matcher = Matcher(disparity_range=(0, 20))
    first = matcher(LEFT, RIGHT)
    matcher(LEFT[::-1], RIGHT[::-1])
    np.testing.assert_array_equal(first.disparity, match(LEFT, RIGHT, disparity_range=(0, 20)).disparity)


def test_a_new_size_or_range_compiles_nothing():
    match(LEFT, RIGHT)
    with event.install_recorder("numba:compiler_lock") as recorder:
        for shape, ends in (((1, 1), None), ((300, 7), (-5, 2)), ((65, 700), (3, 400)), ((1, 129), (0, 0))):
            image = np.asfortranarray(np.ones(shape, np.uint8))
            image.flags.writeable = False
            match(image, image, disparity_range=ends)
    assert not recorder.buffer


def test_one_matcher_in_several_threads():
    matcher, pairs = Matcher(threads=3), [box_scene(100 + 9 * n, 150 + 17 * n, seed=n)[:2] for n in range(6)]
    expected = [matcher(*pair).disparity for pair in pairs]
    with ThreadPoolExecutor(4) as pool:
        for actual, wanted in zip(pool.map(lambda pair: matcher(*pair), pairs * 5), expected * 5, strict=True):
            np.testing.assert_array_equal(actual.disparity, wanted)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_in_a_forked_child_after_use_in_the_parent():
    matcher, context = Matcher(threads=3), multiprocessing.get_context("fork")
    expected = matcher(LEFT, RIGHT).disparity
    child = context.Process(
        target=lambda: np.testing.assert_array_equal(matcher(LEFT, RIGHT).disparity, expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_pickles_without_its_buffers():
    matcher = Matcher("census", settings={"penalty.p2": 60})
    expected, pickled = matcher(LEFT, RIGHT).disparity, pickle.dumps(matcher)
    assert len(pickled) < 5000
    np.testing.assert_array_equal(pickle.loads(pickled)(LEFT, RIGHT).disparity, expected)


def test_works_after_the_main_thread_ends_and_imports_no_torch():
    program = """
import sys, threading, numpy as np, stereoline
def work():
    threading.main_thread().join()
    print(stereoline.match(*np.ones((2, 200, 9), np.uint8), threads=2).disparity.shape, "torch" in sys.modules)
threading.Thread(target=work).start()
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "(200, 9) False\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"disparity_range": (9, 3)}, "is empty"),
        ({"disparity_range": (0, 1.5)}, "two whole numbers"),
        ({"disparity_range": 64}, "two whole numbers"),
        ({"stages": "cost,smg"}, "did you mean 'sgm'"),
        ({"stages": ""}, "unknown stage"),
        ({"device": "gpu"}, "unknown device"),
        ({"threads": 0}, "from 1 to"),
        ({"cache_limit": "lots"}, "such as 500MB"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(StereolineError, match=message):
        Matcher(**options)


def test_refuses_too_many_disparities_at_once():
    image = np.zeros((1, 20_000), np.uint8)
    with pytest.raises(StereolineError, match="narrow the disparity range"):
        match(image, image, disparity_range=(0, 19_000))


def test_docstring_examples():
    failed, attempted = doctest.testmod(stereoline.matcher)
    assert attempted and not failed
