import shutil
import tomllib

import cv2
import pytest

from stereoline import StereolineError, train
from stereoline.networks.weights import read_weights
from stereoline.training import checkpoints, joint

from learning import Killed, kill_at, unseen_error, write_dataset

SMALL = {"train.crop_height": 32, "train.crop_width": 48}


@pytest.fixture(autouse=True)
def short_imitation(monkeypatch):
    monkeypatch.setattr(joint, "_IMITATION_STEPS", 40)
    monkeypatch.setattr(joint.JointLesson, "validation_strips", 8)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("joint")
    (
        write_dataset(root / "dense", 8),
        write_dataset(root / "sparse", 8, 0.2),
        write_dataset(root / "unseen", 4, first=100),
    )
    unary = train("unary-cnn", root / "dense", f"{root}/", steps=30, settings={"network.channels": 12})
    train("contrast", root / "dense", root, steps=12, settings={"cost.weights": unary.path}, cache_dir=root / "cache")
    return root


def test_the_crf_lowers_the_error_of_its_unaries(root):
    alone, solved = (unseen_error(root / "unseen", stage, config=root / "contrast.toml") for stage in ("cost", "crf"))
    assert solved < 0.7 * alone


@pytest.mark.parametrize(("data", "slack"), [("dense", 0), ("sparse", 1)])
def test_the_joint_steps_mend_bad_penalties(root, tmp_path, data, slack):
    weak, how = (
        {"penalty.p1": 0.002, "penalty.p2": 0.01},
        SMALL | {"train.slack": slack, "train.rate": 0.001, "train.penalty_rate": 100},
    )
    first = train("joint", root / data, tmp_path, config=root / "contrast.toml", steps=50, settings=weak | how)
    second = train(
        "pairwise-cnn", root / data, tmp_path, config=first.path, steps=20, settings=how | {"network.channels": 8}
    )
    moved = shutil.copytree(tmp_path, tmp_path / "moved")
    for file in tmp_path.glob("*.safetensors"):
        file.unlink()
    before = unseen_error(root / "unseen", "crf", config=root / "contrast.toml", settings=weak)
    for made in (first, second):
        assert unseen_error(root / "unseen", "crf", config=moved / made.path.name) < 0.9 * before
    assert tomllib.loads(first.path.read_text())["penalty"]["p2"] > 0.02
    assert read_weights(moved / "joint.unary-cnn.safetensors") != read_weights(root / "unary-cnn.safetensors")


def test_a_resumed_run_equals_an_undisturbed_one(root, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_APART", 0)
    options = {"config": root / "contrast.toml", "steps": 6, "settings": SMALL | {"network.channels": 4}}
    whole = train("pairwise-cnn", root / "dense", f"{tmp_path}/whole/", **options)
    with pytest.raises(Killed):
        train("pairwise-cnn", root / "dense", tmp_path, **options, show=kill_at("step 4,"))
    assert (
        train("pairwise-cnn", root / "dense", tmp_path, **options, show=kill_at("step 2,")).history.points
        == whole.history.points
    )
    for file in whole.path.parent.iterdir():
        assert file.read_bytes() == (tmp_path / file.name).read_bytes()


def test_colour_and_position(root, tmp_path):
    data = shutil.copytree(root / "dense", tmp_path / "data")
    for file in [*data.glob("left/[0-4].png"), *data.glob("right/[0-4].png")]:  # the others stay grey
        cv2.imwrite(str(file), cv2.applyColorMap(cv2.imread(str(file)), cv2.COLORMAP_TURBO))
    shape = {"network": {"colour": True, "channels": 6}}
    unary = train(
        "unary-cnn", data, tmp_path, steps=30, settings=shape | {"network.position": True, "network.layers": 7}
    )
    assert unary.history.best.error < unary.history.points[0].error
    made = train("pairwise-cnn", data, tmp_path, steps=2, settings=SMALL | shape | {"cost.weights": unary.path})
    assert unseen_error(data, "crf", config=made.path) < unseen_error(data, "cost", config=made.path)
    assert read_weights(tmp_path / "pairwise-cnn.pairwise-cnn.safetensors").tensors["tower.0.weight"].shape[1] == 3


def test_weights_beside_the_output_are_not_replaced_unasked(root, tmp_path):
    (tmp_path / "joint.unary-cnn.safetensors").write_text("mine")
    with pytest.raises(StereolineError, match=r"unary-cnn\.safetensors' exists"):
        train("joint", root / "dense", tmp_path)


def test_the_pairwise_cnn_alone_mends_bad_weights(root, tmp_path):
    weak = {"penalty": {"p1": 0.01, "p2": 0.05}, "network.channels": 8}
    frozen = SMALL | {"train.rate": 1e-7, "train.penalty_rate": 1}
    options = {"config": root / "contrast.toml", "steps": 40, "overwrite": True}
    errors = []
    for rate in (1e-9, 1e-2):
        settings = weak | frozen | {"train.pairwise_rate": rate / 1e-7}
        made = train("pairwise-cnn", root / "dense", tmp_path, settings=settings, **options)
        errors.append(unseen_error(root / "unseen", "crf", config=made.path))
    assert errors[1] < 0.95 * errors[0]
