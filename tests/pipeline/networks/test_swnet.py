import numpy as np
import pytest
import torch
from hypothesis import given

from stereoline import StereolineError, match
from stereoline.networks.architectures import SwNetShape
from stereoline.networks.building import loaded_network, new_network
from stereoline.networks.running import one_torch_thread
from stereoline.networks.swnet import folding
from stereoline.networks.swnet.entry import Entry, concatenation
from stereoline.networks.swnet.layers import Layer
from stereoline.networks.swnet.regression import soft_argmin

from learning import random_swnet
from scenes import box_scene, generators


@pytest.fixture(autouse=True)
def without_idle_threads():
    with one_torch_thread():
        yield


def count(module):
    return sum(parameter.numel() for parameter in module.parameters())


@pytest.mark.parametrize(
    ("shape", "parameters"),
    [
        ({}, 2_301_696),
        ({"halving": "fusion"}, 2_301_696),
        ({"halving": "none"}, 2_301_696),
        ({"backbone": "resnet34"}, 4_632_896),
        ({"backbone": "resnet50"}, 5_224_768),
        ({"backbone": "resnet101"}, 10_395_968),
    ],
    ids=str,
)
def test_parameters(shape, parameters):
    network = new_network("swnet", SwNetShape(**shape))
    assert count(network) == parameters and parameters - count(network.extractor) == 1_885_216


@pytest.mark.parametrize("shape", [{"context": "none"}, {"halving": "fusion"}], ids=str)
def test_switches_that_need_the_fusion(shape):
    with pytest.raises(StereolineError, match=r"network\.fusion cannot be False"):
        SwNetShape.checked("network", shape | {"fusion": False})


@pytest.mark.parametrize("shape", [{"context": "none", "dilations": [2]}, {"scale": 4, "halving": "none"}], ids=str)
def test_switches_that_would_change_nothing(shape):
    with pytest.raises(StereolineError, match="no effect unless"):
        SwNetShape.checked("network", shape)


def random_features(rng):
    height, first = int(rng.integers(1, 4)) * 2, int(rng.integers(-14, 14))
    left, right = (torch.tensor(rng.normal(size=(2, 3, height, 2 * rng.integers(1, 7)))).float() for _ in range(2))
    return left, right, range(first, first + 2 * int(rng.integers(1, 5)))


@given(generators)
def test_the_concatenation_equals_a_plain_loop(rng):
    left, right, shifts = random_features(rng)
    expected = torch.zeros(2, 6, *left.shape[2:], len(shifts))
    for x in range(left.shape[3]):
        for plane, shift in enumerate(shifts):
            if 0 <= x - shift < right.shape[3]:
                expected[..., x, plane] = torch.cat([left[..., x], right[..., x - shift]], 1)
    assert torch.equal(concatenation(left, right, shifts), expected)


@given(generators)
def test_the_first_layer_and_its_gradients_need_no_concatenation(rng):
    *views, shifts = random_features(rng)
    entry = Entry(3, 6, 4, stride=int(rng.integers(1, 3)), norm=False, relu=False)
    entry.weight.data = torch.tensor(rng.normal(size=entry.weight.shape)).float()
    inputs = [entry.weight, *(view.requires_grad_() for view in views)]
    lean, plain = entry(*views, shifts), entry.plainly(*views, shifts)
    torch.testing.assert_close(lean, plain, atol=1e-4, rtol=1e-4)
    if plain.any():
        gradients = (torch.autograd.grad(made.square().mean(), inputs) for made in (lean, plain))
        torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_soft_argmin():
    costs = torch.zeros(3, 10)
    costs[0, 7], costs[2] = -50, 123
    torch.testing.assert_close(soft_argmin(costs), torch.tensor([7, 4.5, 4.5]))


def test_a_dilated_branch_sees_only_its_offsets():
    extractor = loaded_network(random_swnet(dilations=[3, 5])).eval().extractor
    point = torch.zeros(1, 8, 21, 21)
    point[..., 10, 10] = 1
    for rate, branch in zip((3, 5), extractor.branches, strict=True):
        changed = (branch(point) != branch(0 * point)).any(1)[0].nonzero() - 10
        assert set(changed.flatten().tolist()) == {-rate, 0, rate}
    weights = extractor.excitation(torch.linspace(-1, 1, 16).view(2, 8))
    assert weights.shape == (2, 8) and ((weights > 0) & (weights < 1)).all()


def test_training_gives_three_maps_and_inference_ignores_the_rest_of_the_batch():
    network, images = loaded_network(random_swnet()), torch.tensor(np.array(box_scene(32, 48)[:2]) / 255).float()
    left, right = images[:, None].expand(-1, 3, -1, -1), images.flip(0)[:, None].expand(-1, 3, -1, -1)
    assert [made.shape for made in network(left, right, range(16))] == [(2, 32, 48)] * 3
    (together,), (alone,) = (network.eval()(left[:n], right[:n], range(16)) for n in (2, 1))
    torch.testing.assert_close(together[:1], alone, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("shape", "size", "disparities"),
    [
        ({}, (37, 70), range(-5, 22)),
        ({"width": 0.5, "colour": False}, (50, 35), range(3, 20)),
        ({"halving": "fusion", "context": "spp-maximum"}, (16, 49), range(-41, -30)),
        ({"halving": "none", "context": "none"}, (17, 18), range(7)),
        ({"scale": 4, "fusion": False, "dilations": [3, 6]}, (1, 20), range(2, 3)),
        ({"backbone": "resnet50"}, (40, 150), range(16)),
    ],
    ids=str,
)
@pytest.mark.parametrize("band_values", [1, 1 << 21])
def test_inference_equals_the_plain_pass(monkeypatch, shape, size, disparities, band_values):
    monkeypatch.setattr(folding, "_BAND_VALUES", band_values)
    monkeypatch.setattr(folding, "_FEWEST_VALUES", band_values)
    weights, images = random_swnet(**shape), np.random.default_rng(0).random((2, *size, 3), np.float32)
    network = loaded_network(weights).eval()
    seen = images if weights.architecture.colour else images @ np.float32([0.299, 0.587, 0.114])
    with torch.no_grad():
        (plain,) = network(*(network.prepared(image, np.zeros(size, np.uint8)) for image in seen), disparities)
    plain = plain[0, -size[0] :, : size[1]].numpy()
    options = {"disparity_range": (disparities[0], disparities[-1]), "stages": "hourglass"}
    settings = {"cost.weights": weights, "hourglass.window": 0, "rectify.method": "none"}
    lean = [match(*images, preset="swnet", settings=settings, threads=n, **options).disparity for n in (1, 3)]
    np.testing.assert_allclose(lean[0], plain, atol=2e-3)
    np.testing.assert_array_equal(*lean)
    assert len(disparities) == 1 or plain.std() > 0.1


@pytest.mark.parametrize(("sides", "stride"), [((2, 4, 1), 1), ((8, 1, 2), 2), ((8, 1), 2), ((4, 4, 4), 2)])
def test_a_thin_inputs_gradients_are_right_in_mixed_precision(sides, stride):
    generator, layer, gradients = (
        torch.Generator().manual_seed(0),
        Layer(len(sides), 8, 8, stride=stride, norm=False),
        [],
    )
    layer.weight.detach().uniform_(generator=generator)
    values = torch.rand(2, 8, *sides, generator=generator)
    for is_mixed in (False, True):
        with torch.autocast("cpu", enabled=is_mixed):
            gradients += torch.autograd.grad(layer(values).sum(), layer.weight)
    torch.testing.assert_close(*gradients, rtol=0.02, atol=0.02)
