import numpy as np
import pytest
import torch
from hypothesis import given

from stereoline import StereolineError, train
from stereoline.networks.weights import read_weights
from stereoline.stages.method import Pair
from stereoline.training import checkpoints
from stereoline.training.examples import Example
from stereoline.training.library import Library
from stereoline.training.swnet import SwNetLesson, supervision
from stereoline.training.windows import Frame, same_window, varied_window

from learning import Killed, kill_at, unseen_error, write_dataset
from scenes import generators, plain_views

TINY = {
    "network": {"width": 0.125, "colour": False},
    "train": {"crop_height": 32, "crop_width": 64, "band": 16, "rate": 0.01, "pixels": 1},
}


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("pairs"), 7, labelled=0.5)


def ramp_example(disparity):
    """Each pixel's value is its column in the left view."""
    left = np.tile(np.arange(600, dtype=np.float32), (300, 1))
    truth = np.full(left.shape, disparity, np.float32)
    return Example(Pair(plain_views(left, left + disparity), range(64)), truth, truth > 0, None)


@given(generators)
def test_a_windows_labels_point_at_the_same_place_in_the_right_window(rng):
    disparity, margin = int(rng.integers(1, 30)), int(rng.choice([0, 16, 32]))
    frame, example = Frame(16, 48, range(-margin, 32 - margin)), ramp_example(disparity)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stereoline.training.windows.lightings", lambda *_: [(1, 0)] * 2)
        patch.setattr("stereoline.training.windows.standardised_channels", lambda image, *_: [image])
        is_varied = margin or rng.random() < 0.5
        window = varied_window(example, frame, 1, 1, rng) if is_varied else same_window(example, frame, 1, rng)
    left, right, label = window.left[8, 40, 0], window.right[8, :, 0], window.labels[8, 40]
    seen = np.interp(40 - frame.disparities[0] - label, np.arange(len(right)), right)
    assert abs(seen - left) < 0.3 or seen < 35  # or left of the image


def test_the_loss_is_the_papers():
    costs = [torch.full((2, 8), 1e3).index_fill(1, torch.tensor(label), 0) for label in (1, 2, 3)]
    expected = 0.5 * (1.5 + 2) / 2 + 0.7 * (0.5 + 1) / 2 + 1.0 * (0 + 0.125) / 2
    assert supervision(costs, torch.tensor([3, 3.5]), 0) == pytest.approx(expected)
    assert supervision([cost[:0] for cost in costs], torch.zeros(0), 1) == 0


def test_training_lowers_the_error_on_unseen_scenes_and_reaches_every_parameter(pairs, tmp_path):
    easy = TINY | {"train.augmentation": 0, "train.batch": 4}  # or only a lucky seed learns in so few steps
    start, end = (train("swnet", pairs, tmp_path / str(steps), steps=steps, settings=easy) for steps in (1, 150))
    unseen = write_dataset(tmp_path / "unseen", 4, first=100)
    before, after = (unseen_error(unseen, "hourglass", settings={"cost.weights": made.path}) for made in (start, end))
    assert after < 0.8 * before
    first, last = (read_weights(made.path).tensors for made in (start, end))
    assert not [name for name in first if np.array_equal(first[name], last[name])]


def test_a_resumed_run_equals_an_undisturbed_one(pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS_APART", 0)
    monkeypatch.setattr(SwNetLesson, "validations", 1)
    whole = train("swnet", pairs, tmp_path / "whole", steps=6, settings=TINY)
    with pytest.raises(Killed):
        train("swnet", pairs, tmp_path, steps=6, settings=TINY, show=kill_at("step 3,"))
    assert train("swnet", pairs, tmp_path, steps=6, settings=TINY).path.read_bytes() == whole.path.read_bytes()


@pytest.mark.parametrize(("schedule", "rates"), [("sceneflow", [1e-3] * 20), ("kitti", [1e-3] * 400 + [1e-4] * 200)])
def test_the_papers_schedules(pairs, tmp_path, monkeypatch, schedule, rates):
    seen = []

    def look(lesson, *_):
        steps = lesson.usual_steps
        seen.extend(lesson.rate(step, step / steps) for step in range(steps))
        ((_, batch),) = lesson.batch(0, np.random.default_rng(0))
        assert batch.left.shape == batch.right.shape == (3, 3, 256, 512) and batch.disparities == range(192)
        raise Killed

    monkeypatch.setattr("stereoline.training.networks.descend", look)
    monkeypatch.setattr("stereoline.training.swnet._VALIDATION_BATCHES", 1)
    with pytest.raises(Killed):
        train("swnet", pairs, tmp_path, settings={"train.schedule": schedule, "network.width": 0.125})
    assert seen == pytest.approx(rates)


def test_an_epoch_has_each_scene_once(monkeypatch):
    monkeypatch.setattr("stereoline.training.library.load_example", lambda scene, *_: Example(scene, np.ones(1), 0, 0))
    library = Library(range(9), range(0), lambda example: example.pair)
    first, second = ([library.in_turn(9 * epoch + turn, 0) for turn in range(9)] for epoch in (0, 1))
    assert sorted(first) == sorted(second) == list(range(9)) and first != second


@pytest.mark.parametrize("key", ["train.crop_width", "train.band", "train.batch", "network.scale"])
def test_bad_settings(pairs, tmp_path, key):
    with pytest.raises(StereolineError, match=f"{key} cannot be 1"):
        train("swnet", pairs, tmp_path, settings={key: 1})


def test_mixed_precision(pairs, tmp_path, monkeypatch):
    monkeypatch.setattr(SwNetLesson, "validations", 1)
    monkeypatch.setattr("stereoline.training.swnet._VALIDATION_BATCHES", 1)
    losses = []
    for is_mixed in (False, True):
        monkeypatch.setattr(SwNetLesson, "low_precision", lambda _, on=is_mixed: torch.autocast("cpu", enabled=on))
        losses.append(train("swnet", pairs, tmp_path, steps=2, settings=TINY, overwrite=True).history.points[-1].loss)
    assert 0 < abs(losses[1] / losses[0] - 1) < 0.05
