import numpy as np
import pytest
import torch
from torch.nn import functional

from stereoline.networks.building import trained_network
from stereoline.networks.sgm_net import GAIN, penalty_maps

import reference
from learning import random_weights


@pytest.mark.parametrize(("method", "count"), [("sgm-net", 5944), ("sgm-net-signed", 6976)])
def test_has_the_papers_size(method, count):
    assert sum(tensor.size for tensor in random_weights(method).tensors.values()) == count


@pytest.mark.parametrize("position", [True, False])
@pytest.mark.parametrize("method", ["sgm-net", "sgm-net-signed"])
@pytest.mark.parametrize("shape", [(1, 1), (37, 330)])
def test_tiles_equal_the_plain_network_on_each_patch(method, position, shape):
    weights, image = (
        random_weights(method, position=position),
        np.random.default_rng(0).integers(9, 99, shape, np.uint8),
    )
    tensors = {name: torch.tensor(tensor).double() for name, tensor in weights.tensors.items()}

    def layer(name, values, operation):
        return operation(values, tensors[f"{name}.weight"], tensors[f"{name}.bias"])

    patches = torch.tensor(reference.windows(image / (np.ptp(image) or 1), (5, 5)).reshape(-1, 1, 5, 5).copy())
    values = layer("first", GAIN * (patches - patches.mean((2, 3), keepdim=True)), functional.conv2d).relu()
    values = layer("second", values, functional.conv2d).relu().flatten(1)
    if position:
        values = torch.cat([values, torch.tensor((np.indices(shape).reshape(2, -1).T / shape)[:, ::-1].copy())], 1)
    values = layer("output", layer("hidden", values, functional.linear).relu(), functional.linear)
    values = 8 * (functional.elu(values / 2 - 2) + 1)
    expected = np.moveaxis(values.reshape(*shape, 4, -1).numpy(), 2, 0)
    expected = expected if method == "sgm-net-signed" else expected[..., [0, 0, 1, 1]]
    maps = penalty_maps(trained_network(weights, torch.device("cpu")), image, np.zeros(shape, np.uint8), 22, 2)
    np.testing.assert_allclose(maps, 22 * expected, rtol=1e-3, atol=1e-3)
    assert maps.min() >= 0
