import multiprocessing
import pickle

import h5py
import numpy as np
import pytest
import torch

from stereoline import Matcher, match
from stereoline.kernels.types import PenaltyMaps
from stereoline.synthetic import synthetic_pair

import reference
from scenes import assert_same_maps, box_scene

LEFT, RIGHT, _ = box_scene(60, 100)
OPTIONS = {"preset": "sgm-net", "disparity_range": (-2, 20)}


def test_the_presets_rank_as_they_should_on_unseen_scenes():
    pairs = [synthetic_pair(seed) for seed in range(2_000_000, 2_000_006)]

    def error(preset):
        matcher = Matcher(preset, disparity_range=(0, 95))
        return np.mean([np.mean(abs(matcher(*p[:2]).disparity - p.disparity)[~p.occluded] > 1) for p in pairs])

    assert error("sgm-net") < error("mc-cnn") < 0.8 * error("census")


def test_sgm_runs_on_the_networks_products(tmp_path):
    steps = match(LEFT, RIGHT, **OPTIONS, stages="cost,penalty,sgm", cache_dir=tmp_path).steps
    cost, penalty, sgm = (h5py.File(step.entry) for step in steps[1:])
    expected = reference.sgm_totals(cost["volume"][:] / 128, PenaltyMaps(penalty["maps"][:]), 4, range(-2, 21))
    np.testing.assert_allclose(sgm["volume"], expected, atol=1e-3)


def test_a_dear_cost_is_cached_unasked_if_it_fits(tmp_path):
    plain = match(LEFT, RIGHT, **OPTIONS)
    assert_same_maps(match(LEFT, RIGHT, **OPTIONS, cache_dir=tmp_path, cache_limit=1000), plain)
    assert not list(tmp_path.iterdir())
    for expected in ([], ["cost"]):
        result = match(LEFT, RIGHT, **OPTIONS, cache_dir=tmp_path)
        assert [step.name for step in result.steps if step.cached] == expected
        assert_same_maps(result, plain)


def test_neither_bit_depth_nor_threads_nor_autocast_change_the_result():
    expected = match(LEFT, RIGHT, **OPTIONS, threads=1)
    with torch.autocast("cpu"):
        assert_same_maps(match(*(view * np.uint16(256) for view in (LEFT, RIGHT)), **OPTIONS, threads=3), expected)


@pytest.mark.parametrize("image", [np.zeros((1, 1)), np.full((9, 20), 7.0), np.full((9, 20), np.nan)])
def test_blank_images(image):
    assert (np.isnan(match(image, image, **OPTIONS).disparity) == np.isnan(image)).all()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_matcher_is_pickled_into_a_forked_child():
    matcher = Matcher(**OPTIONS)
    expected = matcher(LEFT, RIGHT)
    torch.ones(1 << 20).sum()  # starts torch's own threads

    def check():
        assert_same_maps(pickle.loads(pickle.dumps(matcher))(LEFT, RIGHT), expected)

    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_aggregation_before_and_after_sgm(tmp_path):
    left, right, _ = box_scene(8, 24, 1, 3)
    options = {"disparity_range": (-1, 4), "cache_dir": tmp_path, "stages": "cost,sgm"}
    images = [(view - view.mean()) / view.std() for view in (left, right)]

    def volumes(**settings):
        result = match(left, right, **options, settings={"cost.form": "float32", "sgm.form": "float32"} | settings)
        return *(h5py.File(step.entry)["volume"][:] for step in result.steps[1:] if step.entry), result.disparity

    costs, totals, _ = volumes()
    before = volumes(cost={"aggregations": 1, "arm": 3, "arm_tau": 1})[0]
    np.testing.assert_allclose(before, reference.cross_aggregated(costs, images, range(-1, 5), 3, 1), rtol=1e-5)
    _, after, disparity = volumes(sgm={"aggregations": 1})
    np.testing.assert_allclose(after, reference.cross_aggregated(totals, images, range(-1, 5), 5, 0.13), rtol=1e-5)
    np.testing.assert_array_equal(disparity, after.argmin(axis=2) - 1)
