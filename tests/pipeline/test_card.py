"""On a real card, at real sizes, against the CPU."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np
import pytest
import torch
from skimage.data import stereo_motorcycle

import stereoline
from stereoline import StereolineError
from stereoline.kernels.cuda.card import open_card
from stereoline.training.session import SEARCHED, TRAINABLE

from learning import TINY_TOWERS, write_dataset
from scenes import assert_same_maps

pytestmark = pytest.mark.card
Matcher, match = (partial(call, preset="census") for call in (stereoline.Matcher, stereoline.match))


def pair(width, height):
    return [cv2.resize(view, (width, height)) for view in stereo_motorcycle()[:2]]


def needs_free(size):
    with open_card(0).active():
        if open_card(0).free_bytes() < size:
            pytest.skip("the card is too small")


@pytest.mark.parametrize(
    ("size", "ends", "settings"),
    [
        ((1024, 440), (0, 127), {}),
        ((1242, 375), None, {"refine.subpixel": "parabola", "refine.median": 3}),
        ((1242, 375), (-7, 92), {"sgm.paths": 8, "penalty.method": "dynamic"}),
        ((640, 480), (0, 63), {"cost.method": "zncc", "penalty.p1": 0.5, "penalty.p2": 0.4}),
        ((640, 480), (0, 63), {"sgm.form": "float32", "cost.window": "9x7", "cost.sparse": False}),
        ((1920, 1080), (0, 255), {"refine.fill": False}),
        ((1241, 375), (-7, 120), {"cost.method": "grid-census"}),
        ((1500, 100), (-700, 700), {}),
    ],
    ids=str,
)
def test_equals_the_cpu(size, ends, settings):
    (left, right), options = pair(*size), {"disparity_range": ends, "settings": settings, "right_view": True}
    for masks in ({}, {"left_mask": left[..., 0] < 200, "right_mask": right[..., 2] > 20}):
        on_card, on_cpu = (match(left, right, device=device, **masks, **options) for device in ("cuda", "cpu"))
        assert_same_maps(on_card, on_cpu)


def test_surface_net_is_the_cpus_within_rounding():
    on_card, on_cpu = (match(*pair(1241, 375), preset="balanced", device=device) for device in ("cuda", "cpu"))
    assert np.mean(abs(on_card.disparity - on_cpu.disparity) < 0.01) > 0.999


@pytest.mark.parametrize("preset", ["accurate", "mc-cnn", "sgm-net", "cnn-crf", "swnet"])
def test_torchs_networks_are_as_accurate_as_on_the_cpu(preset):
    left, right, truth = stereo_motorcycle()
    on_card, on_cpu = (match(left, right, preset=preset, device=device).disparity for device in ("cuda", "cpu"))
    errors = [np.mean(abs(found - truth)[np.isfinite(truth)] > 2) for found in (on_card, on_cpu)]
    assert np.mean(abs(on_card - on_cpu) < 0.25) > 0.99 and errors[0] == pytest.approx(errors[1], abs=0.001)


@pytest.mark.parametrize("method", TRAINABLE)
def test_training_has_the_cpus_error_and_loss(method, tmp_path):
    data, settings = write_dataset(tmp_path / "data", 6), {} if method in SEARCHED else {"train.precision": "float32"}
    settings |= {"network": TINY_TOWERS[method], "train.batch": 16} if method in TINY_TOWERS else {}
    settings |= {"network.width": 0.125, "train.crop_height": 32, "train.crop_width": 64} if method == "swnet" else {}
    options = {"steps": 2, "settings": settings, "cache_dir": tmp_path / "cache"}
    on_card, on_cpu = (
        stereoline.train(method, data, f"{tmp_path}/{device}/", device=device, **options).history.points
        for device in ("cuda", "cpu")
    )
    assert on_card[0].error == pytest.approx(on_cpu[0].error, abs=0.5)
    assert on_card[-1].loss == pytest.approx(on_cpu[-1].loss, rel=0.02)


def test_over_2_to_the_32_cells():
    needs_free(20 << 30)
    views = pair(4100, 2100)
    assert_same_maps(*(match(*views, disparity_range=(0, 511), device=device) for device in ("cuda", "cpu")))


def test_a_volume_that_does_not_fit():
    image, settings = np.zeros((8192, 8192), np.uint8), {"sgm.form": "float32", "sgm.paths": 8}
    with pytest.raises(StereolineError, match="MB free; narrow"):
        match(image, image, disparity_range=(0, 1023), settings=settings, device="cuda")


def test_tensors_on_two_busy_streams():
    if not torch.cuda.is_available():
        pytest.skip("this torch has no CUDA")
    options = {"disparity_range": (0, 127), "settings": {"rectify.method": "none"}}  # its check would wait
    views, matcher = pair(1024, 440), Matcher(device="cuda", **options)
    uploaded, results = [torch.from_numpy(view).cuda() for view in views], []
    matcher(*uploaded)
    torch.cuda.synchronize()
    for shift, stream in enumerate([torch.cuda.Stream(), torch.cuda.Stream()] * 2):
        with torch.cuda.stream(stream):
            torch.cuda._sleep(10**8 >> shift)  # a kernel on any other stream would run too early
            results.append(matcher(*(view.roll(shift, 0) for view in uploaded)))
    torch.cuda.synchronize()
    for shift, result in enumerate(results):
        shifted = (np.roll(view, shift, 0) for view in views)
        assert_same_maps(result, match(*shifted, device="cpu", **options))


def test_one_matcher_in_several_threads():
    matcher, pairs = Matcher(device="cuda"), [pair(300 + 17 * n, 200 + 9 * n) for n in range(6)]
    with ThreadPoolExecutor(4) as pool:
        for result, views in zip(pool.map(lambda views: matcher(*views), pairs * 3), pairs * 3, strict=True):
            assert_same_maps(result, match(*views, device="cpu"))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_is_told_why_it_has_no_card():
    matcher, views = Matcher(device="cuda"), pair(64, 48)
    matcher(*views)

    def work():
        with pytest.raises(StereolineError, match="spawn"):
            matcher(*views)

    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
