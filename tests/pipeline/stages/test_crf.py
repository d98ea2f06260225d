import h5py
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage.data import stereo_motorcycle

from stereoline import Matcher, StereolineError, match
from stereoline.kernels.types import EdgeWeights
from stereoline.synthetic import synthetic_pair

import reference
from learning import random_weights
from scenes import assert_same_maps, box_scene

LEFT, RIGHT, _ = box_scene(24, 60, 2, 6)
RANGE = {"disparity_range": (-1, 9)}


def products(result):
    files = {step.name: h5py.File(step.entry) for step in result.steps if step.entry}
    costs, penalty = files["cost"]["volume"], files["penalty"]
    scale = files["cost"].attrs["byte_scale"] if costs.dtype == np.uint8 else 1
    return costs[:] / scale, EdgeWeights(penalty["weights"][:], penalty.attrs["p1"], penalty.attrs["p2"]), files


@pytest.mark.parametrize(
    "choice", [{}, {"settings": {"cost.method": "zncc"}}, {"preset": "sgm-net"}, {"preset": "cnn-crf"}], ids=str
)
def test_any_cost_feeds_it_fused_or_cached(tmp_path, choice):
    staged = match(LEFT, RIGHT, **RANGE, **choice, stages="cost,penalty,crf", cache_dir=tmp_path)
    costs, edges, files = products(staged)
    table, volume = reference.dual_mm(costs, edges, 10)[-1], files["crf"]["volume"][:]
    np.testing.assert_allclose(*(part - part.min(2, keepdims=True) for part in (volume, table)), atol=0.01)
    for file in files.values():
        file.close()
    last = staged.steps[-1].iterations[-1]
    expected = reference.crf_energy(costs, edges, staged.disparity.astype(int) + 1), table.min(2).sum()
    np.testing.assert_allclose(last, expected, rtol=1e-4)
    fused, cached = (
        match(LEFT, RIGHT, **RANGE, **choice, stages="crf,refine", cache_dir=at) for at in (None, tmp_path)
    )
    assert_same_maps(fused, cached)
    assert (
        cached.steps[-2].cached
        and cached.steps[-2].iterations == fused.steps[-2].iterations == staged.steps[-1].iterations
    )


def test_contrast_weights(tmp_path):
    settings = {"penalty": {"alpha": 40, "beta": 0.7}}
    _, edges, _ = products(
        match(LEFT, RIGHT, **RANGE, settings=settings, stages="cost,penalty,crf", cache_dir=tmp_path)
    )
    blurred = gaussian_filter(LEFT / np.ptp(LEFT), 0.7, mode="mirror")
    for weights, axis in ((edges.weights[0, :, :-1], 1), (edges.weights[1, :-1], 0)):
        expected = np.maximum(np.exp(-40 * abs(np.diff(blurred, axis=axis)) ** 0.7), 1e-6)
        np.testing.assert_allclose(weights, expected, rtol=5e-3)


def test_sgm_pays_the_same_prices(tmp_path):
    """On one row, its two paths add up to the exact min-marginals and three more of each cost."""
    settings = {"penalty.method": "contrast"}
    costs, edges, files = products(
        match(
            LEFT[:1, :5],
            RIGHT[:1, :5],
            disparity_range=(0, 2),
            settings=settings,
            stages="cost,penalty,sgm",
            cache_dir=tmp_path,
        )
    )
    every = np.indices([3] * 5).reshape(5, -1).T
    energies = reference.crf_energy(costs, edges, every[:, None])
    marginals = np.array([[energies[every[:, x] == label].min() for label in range(3)] for x in range(5)])
    np.testing.assert_allclose(np.diff(files["sgm"]["volume"][0] - 3 * costs[0]), np.diff(marginals), atol=1e-3)


