import numpy as np
import pytest

from stereoline.data import scenes
from stereoline.evaluation.scoring import RULES, combine, fill_gaps, score

NAN = np.nan


def scored(disparity, truth, dataset):
    return score(np.float32([disparity]), np.float32([truth]), RULES[dataset])


def test_gaps_take_the_smaller_row_neighbour_and_ends_are_extended():
    gaps = np.float32([[NAN] * 5, [NAN, 9, NAN, 4, NAN], [NAN] * 5])
    np.testing.assert_array_equal(fill_gaps(gaps), [[9, 9, 4, 4, 4]] * 3)


def test_d1_needs_both_3_pixels_and_5_percent():
    disparity, truth = [104, 106, 13, 14, 0], [100, 100, 10, 10, NAN]
    assert scored(disparity, truth, scenes.KITTI_2015) == {"pixels": 4, "coverage": 100, "D1": 50, "mean error": 4.25}
    assert scored(disparity, truth, scenes.KITTI_2012)["bad-3"] == 75


def test_eth3d_counts_gaps_as_coverage_and_the_others_as_errors():
    figures = scored([5, NAN, 9, NAN], [5, 20, 20, 20], scenes.ETH3D)
    assert (figures["coverage"], figures["bad-1"]) == (50, 50)
    assert scored([NAN, NAN], [5, 5], scenes.KITTI_2015)["D1"] == 100


@pytest.mark.parametrize(
    ("dataset", "expected"), [(scenes.KITTI_2012, 75), (scenes.ETH3D, 50), (scenes.MIDDLEBURY_2014, 100 / 3)]
)
def test_each_set_averages_in_its_own_way(dataset, expected):
    scenes = {"Piano": ([5], [5]), "Vintage": ([0, 0, 0], [9, 9, 9]), "Unlabelled": ([1], [NAN])}
    total = combine([(name, scored(*maps, dataset)) for name, maps in scenes.items()], RULES[dataset])
    assert total["bad-2"] == pytest.approx(expected)
