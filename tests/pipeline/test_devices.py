"""The whole pipeline on a simulated card. `test_card.py` has the same at real sizes, on a real one."""

import gc
import os
import subprocess
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import stereoline
from stereoline import Matcher, StereolineError, devices, match
from stereoline.kernels.cpu.costs import stored_costs
from stereoline.kernels.cpu.sgm import semi_global_match
from stereoline.kernels.cuda import card as cards
from stereoline.kernels.cuda.correlation import Features, correlation_costs
from stereoline.kernels.cuda.workspace import CudaWorkspace
from stereoline.kernels.types import ZNCC_UNITS, CostSpec, PenaltyMaps

import reference
from learning import random_weights
from scenes import assert_same_maps, box_scene
from simulator import SimulatedCard

LEFT, RIGHT, _ = box_scene(4, 12, 1, 3)
SMALL = {"preset": "census", "disparity_range": (-1, 4), "settings": {"refine.speckle_size": 3}}


@pytest.fixture
def card(monkeypatch):
    card = SimulatedCard(np.random.default_rng(0))
    monkeypatch.setattr(cards, "open_card", lambda index: card)
    monkeypatch.setattr(stereoline.matcher, "_spare", [])
    return card


@pytest.fixture
def stream(monkeypatch):
    """Torch's current one."""
    stream = SimpleNamespace(cuda_stream=7)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda device: stream)
    return stream


class CardTensor(torch.Tensor):
    """Says that it is on a card, as its memory is for the simulated one."""

    is_cuda = True

    def get_device(self):
        return 0

    def cpu(self):
        return self.as_subclass(torch.Tensor).clone()

    def new_tensor(self, data, dtype):
        return torch.tensor(data, dtype=dtype).as_subclass(CardTensor)

    @property
    def __cuda_array_interface__(self):
        return self.as_subclass(torch.Tensor).numpy().__array_interface__


def tensor(array):
    return torch.from_numpy(array.copy()).as_subclass(CardTensor)


def actions(card):
    return {action for action, _, _ in card.log}


@pytest.mark.parametrize(
    "options",
    [
        SMALL | {"right_view": True, "left_mask": LEFT > 40},
        SMALL | {"settings": {"cost.method": "zncc", "penalty.method": "dynamic"}},
        SMALL | {"stages": "cost"},
        SMALL | {"preset": "sgm-net", "stages": "cost"},
        SMALL | {"stages": "crf,refine", "settings": {"crf.iterations": 1}},
        SMALL | {"settings": {"cost.aggregations": 1, "sgm.aggregations": 1, "refine.rays": 16, "refine.bilateral": 1}},
        SMALL | {"preset": "fast", "right_view": True, "left_mask": LEFT > 40},
        {"preset": "census", "settings": {"refine.fill": False, "refine.speckle_size": 0}},
    ],
    ids=["right view", "zncc", "cost alone", "mc-cnn", "crf", "options without kernels", "fast", "range estimated"],
)
def test_equals_the_cpu(card, options):
    result = match(LEFT, RIGHT, device="cuda", **options)
    assert_same_maps(result, match(LEFT, RIGHT, device="cpu", **options))
    assert result.device == "cuda" and "launch" in actions(card)
    assert type(result.disparity) is np.ndarray


def test_surface_net_is_the_cpus_within_rounding(card, stream):
    weights = random_weights("surface-net", channels=(16, 16))
    options = SMALL | {"preset": "balanced", "settings": {"refine.weights": weights}, "right_view": True}
    result = match(tensor(LEFT), tensor(RIGHT), device="cuda", **options)
    expected = match(LEFT, RIGHT, **options)
    for name in ("disparity", "confidence", "right_disparity"):
        np.testing.assert_allclose(getattr(result, name).cpu(), getattr(expected, name), atol=1e-3)


