import h5py
import numpy as np
import pytest

from stereoline import Matcher, Status, StereolineError, match
from stereoline.networks.swnet import entry
from stereoline.synthetic import synthetic_pair

from learning import random_swnet
from scenes import assert_same_maps, box_scene

LEFT, RIGHT, TRUTH = box_scene(50, 90)
WEIGHTS = random_swnet()
PLAIN_REFINEMENT = {"check": False, "speckle_size": 0, "median": 1}


def run(settings=None, **options):
    settings = {"cost.weights": WEIGHTS} | (settings or {})
    return match(LEFT, RIGHT, **{"preset": "swnet", "disparity_range": (-3, 20), "settings": settings} | options)


def test_the_cache_holds_features_and_gives_the_same_maps(tmp_path, monkeypatch):
    monkeypatch.setattr(entry, "concatenation", None)
    first = run(cache_dir=tmp_path)
    with h5py.File(first.steps[1].entry) as file:
        assert {name: data.shape for name, data in file.items()} == {"left": (32, 48, 4), "right": (32, 48, 4)}
    with h5py.File(first.steps[2].entry) as file:
        assert (file["volume"].shape, file.attrs["first_disparity"]) == ((16, 24, 8), -4)
    assert_same_maps(run(cache_dir=tmp_path), run())
    other = run({"hourglass.window": 2}, cache_dir=tmp_path)
    assert [step.cached for step in other.steps[1:3]] == [True, False]
    assert_same_maps(other, run({"hourglass.window": 2}))


@pytest.mark.parametrize("fit", ["equiangular", "parabola"])
def test_refine_keeps_the_regressed_disparity_and_its_confidence(fit):
    raw, refined = run(stages="hourglass"), run({"refine": PLAIN_REFINEMENT | {"subpixel": fit}})
    inside = refined.status == 0
    np.testing.assert_allclose(refined.disparity[inside], raw.disparity[inside], atol=1e-5)
    assert inside.mean() > 0.5 and raw.confidence.min() >= 0 and 0 < raw.confidence.max() <= 1


def test_no_data_stays_no_data():
    result = run(left_mask=TRUTH < 10, stages="hourglass")
    assert (np.isnan(result.disparity) == (TRUTH > 10)).all() and (result.status[TRUTH > 10] == Status.NO_DATA).all()


def test_naming_the_hourglass_brings_its_cost():
    assert_same_maps(run(preset="census", stages="cost,hourglass"), run(stages="cost,hourglass"))


@pytest.mark.parametrize(
    ("preset", "options", "message"),
    [
        ("swnet", {"stages": "cost,sgm"}, "features for hourglass, not costs"),
        ("census", {"settings": {"cost.method": "swnet"}}, "use the preset swnet"),
        ("swnet", {"settings": {"cost.method": "census"}}, "needs the features of swnet"),
    ],
)
def test_features_and_costs_do_not_mix(preset, options, message):
    with pytest.raises(StereolineError, match=message):
        Matcher(preset, **options)


@pytest.mark.parametrize("shift", [0, -70, 33])
def test_the_shipped_weights_match_in_any_range(shift):
    pair = synthetic_pair(987_654, shape=(120, 400), largest_disparity=40)
    left, right, truth = (
        pair.left[:, 80:320],
        pair.right[:, 80 + shift : 320 + shift],
        pair.disparity[:, 80:320] + shift,
    )
    result = match(left, right, preset="swnet", disparity_range=(shift - 2, shift + 44))
    wrong = (abs(result.disparity - truth) > 2)[:, 75:165]
    assert (
        wrong.mean() < 0.15 and result.confidence[:, 75:165][wrong].mean() < 0.6 * result.confidence[:, 75:165].mean()
    )
