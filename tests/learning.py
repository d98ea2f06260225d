"""Small networks and datasets for tests."""

import cv2
import numpy as np
import torch

from stereoline import Matcher
from stereoline.data.datasets import find_scenes
from stereoline.data.maps import FORMATS
from stereoline.data.scenes import ALL
from stereoline.networks.architectures import ARCHITECTURES
from stereoline.networks.building import new_network, tensors_of
from stereoline.networks.running import one_torch_thread
from stereoline.networks.weights import Weights
from stereoline.synthetic import synthetic_pair

TINY_TOWERS = {
    "mc-cnn-fast": {"layers": 2, "channels": 8},
    "mc-cnn-accurate": {"layers": 2, "channels": 8, "dense_layers": 2, "dense_width": 16},
}


def random_weights(method, cost=None, seed=0, **shape):
    """Biases too are random."""
    architecture, rng = (
        ARCHITECTURES[method](**TINY_TOWERS.get(method, {"channels": 8} if method.endswith("-cnn") else {}) | shape),
        np.random.default_rng(seed),
    )
    tensors = tensors_of(new_network(method, architecture, seed))
    tensors |= {name: rng.random(tensor.shape, np.float32) / 4 for name, tensor in tensors.items() if tensor.ndim == 1}
    return Weights("random", method, architecture, cost, tensors, {})


def random_swnet(**shape):
    """With random statistics too, and costs that are far from flat."""
    architecture, rng = ARCHITECTURES["swnet"](**{"width": 0.125} | shape), np.random.default_rng(0)
    network = new_network("swnet", architecture)
    for name, tensor in network.state_dict().items():
        if tensor.ndim == 1:
            tensor += tensor.new_tensor(rng.uniform(-0.2, 0.2, len(tensor)))
        elif name.endswith("head.1.weight"):
            tensor *= 3
    for module in network.modules():
        module.momentum = 1.0
    with torch.no_grad(), one_torch_thread():
        network(*torch.tensor(rng.normal(size=(2, 4, architecture.image_channels, 32, 48))).float(), range(16))
    return Weights("random", "swnet", architecture, None, tensors_of(network), {})


def write_dataset(folder, count, labelled=1.0, first=0):
    for seed in range(first, first + count):
        pair = synthetic_pair(seed, shape=(64, 128), largest_disparity=15)
        known = np.random.default_rng(seed).random(pair.left.shape) < labelled
        for role in ("left", "right", "disparity"):
            (folder / role).mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(folder / f"left/{seed}.png"), pair.left)
        cv2.imwrite(str(folder / f"right/{seed}.png"), pair.right)
        (folder / f"disparity/{seed}.png").write_bytes(FORMATS["png"].encode(np.where(known, pair.disparity, np.nan)))
    return folder


def unseen_error(folder, stage, **options):
    matcher, scenes = Matcher(disparity_range=(0, 15), stages=stage, **options), find_scenes(folder)
    return np.mean([abs(matcher(*scene.pair()).disparity - scene.truth()[ALL])[:, 16:] > 1 for scene in scenes])


class Killed(BaseException):
    pass


def kill_at(word):
    def show(doing, share):
        if doing.startswith(word):
            raise Killed

    return show
