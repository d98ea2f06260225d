import shutil
import tomllib

import cv2
import h5py
import numpy as np
import pytest

from stereoline import Matcher, StereolineError, train
from stereoline.data.datasets import find_scenes
from stereoline.data.scenes import MIDDLEBURY_CLASSIC, PLAIN, SYNTHETIC
from stereoline.networks.weights import read_weights, shipped_weights
from stereoline.stages.cost import Census
from stereoline.training import checkpoints

from learning import TINY_TOWERS, Killed, kill_at, unseen_error, write_dataset


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    return {
        "dense": write_dataset(root / "dense", 8),
        "sparse": write_dataset(root / "sparse", 8, labelled=0.05),
        "unseen": write_dataset(root / "unseen", 4, first=100),
    }


@pytest.fixture
def run(folders, tmp_path):
    def run(method, data="dense", output="out/", settings=None, **options):
        tiny = {"network": TINY_TOWERS[method], "train.batch": 16} if method in TINY_TOWERS else {}
        if method.startswith("sgm-net"):
            tiny = {"cost.method": "census", "train.samples": 64}
        options = {"cache_dir": tmp_path / "cache", "settings": tiny | (settings or {})} | options
        return train(method, folders[data], f"{tmp_path}/{output}", **options)

    return run


@pytest.mark.parametrize(
    ("method", "data", "settings"),
    [
        ("mc-cnn-fast", "dense", {}),
        ("mc-cnn-fast", "sparse", {"train.loss": "hinge", "train.optimizer": "sgd", "train.rate": 0.1}),
        ("mc-cnn-accurate", "dense", {"train.rate": 0.01}),
        ("sgm-net", "sparse", {}),
        ("sgm-net-signed", "dense", {}),
        ("sgm-net-signed", "dense", {"train.decision": 0, "train.path": 0.1, "train.neighbour": 0}),
        ("sgm-net-signed", "dense", {"train.decision": 0, "train.path": 0, "train.neighbour": 1}),
    ],
    ids=str,
)
def test_training_lowers_the_error_on_unseen_scenes(run, folders, method, data, settings):
    stage = "cost" if method in TINY_TOWERS else "penalty"
    start = run(method, data, "start/", settings | {"train.rate": 1e-9}, steps=1)
    trained = run(method, data, settings=settings, steps=100)
    before, after = (
        unseen_error(folders["unseen"], "sgm", settings={stage: {"method": method, "weights": made.path}})
        for made in (start, trained)
    )
    assert after < 0.95 * before
    assert read_weights(trained.path).training["steps"] == 100 and cv2.imread(str(trained.plot)).std() > 0
    assert set(trained.path.parent.iterdir()) == {trained.path, trained.plot}


@pytest.mark.parametrize(
    ("method", "word"), [("mc-cnn-fast", "step 13,"), ("sgm-net-signed", "step 13,"), ("dynamic", "trial 1")]
)
def test_a_resumed_run_equals_an_undisturbed_one(run, monkeypatch, method, word):
    monkeypatch.setattr(checkpoints, "SECONDS_APART", 0)
    whole = run(method, output="whole/", steps=20)
    with pytest.raises(Killed):
        run(method, steps=20, show=kill_at(word))
    with pytest.raises(StereolineError, match="unfinished training that differs in seed"):
        run(method, steps=20, seed=1)
    resumed = run(method, steps=20, show=kill_at(f"{word.split()[0]} 2,"))
    assert resumed.path.read_bytes() == whole.path.read_bytes() and resumed.history.points == whole.history.points
    assert run(method, output="other/", steps=20, seed=1).history.points != whole.history.points


def test_a_time_budget_ends_the_training(run):
    assert 1 <= run("sgm-net", minutes=0.005, steps=10**9).history.step < 10**4


def test_fine_tuning_starts_from_the_shipped_weights_and_never_ends_worse(folders, tmp_path):
    tuned = train("mc-cnn-fast", folders["dense"], tmp_path, start="shipped", steps=2, settings={"train.rate": 1})
    assert tuned.history.best.step == 0 and read_weights(tuned.path) == shipped_weights("mc-cnn-fast")[0]
    assert set(read_weights(tuned.path).training["datasets"]) == {PLAIN, SYNTHETIC, MIDDLEBURY_CLASSIC}


def test_volumes_are_the_cost_stages_chunked_bytes(run, folders, tmp_path, monkeypatch):
    run("sgm-net", steps=1, disparity_range=(0, 15))
    matcher = Matcher(disparity_range=(0, 15), stages="cost", cache_dir=tmp_path / "cache")
    cost = matcher(*find_scenes(folders["dense"])[0].pair()).steps[-1]
    with h5py.File(cost.entry) as file:
        assert cost.cached and file["volume"].dtype == np.uint8 and file["volume"].chunks == (32, 64, 16)
    monkeypatch.setattr(Census, "costs", None)
    run("sgm-net", output="again/", steps=1, disparity_range=(0, 15))


def test_volumes_that_vanish_are_made_again(run, tmp_path):
    def clear(doing, share):
        if doing.startswith("step 3,"):
            shutil.rmtree(tmp_path / "cache", ignore_errors=True)

    disturbed = run("sgm-net", steps=12, show=clear)
    assert disturbed.path.read_bytes() == run("sgm-net", output="whole/", steps=12).path.read_bytes()


@pytest.mark.parametrize("method", ["fixed", "dynamic"])
def test_the_search_mends_bad_penalties(run, folders, method):
    bad = {"cost": {"method": "zncc"}, "penalty": {"method": method, "p1": 0.02, "p2": 0.04}}
    found = run(method, settings=bad, steps=40)
    assert tomllib.loads(found.path.read_text())["penalty"]["p2"] > 0.2
    assert tomllib.loads(found.path.read_text())["refine"]["method"] == "surface-net"  # as without the file
    assert unseen_error(folders["unseen"], "sgm", config=found.path) < 0.9 * unseen_error(
        folders["unseen"], "sgm", settings=bad
    )


@pytest.mark.parametrize("fault", ["zeroed", "cut short", "new truth"])
def test_a_checkpoint_that_no_longer_holds_is_refused(run, folders, tmp_path, monkeypatch, fault):
    monkeypatch.setattr(checkpoints, "SECONDS_APART", 0)
    monkeypatch.setitem(folders, "own", write_dataset(tmp_path / "own", 2))
    with pytest.raises(Killed):
        run("sgm-net", "own", steps=3, show=kill_at("step 1,"))
    file = tmp_path / "out/sgm-net.safetensors.checkpoint"
    if fault == "new truth":
        write_dataset(tmp_path / "own", 2, labelled=0.5)
    else:
        file.write_bytes(file.read_bytes()[:-400] + bytes(400 * (fault == "zeroed")))
    with pytest.raises(StereolineError, match="delete it"):
        run("sgm-net", "own", steps=3)
