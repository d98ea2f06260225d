import dataclasses
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

from stereoline import Matcher, StereolineError, match
from stereoline.data.scenes import MIDDLEBURY_CLASSIC, SYNTHETIC
from stereoline.networks.weights import SHIPPED, encode_tensors, read_tensors, read_weights, shipped_weights

from learning import random_weights
from scenes import box_scene

CENSUS = {"method": "census", "window": "9x5"}
LEFT, RIGHT, _ = box_scene(40, 60)


def use(path, **settings):
    settings = {"penalty.method": "sgm-net", "penalty.weights": path} | settings
    return match(LEFT, RIGHT, disparity_range=(0, 15), settings=settings)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "mine.safetensors").write_bytes(random_weights("sgm-net", CENSUS).encode())
    return tmp_path / "mine.safetensors"


def test_a_file_is_plain_safetensors_and_says_what_it_is(file):
    assert read_weights(file) == random_weights("sgm-net", CENSUS) != random_weights("sgm-net", CENSUS, seed=1)
    with safetensors.safe_open(file, "numpy") as opened:
        record = json.loads(opened.metadata()["stereoline"])
    assert (record["format"], record["architecture"], record["cost"]) == (1, {"position": True}, CENSUS)
    assert "mean" in record["normalisation"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"cost.method": "zncc"}, "mine.safetensors' were trained for cost.method=census, not zncc"),
        ({"cost.window": "7x7"}, "trained for cost.window=9x5, not 7x7"),
        ({"cost.aggregations": 1}, "trained for cost.aggregations=0, not 1"),
        ({"penalty.method": "sgm-net-signed"}, "mine.safetensors' are for sgm-net, not sgm-net-signed"),
        ({"sgm.paths": 8}, "set sgm.paths=4"),
        ({"sgm.form": "byte"}, "set sgm.form=float32"),
        ({"penalty.weights": "missing"}, "penalty.weights: there is no file 'missing'"),
    ],
)
def test_weights_that_do_not_fit_are_refused_by_name(file, settings, message):
    use(file)
    with pytest.raises(StereolineError, match=message):
        use(file, **settings)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def rewritten(file, **changes):
    tensors, record = read_tensors("weights", file)
    return encode_tensors("weights", tensors, record | changes)


def misshapen(file):
    weights = read_weights(file)
    return dataclasses.replace(weights, tensors=weights.tensors | {"hidden.bias": np.zeros(3, np.float32)}).encode()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: b"", "damaged"),
        (lambda file: file.read_bytes()[:-9], "damaged"),
        (lambda file: file.read_bytes()[:-4] + b"1234", "checksum"),
        (lambda file: pickle.dumps(Trap(file.with_name("sprung"))), "not from 'stereoline train'"),
        (lambda file: safetensors.numpy.save({"a": np.zeros(1)}), "not from 'stereoline train'"),
        (lambda file: rewritten(file, format=2), "format 2"),
        (lambda file: rewritten(file, kind="a checkpoint"), "holds a checkpoint"),
        (lambda file: rewritten(file, method="other"), "no network"),
        (lambda file: rewritten(file, normalisation="other"), "normalisation 'other'"),
        (misshapen, "'hidden.bias'"),
    ],
)
def test_bad_files(file, damage, message):
    file.write_bytes(damage(file))
    with pytest.raises(StereolineError, match=message) as caught:
        use(file)
    assert "mine.safetensors" in str(caught.value) and not file.with_name("sprung").exists()


def test_nothing_runs_on_random_weights_or_on_those_of_another_cost():
    with pytest.raises(StereolineError, match="no weights ship for mc-cnn-accurate"):
        Matcher("mc-cnn", settings={"cost.method": "mc-cnn-accurate"})
    with pytest.raises(
        StereolineError, match=r"shipped weights of sgm-net-signed were trained for other cost\.weights"
    ):
        Matcher("sgm-net", settings={"cost.weights": random_weights("mc-cnn-fast")})


def test_a_configuration_file_finds_weights_beside_it(file):
    file.with_name("mine.toml").write_text('[penalty]\nmethod = "sgm-net"\nweights = "mine.safetensors"')
    result = match(LEFT, RIGHT, disparity_range=(0, 15), config=file.with_name("mine.toml"))
    np.testing.assert_array_equal(result.disparity, use(file).disparity)


def test_the_cache_follows_the_content_that_a_matcher_read(file, tmp_path):
    def matcher(path):
        settings = {"penalty.method": "sgm-net", "penalty.weights": path}
        return Matcher(disparity_range=(0, 15), settings=settings, stages="sgm", cache_dir=tmp_path)

    early, content = matcher(file), file.read_bytes()
    file.write_bytes(random_weights("sgm-net", CENSUS, seed=1).encode())
    (tmp_path / "copy").write_bytes(content)
    matchers = early, matcher(file), matcher(tmp_path / "copy")
    assert [each(LEFT, RIGHT).steps[-1].cached for each in matchers] == [False, False, True]


def test_loading_leaves_torchs_state_alone():
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    use(random_weights("sgm-net", CENSUS, seed=5))
    assert torch.equal(state, torch.get_rng_state()) and torch.get_num_threads() == threads


def test_each_shipped_file_is_found_by_its_method():
    for weights in map(read_weights, SHIPPED.glob("*.safetensors")):
        assert weights in shipped_weights(weights.method)


def test_shipped_weights_were_trained_only_on_free_data():
    records = [read_weights(path).training for path in SHIPPED.glob("*.safetensors")]
    assert len(records) >= 4
    assert all(set(record["datasets"]) <= {MIDDLEBURY_CLASSIC, SYNTHETIC} for record in records)