@pytest.mark.parametrize(("maker", "user"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_an_entry_of_one_back_end_serves_the_other(card, tmp_path, maker, user):
    options = SMALL | {"cache_dir": tmp_path, "settings": {"penalty.method": "dynamic"}}
    expected = match(LEFT, RIGHT, device="cpu", **options)
    match(LEFT, RIGHT, device=maker, stages="rectify,cost,penalty", **options)
    made = match(LEFT, RIGHT, device=user, stages="sgm", **options)
    assert {step.name for step in made.steps if step.cached} == {"rectify", "cost", "penalty"}
    refined = match(LEFT, RIGHT, device=maker, stages="refine", **options)
    assert {step.name for step in refined.steps if step.cached} == {"rectify", "sgm"}
    assert_same_maps(refined, expected)
    assert_same_maps(match(LEFT, RIGHT, device=user, stages="refine", **options), expected)


def test_tensors_stay_on_the_card_and_on_the_current_stream(card, stream):
    matcher = Matcher(device="cuda", **SMALL)
    first = matcher(tensor(LEFT), tensor(RIGHT))
    finished, stream.cuda_stream = card.log[-1], 8
    card.log.clear()
    second = matcher(tensor(RIGHT), tensor(LEFT))
    assert actions(card) == {"follow", "launch", "fill", "record"}
    assert {used for _, used, _ in card.log} == {8}
    assert finished[:2] == ("record", 7) and card.log[0] == ("follow", 8, finished[2])
    assert all(type(array) is CardTensor for array in (first.disparity, first.confidence, first.status))
    assert_same_maps(first, match(LEFT, RIGHT, **SMALL))
    assert_same_maps(second, match(RIGHT, LEFT, **SMALL))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_tensors_of_any_layout_and_type(card, stream, device):
    colour, mask = np.stack([LEFT, RIGHT, LEFT[::-1], RIGHT]).astype(np.float32), RIGHT > 40
    colour[1, 2, 5] = np.nan
    left, right = tensor(colour).requires_grad_().permute(1, 2, 0), tensor(RIGHT).to(torch.bfloat16)
    result = match(
        left, right, right_mask=tensor(mask.T).T, left_mask=mask[::-1], right_view=True, device=device, **SMALL
    )
    expected = match(colour.transpose(1, 2, 0), RIGHT, right_mask=mask, left_mask=mask[::-1], right_view=True, **SMALL)
    assert result.disparity.is_cuda and result.right_disparity.is_cuda
    assert_same_maps(result, expected)


def test_the_card_gets_its_memory_back_at_once_and_after_an_error(card, monkeypatch):
    owners, allocate = weakref.WeakSet(), card.allocate
    monkeypatch.setattr(card, "allocate", lambda size, owner: owners.add(owner) or allocate(size, owner))
    card.simulate, matcher = lambda *_: None, Matcher(device="cuda", **SMALL)
    gc.disable()
    try:
        matcher(LEFT, RIGHT)
        assert owners
        del matcher
        assert not owners
        card.memory = 2000
        with pytest.raises(StereolineError) as kept:
            match(LEFT, RIGHT, device="cuda", disparity_range=(-11, 11))
        assert "MB free" in str(kept.value) and not owners
    finally:
        gc.enable()


def test_the_sign_of_a_zero_gives_the_same_key(card, tmp_path):
    image, options = np.float32([[-0.0, 1]]), {"stages": "rectify", "disparity_range": (0, 0), "cache_dir": tmp_path}
    assert [match(image, image, device=device, **options).steps[0].cached for device in ("cpu", "cuda")] == [
        False,
        True,
    ]


def test_kernels_read_features_volumes_and_penalties_in_place(card):
    rng, workspace, spec = np.random.default_rng(0), CudaWorkspace(card), CostSpec(2, 5, range(8), ZNCC_UNITS)
    features, volume = (
        Features(*map(tensor, (rng.random((3, 2, 5), np.float32), np.ones((2, 5), np.float32), LEFT[:2, :5] * 0))),
        rng.random(spec.shape, np.float32),
    )
    correlation_costs(workspace, features, features, spec, np.uint8)
    maps = rng.random((4, 2, 5, 4), np.float32) / 2
    costs = workspace.run(stored_costs, tensor(volume), spec, np.float32)
    found = workspace.run(semi_global_match, costs, PenaltyMaps(tensor(maps)), 4, np.float32)
    assert [action for action, _, _ in card.log if action != "allocate"] == ["launch"] * 3
    np.testing.assert_array_equal(
        found.label, reference.sgm_totals(volume, PenaltyMaps(maps), 4, range(8)).argmin(axis=2)
    )


@pytest.mark.parametrize(
    ("version", "major", "message"),
    [(12080, 9, "for CUDA 12, not 13; update"), (13000, 6, "capability 6.1, under 7.5")],
)
def test_an_old_driver_or_card(monkeypatch, version, major, message):
    numbers = iter([major, 1])
    answers = {"cuDriverGetVersion": version, "cuDeviceGetName": b"card\0"}
    monkeypatch.setattr(cards, "open_card", cards.Card)
    monkeypatch.setattr(
        cards,
        "call",
        lambda function, *_: next(numbers) if "Attribute" in function.__name__ else answers.get(function.__name__),
    )
    with pytest.raises(StereolineError, match=message):
        Matcher(device="cuda")


def test_refuses_a_pair_in_two_places():
    with pytest.raises(StereolineError, match="on cuda:0 and the right one on the CPU"):
        match(tensor(LEFT), RIGHT)


def test_a_volume_that_does_not_fit(card, monkeypatch, caplog):
    card.memory, image = 3_000_000, np.zeros((100, 100), np.uint8)
    card.simulate = lambda *_: None
    with pytest.raises(StereolineError, match=r"another 4 MB on the simulator, which has 3 MB free; narrow"):
        match(image, image, disparity_range=(0, 99), device="cuda")
    monkeypatch.setattr(devices, "AUTO_TAKES_A_CARD", True)
    assert match(image, image, disparity_range=(0, 99)).device == "cpu"
    assert "Matching on the CPU: this pair needs another 4 MB" in caplog.text


@pytest.mark.parametrize(("is_proven", "expected"), [(False, "cpu"), (True, "cuda")])
def test_auto_takes_a_card_once_the_kernels_are_proven(card, monkeypatch, is_proven, expected):
    monkeypatch.setattr(devices, "AUTO_TAKES_A_CARD", is_proven)
    assert match(LEFT[:1], RIGHT[:1], **SMALL).device == expected


def test_without_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, cards.__name__)
    monkeypatch.setitem(sys.modules, "cuda.bindings", None)
    monkeypatch.setattr(devices, "AUTO_TAKES_A_CARD", True)
    assert match(LEFT, RIGHT, **SMALL).device == "cpu"
    with pytest.raises(StereolineError, match=r"cannot be loaded \(.*cuda.bindings.*; run pip install"):
        Matcher(device="cuda")


def test_the_command_without_a_card(tmp_path):
    command = [sys.executable, "-c", "from stereoline.cli import run_program; run_program()", "--device", "cuda"]
    done = subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}, capture_output=True, text=True
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 1 and "no CUDA card can be used" in line and "use the device cpu" in line
    assert not list(tmp_path.iterdir())


def test_the_cpu_imports_no_cuda():
    program = (
        "import sys, numpy, stereoline; stereoline.match(*numpy.ones((2, 9, 9))); print('numba.cuda' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
