import cv2
import numpy as np
import pytest
import torch

from stereoline import StereolineError, train
from stereoline.networks.weights import read_weights
from stereoline.stages.method import Pair
from stereoline.training.examples import Example
from stereoline.training.hardships import hard_crop
from stereoline.training.muon import orthogonalised

from learning import Killed, kill_at, unseen_error, write_dataset
from scenes import plain_views

SMALL = {"network.channels": [16, 16, 16], "train.crop_height": 48, "train.crop_width": 96}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("pairs"), 12, labelled=0.5)


def test_learns_from_sparse_truth(folder, tmp_path):
    trained = train("surface-net", folder, tmp_path, steps=300, settings=SMALL | {"train.rate": 0.005})
    unseen = write_dataset(tmp_path / "unseen", 6, first=100)
    standard = unseen_error(unseen, "refine", settings={"refine.method": "standard"})
    assert unseen_error(unseen, "refine", settings={"refine.weights": trained.path}) < 0.9 * standard


def test_a_resumed_training_with_reused_crops_gives_the_same_file(folder, tmp_path):
    options = {"steps": 10, "preset": "fast", "settings": SMALL | {"train.reuse": 3}}
    whole = train("surface-net", folder, tmp_path / "whole", **options)
    with pytest.raises(Killed):
        train("surface-net", folder, tmp_path / "parts", **options, show=kill_at("step 4"))
    assert train("surface-net", folder, tmp_path / "parts", **options).path.read_bytes() == whole.path.read_bytes()


def test_fine_tuning_may_add_a_pass_but_no_channel(folder, tmp_path):
    trained = train("surface-net", folder, tmp_path, steps=1, start="shipped", settings={"network.passes": 3})
    assert read_weights(trained.path).architecture.passes == 3
    with pytest.raises(StereolineError, match="drop the network settings"):
        train("surface-net", folder, tmp_path / "wider", steps=1, start="shipped", settings=SMALL)


@pytest.mark.parametrize("seed", range(8))
def test_a_hard_crop_matches_at_its_truth(seed):
    rng, truth = np.random.default_rng(seed), np.full((200, 400), 30, np.float32)
    left = (128 + 300 * cv2.GaussianBlur(rng.standard_normal(truth.shape), (0, 0), 2)).clip(0, 255).astype(np.uint8)
    crop = hard_crop(
        Example(Pair(plain_views(left, np.roll(left, -30, 1)), range(64)), truth, truth > 0, None), (64, 200), 1, rng
    )
    y, x = np.indices(crop.truth.shape, np.float32)

    def likeness(shift):
        partners = cv2.remap(crop.pair.views.right, x - crop.truth + shift, y, cv2.INTER_CUBIC)
        return np.corrcoef(partners[crop.visible], crop.pair.views.left[crop.visible])[0, 1]

    if crop.truth.min() >= len(crop.pair.disparities):  # made to have no match
        assert likeness(0) < 0.3
    else:
        assert likeness(0) > max(likeness(-0.5), likeness(0.5))
        assert crop.truth.min() + 0.1 >= 0 and crop.truth.max() < crop.pair.disparities[-1]


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_muon_keeps_the_directions_and_evens_their_sizes(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.logspace(0, 1.5, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(left.T @ orthogonalised(matrix) @ right.T, np.eye(8), atol=0.35)
