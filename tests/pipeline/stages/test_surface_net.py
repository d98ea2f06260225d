import dataclasses

import numpy as np
import pytest
import torch

from stereoline import Calibration, Matcher, Status, StereolineError, match
from stereoline.kernels.cpu.refine import new_maps
from stereoline.kernels.surfaces import Opinions
from stereoline.kernels.types import REJECTED
from stereoline.networks.building import loaded_network
from stereoline.networks.running import one_torch_thread
from stereoline.networks.surface_net.inference import fitted_surfaces
from stereoline.synthetic import synthetic_pair

from backends import on_every_backend
from learning import random_weights
from scenes import assert_same_maps, box_scene

LEFT, RIGHT, TRUTH = box_scene()


@on_every_backend
def test_the_kernels_compute_what_torch_trains(case):
    rng, shape = case.rng, case.shape(40, 60, simulated=6)
    small = tuple(max(side // 2, 1) for side in shape)
    channels = (16, 16) if case.backend == "simulator" else (16, 32, 16)
    weights = random_weights("surface-net", channels=channels, passes=int(rng.integers(1, 4)))
    fine, coarse = new_maps(*shape), new_maps(*small)
    for maps in (fine, coarse):
        maps.disparity[:], maps.confidence[:] = rng.random((2, *maps.status.shape))
        maps.status[:] = rng.choice([0, 0, 5, 8], maps.status.shape)
    textures = rng.standard_normal((2, 2, *shape), np.float32)
    opinions = Opinions(fine, coarse, textures, shape, small, (np.float32(-9), np.float32(9)))
    with torch.no_grad(), one_torch_thread():
        *_, expected = loaded_network(weights)(opinions)
    found = fitted_surfaces(case.workspace, weights, opinions, 0)
    for actual, wanted in zip(found[:2], expected, strict=True):
        np.testing.assert_allclose(actual, wanted, atol=2e-3)


@pytest.mark.parametrize("preset", ["balanced", "accurate"])
def test_the_shipped_weights_improve_on_the_standard_refinement(preset):
    pairs = [synthetic_pair(seed, shape=(128, 256), largest_disparity=31) for seed in range(900_000, 900_003)]

    def errors(settings):
        matcher = Matcher(preset, disparity_range=(0, 31), settings=settings)
        return sum((abs(matcher(*pair[:2]).disparity - pair.disparity) > 1)[~pair.occluded].sum() for pair in pairs)

    assert errors({}) < 0.7 * errors({"refine.method": "standard"})


@pytest.mark.parametrize("preset", ["fast", "balanced"])
@pytest.mark.parametrize("fill", [True, False])
def test_gaps_are_where_the_status_says(preset, fill):
    left, right = LEFT[:95, :159].astype(np.float32), RIGHT[:95, :159].astype(np.float32)
    left[5:12, 21:40] = left[80, 31] = left[:, -1] = right[70:80, 11:30] = np.nan
    result = match(left, right, preset=preset, disparity_range=(0, 20), settings={"refine.fill": fill})
    np.testing.assert_array_equal(result.status == Status.NO_DATA, np.isnan(left))
    np.testing.assert_array_equal(np.isnan(result.disparity), np.isnan(left) if fill else result.status & REJECTED != 0)
    assert (result.status & Status.FILLED).any() == fill
    assert not result.confidence[np.isnan(result.disparity)].any()
    assert np.mean(abs(result.disparity - TRUTH[:95, :159])[result.status == 0] < 0.5) > 0.96


def test_neither_the_bit_depth_nor_the_threads_matter():
    pair = synthetic_pair(900_000, shape=(128, 256), largest_disparity=31)
    expected = match(*pair[:2], disparity_range=(0, 31), threads=1)
    assert_same_maps(match(*pair[:2], disparity_range=(0, 31), threads=3), expected)
    deep = match(*(view * np.uint16(256) for view in pair[:2]), disparity_range=(0, 31))
    np.testing.assert_allclose(deep.disparity, expected.disparity, atol=1e-3)


@pytest.mark.parametrize(
    ("part", "value"), [(np.s_[::29, ::31], 65535), (np.s_[:8, :8], -3.4e38), (np.s_[:14], -9999)], ids=str
)
def test_stray_values_spoil_nothing_else(part, value):
    left, right, truth = synthetic_pair(900_001, shape=(128, 256), largest_disparity=31)[:3]
    spoilt = np.float32([left, right])
    spoilt[0][part] = spoilt[1][part] = value
    clean, found = (
        np.mean(~(abs(match(*pair, disparity_range=(0, 31)).disparity - truth) <= 1)[32:])
        for pair in ((left, right), spoilt)
    )
    assert found < 1.5 * clean


def test_views_that_do_not_match_get_little_confidence_and_depth():
    left, right = synthetic_pair(900_001, shape=(128, 256), largest_disparity=31)[:2]
    matcher = Matcher(
        disparity_range=(0, 31), settings={"rectify.check": False}, calibration=Calibration.from_focal(99, 1)
    )
    good, *bad = (matcher(left, other) for other in (right, right[::-1], 0 * right))
    for result in bad:
        assert result.confidence.mean() < 0.5 < good.confidence.mean()
        assert np.isfinite(result.depth).mean() < 0.1 < 0.5 < np.isfinite(good.depth).mean()


def test_the_same_tensors_with_other_passes_miss_the_cache(tmp_path):
    for passes in (1, 2):
        settings = {"refine.weights": random_weights("surface-net", channels=(16, 16), passes=passes)}
        assert not match(LEFT, RIGHT, settings=settings, stages="refine", cache_dir=tmp_path).steps[-1].cached


def test_each_cost_gets_the_weights_that_were_trained_behind_it():
    def digest(**options):
        return match(LEFT[:9], RIGHT[:9], **options).record["steps"][-1]["parameters"]["weights"]

    assert digest() == digest(settings={"cost.method": "zncc"}) != digest(preset="accurate")


def test_refuses_tensors_that_do_not_fit():
    weights = random_weights("surface-net", channels=(16, 16))
    wider = dataclasses.replace(weights, architecture=weights.architecture.model_copy(update={"channels": (32, 16)}))
    with pytest.raises(StereolineError, match="does not fit its architecture"):
        match(LEFT, RIGHT, settings={"refine.weights": wider})
