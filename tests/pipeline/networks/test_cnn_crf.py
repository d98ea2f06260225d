import numpy as np
import pytest
import torch
from hypothesis import given, settings
from torch.nn import functional

from stereoline.kernels.types import CostSpec, CostUnits
from stereoline.networks.architectures import ARCHITECTURES
from stereoline.networks.building import new_network, trained_network
from stereoline.networks.cnn_crf import GAIN, learned_weights
from stereoline.networks.cost_volume import cost_volume

import reference
from learning import random_weights
from scenes import generators, random_range, random_shape, random_views

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("method", "shape", "count"),
    [("unary-cnn", {}, 83_000), ("unary-cnn", {"layers": 7}, 243_400), ("pairwise-cnn", {}, 38_848)],
)
def test_the_papers_parameter_counts(method, shape, count):
    network = new_network(method, ARCHITECTURES[method](colour=True, **shape))
    assert sum(parameter.numel() for parameter in network.parameters()) == count


def plain_tower(weights, image, void, reach):
    channels = np.broadcast_to(np.atleast_3d(image), (*void.shape, weights.architecture.image_channels)).astype(float)
    known = channels[void == 0] if not void.all() else channels.reshape(void.size, -1)
    channels = (channels - known.mean(0)) / np.where(known.std(0) > 0, known.std(0), 1)
    if getattr(weights.architecture, "position", False):
        channels = np.dstack([channels, (np.moveaxis(np.indices(void.shape), 0, 2) / void.shape - 0.5)[..., ::-1]])
    values = torch.tensor(np.pad(channels, ((reach, reach), (reach, reach), (0, 0)), "reflect")).permute(2, 0, 1)
    for index in range(sum(name.startswith("tower") for name in weights.tensors) // 2):
        weight, bias = (torch.tensor(weights.tensors[f"tower.{index}.{part}"]).double() for part in ("weight", "bias"))
        weight = weight if index else GAIN * weight - (GAIN - 1) * weight.mean((2, 3), keepdim=True)
        values = functional.conv2d(values, weight, bias).tanh()
    return values.permute(1, 2, 0).numpy()


def random_images(rng, views, in_colour):
    return [rng.integers(0, 256, (*view.shape, 3), np.uint8) if in_colour else view for view in views[:2]]


@settings(max_examples=12)
@given(generators)
def test_the_volume_equals_the_plain_network(rng):
    layers, colour, position = int(rng.choice([3, 7])), *(rng.random(2) < 0.5).tolist()
    weights = random_weights("unary-cnn", layers=layers, colour=colour, position=position)
    views, disparities = random_views(rng, random_shape(rng, 110, 330)), random_range(rng, 12)
    images = random_images(rng, views, colour and rng.random() < 0.7)
    left, right = (plain_tower(weights, *view, (layers + 1) // 2) for view in zip(images, views[2:], strict=True))
    odds = np.exp(reference.volume_of(lambda a, b: (a * b).sum(-1), left, right, views, disparities, 0))
    spec = CostSpec(*views.left.shape, disparities, CostUnits(1, 128))
    volume = cost_volume(trained_network(weights, CPU), images, views[2:], spec, np.float32, 2)
    np.testing.assert_allclose(1 - volume, odds / odds.sum(2, keepdims=True), atol=1e-4)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("shape", [(1, 1), (70, 330)])
def test_edge_weights_equal_the_plain_network(colour, shape):
    rng, weights = np.random.default_rng(0), random_weights("pairwise-cnn", colour=colour)
    views = random_views(rng, shape)
    image = random_images(rng, views, colour)[0]
    expected = abs(plain_tower(weights, image, views.left_void, 2) @ weights.tensors["output.weight"].T)
    made = learned_weights(trained_network(weights, CPU), image, views.left_void, 2)
    np.testing.assert_allclose(made, np.moveaxis(expected, 2, 0), atol=1e-4)