def test_a_real_pair_gets_less_energy_than_from_sgm(tmp_path):
    pair, options = (
        [view[100:300, :400] for view in stereo_motorcycle()[:2]],
        {"disparity_range": (0, 63), "cache_dir": tmp_path},
    )
    solved = match(*pair, **options, stages="cost,penalty,crf")
    by_sgm = match(*pair, **options, stages="sgm", settings={"penalty.method": "contrast"}).disparity.astype(int)
    assert solved.steps[-1].iterations[-1].energy < reference.crf_energy(*products(solved)[:2], by_sgm)


@pytest.mark.parametrize(
    ("options", "methods"),
    [
        ({"stages": "cost,crf"}, ["census", "contrast", "dual-mm"]),
        (
            {"stages": "crf", "settings": {"penalty.method": "fixed", "crf.iterations": 1}},
            ["census", "fixed", "dual-mm"],
        ),
        ({"settings": {"steps": ["rectify", "cost", "penalty", "crf"]}}, ["census", "contrast", "dual-mm"]),
        ({"preset": "cnn-crf", "stages": "sgm"}, ["unary-cnn", "fixed", "sgm"]),
        ({"preset": "cnn-crf", "stages": "crf"}, ["unary-cnn", "pairwise-cnn", "dual-mm"]),
    ],
    ids=str,
)
def test_naming_a_regulariser_replaces_the_presets(options, methods):
    assert [step.method for step in match(LEFT, RIGHT, **RANGE, **options).steps[1:]] == methods


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"settings": {"penalty.method": "dynamic"}}, "one weight for each edge"),
        ({"settings": {"penalty.p1": 99}}, "crf needs p1 <= p2"),
        (
            {"settings": {"penalty.method": "pairwise-cnn"}},
            "cost.method=unary-cnn, not census; set penalty.method=contrast",
        ),
        ({"settings": {"crf.iterations": 0}}, "cannot be 0"),
        ({"stages": "sgm,crf"}, "have no crf"),
        ({"stages": None, "settings": {"crf.iterations": 2}}, "name crf in --stages"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(StereolineError, match=message):
        Matcher(**{"stages": "crf"} | options)


def test_colour_reaches_the_network_and_the_key(tmp_path):
    (file := tmp_path / "colour.safetensors").write_bytes(random_weights("unary-cnn", colour=True).encode())
    options = RANGE | {
        "settings": {"cost": {"method": "unary-cnn", "weights": file}},
        "stages": "crf",
        "cache_dir": tmp_path,
    }
    grey = [view // 2 + 60 for view in (LEFT, RIGHT)]
    plain = [np.dstack([view] * 3) for view in grey]
    tinted = [(view + (view[..., :1] % 2) * np.array([15, -9, 7])).astype(np.uint8) for view in plain]  # as bright
    expected = match(*grey, **options, right_view=True)
    assert_same_maps(match(*plain, **options, right_view=True), expected)
    assert (match(*tinted, **options).disparity != expected.disparity).any()
    tinted = [view.astype(float) for view in tinted]
    tinted[0][3, 4, 1] = np.nan
    assert np.isnan(match(*tinted, **options).disparity).sum() == 1


@pytest.mark.parametrize("image", [np.zeros((1, 1)), np.full((9, 20), 7.0), np.full((9, 20), np.nan)])
def test_blank_images(image):
    assert (np.isnan(match(image, image, preset="cnn-crf", **RANGE).disparity) == np.isnan(image)).all()


def test_the_preset_beats_census_on_unseen_scenes():
    pairs = [synthetic_pair(seed) for seed in range(2_000_000, 2_000_004)]

    def error(preset):
        matcher = Matcher(preset, disparity_range=(0, 95))
        return np.mean([np.mean(abs(matcher(*p[:2]).disparity - p.disparity)[~p.occluded] > 1) for p in pairs])

    assert error("cnn-crf") < 0.9 * error("census")


def test_a_file_for_one_regulariser_serves_the_other(tmp_path):
    (tmp_path / "mine.toml").write_text("[sgm]\npaths = 8")
    assert match(LEFT, RIGHT, **RANGE, config=tmp_path / "mine.toml", stages="crf").steps[-1].name == "crf"
