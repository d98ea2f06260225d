import numpy as np
import pytest
import torch
from hypothesis import given, settings
from torch.nn import functional

from stereoline.kernels.types import CostSpec, CostUnits
from stereoline.networks.building import trained_network
from stereoline.networks.cost_volume import cost_volume

import reference
from learning import TINY_TOWERS, random_weights
from scenes import generators, random_range, random_shape, random_views


def plain_volume(weights, views, disparities):
    """As the paper has it: whole images through the tower, and every pair of features through the head."""
    tensors, is_fast = {name: torch.tensor(t).double() for name, t in weights.tensors.items()}, "fast" in weights.method

    def layer(name, values, operation):
        return operation(values, tensors[f"{name}.weight"], tensors[f"{name}.bias"])

    def features(image, void):
        known = (image[void == 0] if not void.all() else image).astype(float)
        values = torch.tensor(np.pad((image - known.mean()) / (known.std() or 1), 2, "edge"))[None]
        values = layer("tower.1", layer("tower.0", values, functional.conv2d).relu(), functional.conv2d)
        return (functional.normalize(values, dim=0) if is_fast else values.relu()).permute(1, 2, 0).numpy()

    def head(left, right):
        values = torch.tensor(np.concatenate([left, right], 2))
        for index in range(3):
            values = layer(f"head.{index}", values.relu(), functional.linear)
        return 1 - values[..., 0].sigmoid().numpy()

    compare = reference.correlation_cost if is_fast else head
    left, right = features(views.left, views.left_void), features(views.right, views.right_void)
    return reference.volume_of(compare, left, right, views, disparities, weights.tensors["neutral"][0])


@pytest.mark.parametrize("channels", [8, 16], ids=["in torch", "in the kernels"])
@pytest.mark.parametrize("method", TINY_TOWERS)
@settings(max_examples=6)
@given(generators)
def test_bands_and_blocks_equal_the_plain_network(method, channels, rng):
    weights, shape, disparities = (
        random_weights(method, channels=channels),
        random_shape(rng, 110, 330),
        random_range(rng, 12),
    )
    network, views = trained_network(weights, torch.device("cpu")), random_views(rng, shape)
    spec, expected = CostSpec(*shape, disparities, CostUnits(1, 128)), plain_volume(weights, views, disparities)
    volume = cost_volume(network, views[:2], views[2:], spec, np.float32, 1)
    np.testing.assert_allclose(volume, expected, atol=1e-5)
    np.testing.assert_array_equal(cost_volume(network, views[:2], views[2:], spec, np.float32, 3), volume)
    np.testing.assert_allclose(
        cost_volume(network, views[:2], views[2:], spec, np.uint8, 2), expected * 128, atol=0.501
    )
